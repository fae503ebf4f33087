#include "emulator/spgemm_matrices.hpp"

#include <algorithm>
#include <map>

#include "emulator/state.hpp"

namespace sparsefuse_test::emulator {
namespace {

template <class Narrow, class Wide>
std::vector<Wide> widened(const void* array, std::int64_t count, bool wide) {
  const auto read = [&](const auto* first) { return std::vector<Wide>(first, first + count); };
  return wide ? read(static_cast<const Wide*>(array)) : read(static_cast<const Narrow*>(array));
}

template <class Narrow, class Wide>
void store_as(const std::vector<Wide>& from, const void* array, std::int64_t room, bool wide) {
  const std::int64_t count = std::min<std::int64_t>(room, std::ssize(from));
  void* const to = const_cast<void*>(array);
  if (wide) {
    std::copy_n(from.begin(), count, static_cast<Wide*>(to));
  } else {
    std::copy_n(from.begin(), count, static_cast<Narrow*>(to));
  }
}

}  // namespace

std::array<Bytes, 3> csr_arrays(const CsrMatrix& matrix) {
  const auto array = [](const void* first, std::int64_t count, bool wide, const char* what) {
    if (count == 0) return Bytes();
    const std::size_t element = wide ? 8 : 4;
    require(std::bit_cast<std::uintptr_t>(first) % element == 0, "{} are not aligned", what);
    return device_bytes(first, count * element, what);
  };
  return {array(matrix.offsets, matrix.rows + 1, matrix.wide, "the row offsets"),
          array(matrix.columns, matrix.entries, matrix.wide, "the column indices"),
          array(matrix.values, matrix.entries, matrix.type == CUDA_R_64F, "the sparse values")};
}

HostCsr read_sorted(const CsrMatrix& matrix) {
  const auto arrays = csr_arrays(matrix);
  const DeviceAccess access{arrays[0], arrays[1], arrays[2]};
  HostCsr copy{matrix.cols,
               widened<std::int32_t, std::int64_t>(matrix.offsets, matrix.rows + 1, matrix.wide),
               widened<std::int32_t, std::int64_t>(matrix.columns, matrix.entries, matrix.wide),
               widened<float, double>(matrix.values, matrix.entries, matrix.type == CUDA_R_64F)};
  require(copy.offsets.front() == 0 && copy.offsets.back() == matrix.entries &&
              std::ranges::is_sorted(copy.offsets),
          "the row offsets do not rise from 0 to nnz");
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    std::int64_t previous = -1;
    for (std::int64_t entry = copy.offsets[row]; entry < copy.offsets[row + 1]; ++entry) {
      const std::int64_t column = copy.columns[entry];
      require(column >= 0 && column < matrix.cols, "column {} is out of range", column);
      require(column > previous, "row {} is not sorted and free of duplicates", row);
      previous = column;
    }
  }
  return copy;
}

void write_csr(const HostCsr& from, const CsrMatrix& to) {
  const DeviceAccess access;
  store_as<std::int32_t>(from.offsets, to.offsets, to.rows + 1, to.wide);
  store_as<std::int32_t>(from.columns, to.columns, to.entries, to.wide);
  store_as<float>(from.values, to.values, to.entries, to.type == CUDA_R_64F);
}

std::int64_t intermediate_products(const HostCsr& a, const HostCsr& b) {
  std::int64_t count = 0;
  for (const std::int64_t k : a.columns) count += b.offsets[k + 1] - b.offsets[k];
  return count;
}

HostCsr scaled_product(double alpha, const HostCsr& a, const HostCsr& b) {
  HostCsr product;
  product.cols = b.cols;
  for (std::int64_t row = 0; row < a.rows(); ++row) {
    std::map<std::int64_t, double> sums;
    for (std::int64_t left = a.offsets[row]; left < a.offsets[row + 1]; ++left) {
      const std::int64_t k = a.columns[left];
      for (std::int64_t right = b.offsets[k]; right < b.offsets[k + 1]; ++right) {
        sums[b.columns[right]] += a.values[left] * b.values[right];
      }
    }
    for (const auto& [column, sum] : sums) {
      product.columns.push_back(column);
      product.values.push_back(alpha * sum);
    }
    product.offsets.push_back(std::ssize(product.columns));
  }
  return product;
}

}  // namespace sparsefuse_test::emulator
