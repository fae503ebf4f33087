// Operands with names, for tests that read a plan's report.
#pragma once

#include <algorithm>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <string>
#include <vector>

namespace sparsefuse_test {

inline const dsl::Options jit_lowering{.lowering = dsl::Lowering::jit};
inline const dsl::Options library_lowering{.lowering = dsl::Lowering::library};

/// n x n ones, with row i's at the `degree` columns from i on, wrapping around.
inline dsl::Sparse<float> ring_graph(dsl::Index n, dsl::Index degree) {
  std::vector<std::int32_t> offsets = {0}, columns;
  for (dsl::Index i = 0; i < n; ++i) {
    for (dsl::Index j = i; j < i + degree; ++j) columns.push_back(static_cast<std::int32_t>(j % n));
    offsets.push_back(static_cast<std::int32_t>(columns.size()));
  }
  return dsl::Sparse<float>::from_csr(n, n, offsets, columns,
                                      std::vector<float>(columns.size(), 1));
}

/// `S` is an n x n graph, the other capitals are n x k, and the small letters are vectors of n.
struct NamedOperands {
  explicit NamedOperands(dsl::Index n = 1000, dsl::Index k = 16, dsl::Index degree = 8)
      : S(ring_graph(n, degree).named("S")),
        U(dsl::Matrix<float>::random(n, k, 1).named("U")),
        V(dsl::Matrix<float>::random(n, k, 2).named("V")),
        W(dsl::Matrix<float>::random(n, k, 3).named("W")),
        Z(dsl::Matrix<float>::random(n, k, 4).named("Z")),
        u(dsl::Vector<float>::random(n, 5).named("u")),
        v(dsl::Vector<float>::random(n, 6).named("v")) {}

  dsl::Lazy<dsl::Matrix<float>> attention(double scale = 8) const {
    return softmax((U * V.t() / scale).mask(S)) * W;
  }

  dsl::Sparse<float> S;
  dsl::Matrix<float> U, V, W, Z;
  dsl::Vector<float> u, v;
};

inline std::vector<std::string> step_names(const dsl::Report& report) {
  std::vector<std::string> names(report.steps().size());
  std::ranges::transform(report.steps(), names.begin(), &dsl::Step::name);
  return names;
}

}  // namespace sparsefuse_test
