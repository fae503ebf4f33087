// cusparseSpGEMM called directly, as its samples do it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "graphs.hpp"
#include "vendor.hpp"

namespace bundle {

struct NamedAlgorithm {
  const char* name;
  cusparseSpGEMMAlg_t algorithm;
};

inline constexpr std::array<NamedAlgorithm, 3> spgemm_algorithms{{{"ALG1", CUSPARSE_SPGEMM_ALG1},
                                                                  {"ALG2", CUSPARSE_SPGEMM_ALG2},
                                                                  {"ALG3", CUSPARSE_SPGEMM_ALG3}}};

/// A square matrix.
template <class T, class I = std::int32_t>
struct DeviceCsr {
  static DeviceCsr of(const graphs::Csr<T>& matrix) {
    const auto indices = [](const std::vector<std::int32_t>& narrow) {
      return DeviceArray(std::vector<I>(narrow.begin(), narrow.end()));
    };
    return {matrix.n, indices(matrix.offsets), indices(matrix.cols), DeviceArray(matrix.values)};
  }

  std::int64_t n;
  DeviceArray<I> offsets, cols;
  DeviceArray<T> values;
};

/// The whole protocol, with its allocations. There are versions for `float` with either width of
/// index, and for `double` with 32 bits.
template <class T, class I>
DeviceCsr<T, I> spgemm(const DeviceCsr<T, I>& A, const DeviceCsr<T, I>& B,
                       cusparseSpGEMMAlg_t algorithm);

}  // namespace bundle
