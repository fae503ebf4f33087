// The operands of every workload, which the library and its rivals read from the same memory.
#pragma once

#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

#include "graphs.hpp"
#include "vendor.hpp"

namespace bundle {

struct Inputs {
  using Matrix = dsl::Matrix<float>;
  static constexpr dsl::Index k = 64;

  explicit Inputs(const graphs::Csr<float>& graph)
      : n(graph.n),
        offsets(graph.offsets),
        cols(graph.cols),
        values(dsl::Vector<float>::random(std::ssize(graph.cols), 4, dsl::cuda())),
        S(dsl::Sparse<float>::view_csr(n, n, offsets.data(), cols.data(), values.data(),
                                       dsl::cuda())),
        Q(Matrix::random(n, k, 1, dsl::cuda())),
        K(Matrix::random(n, k, 2, dsl::cuda())),
        V(Matrix::random(n, k, 3, dsl::cuda())) {}

  dsl::Index n;
  DeviceArray<std::int32_t> offsets, cols;
  dsl::Vector<float> values;
  dsl::Sparse<float> S;
  Matrix Q, K, V;
};

}  // namespace bundle
