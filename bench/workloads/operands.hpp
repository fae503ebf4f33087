// SparseFuse's dense operands, with the same values on every device.
#pragma once

#include <cstdint>
#include <dsl/dsl.hpp>

#include "workloads/generators.hpp"

namespace bench {

/// Not `Matrix::random`, whose values the peers cannot make.
template <class T = float>
dsl::Matrix<T> random_matrix(dsl::Index rows, dsl::Index cols, std::uint64_t seed,
                             dsl::Device device = dsl::cpu()) {
  const auto matrix = dsl::Matrix<T>::zeros(rows, cols);
  fill_random(matrix.data(), rows * cols, seed);
  return matrix.to(device);
}

/// For a graph of n nodes with k features.
struct AttentionOperands {
  AttentionOperands(dsl::Index n, dsl::Index k, dsl::Device device = dsl::cpu())
      : Q(random_matrix(n, k, 1, device)),
        K(random_matrix(n, k, 2, device)),
        V(random_matrix(n, k, 3, device)) {}

  /// Made on request, so that it does not count toward the forward pass's memory.
  dsl::Matrix<float> new_cotangent() const {
    return random_matrix(V.rows(), V.cols(), 4, V.device());
  }

  dsl::Matrix<float> Q, K, V;
};

}  // namespace bench
