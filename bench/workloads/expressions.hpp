// The expressions that are timed on both the CPU and the GPU. Each runs where its operands
// are.
#pragma once

#include <dsl/dsl.hpp>

#include "workloads/operands.hpp"

namespace bench {

inline auto sddmm(const dsl::Sparse<float>& S, const dsl::Matrix<float>& Q,
                  const dsl::Matrix<float>& K) {
  return (Q * K.t()).mask(S);
}

inline auto spmm(const dsl::Sparse<float>& S, const dsl::Matrix<float>& X) { return S * X; }

inline auto spmm_relu(const dsl::Sparse<float>& S, const dsl::Matrix<float>& X,
                      const dsl::Matrix<float>& bias) {
  return relu(S * X + bias);
}

inline auto dense_chain(const dsl::Matrix<float>& A, const dsl::Matrix<float>& B,
                        const dsl::Matrix<float>& C) {
  return row_sum(relu(hadamard(A, B) + C));
}

inline auto symmetrize(const dsl::Matrix<float>& A) { return A + A.t(); }

/// One step of conjugate gradients: its length, and the next residual, direction and `dot(r, r)`.
template <class T>
struct CgStep {
  CgStep(const dsl::Sparse<T>& A, const dsl::Vector<T>& r, const dsl::Vector<T>& p,
         const dsl::Scalar<T>& rr) {
    const auto q = A * p;
    alpha = rr / dot(p, q);
    next_r = r - alpha * q;
    next_rr = dot(next_r, next_r);
    next_p = next_r + next_rr / rr * p;
  }

  dsl::Lazy<dsl::Scalar<T>> alpha, next_rr;
  dsl::Lazy<dsl::Vector<T>> next_r, next_p;
};

inline auto attention(const dsl::Sparse<float>& S, const AttentionOperands& operands) {
  const auto& [Q, K, V] = operands;
  return softmax((Q * K.t() / 8).mask(S)) * V;
}

struct Backward {
  dsl::Matrix<float> results;  ///< the output, then the gradients for Q, K and V, one below another
  dsl::Plan plan;
};

inline Backward attention_backward(const dsl::Sparse<float>& S, const AttentionOperands& operands,
                                   const dsl::Matrix<float>& cotangent,
                                   const dsl::Options& options = {}) {
  const dsl::Lazy Y = attention(S, operands);
  const auto [dQ, dK, dV] = vjp(Y, cotangent, operands.Q, operands.K, operands.V);
  const dsl::Index n = Y.rows(), k = Y.cols();
  const auto results = dsl::Matrix<float>::zeros(4 * n, k, S.device());
  const auto part = [&](dsl::Index index) { return results.block(index * n, 0, n, k); };
  return {results, dsl::compile(options, assign(part(0), Y), assign(part(1), dQ),
                                assign(part(2), dK), assign(part(3), dV))};
}

inline auto spgemm(const dsl::Sparse<double>& A) { return A * A; }

/// `L` has ones on a strict lower triangle.
inline auto triangle_count(const dsl::Sparse<double>& L) { return sum((L * L.t()).mask(L)); }

}  // namespace bench
