// Masks and reductions of sparse products, on patterns whose rows differ widely in length.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <utility>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct MaskedSparseProduct : BackendTest {
  using Sparse = dsl::Sparse<double>;

  static Index long_row() { return is_emulated() ? 300 : 4000; }

  /// Rows shorten by a power law from a full one, which the seed places. Every fifth is empty.
  static Sparse power_law(Index m, Index n, std::uint64_t seed) {
    std::vector<Index> lengths;
    for (Index i = 0; i < m; ++i) {
      const Index rank = (i + static_cast<Index>(seed)) % m + 1;
      lengths.push_back(rank % 5 == 0 ? 0 : (n - 1) / (rank * rank) + 1);
    }
    return random_sparse<double>(lengths, n, seed);
  }

  /// Whether the library and the oracle agree on `formula(A * B, M, N)`. The long rows are in turn
  /// those of B and the result, and those of A. B is stored both plain and transposed.
  template <class Formula>
  static void expect_agreement(const Formula& formula) {
    for (const auto& [inner, cols] : {std::pair<Index, Index>{14, long_row()}, {long_row(), 14}}) {
      SCOPED_TRACE(testing::Message() << "B is " << inner << " x " << cols);
      constexpr Index rows = 11;
      const Sparse A = power_law(rows, inner, 1);
      const Sparse B =
          inner < cols ? power_law(inner, cols, 2) : eval(power_law(cols, inner, 2).t());
      const Sparse M = power_law(rows, cols, 11), N = power_law(rows, cols, 12);
      const Sparse transposed = eval(B.t());
      const oracle::Reference expected =
          formula(contents(A) * contents(B), contents(M), contents(N));
      EXPECT_TRUE(computes(formula(A * B, M, N), expected));
      EXPECT_TRUE(computes(formula(A * transposed.t(), M, N), expected));
    }
  }

  /// Ones on the edges of a ring of `spokes` nodes, and from each of them to node `hub`.
  static Sparse wheel(Index spokes, Index hub) {
    std::vector<Index> from, to;
    const auto rim = [&](Index k) { return (hub + 1 + k % spokes) % (spokes + 1); };
    for (Index k = 0; k < spokes; ++k) {
      from.insert(from.end(), {hub, rim(k), rim(k), rim(k + 1)});
      to.insert(to.end(), {rim(k), hub, rim(k + 1), rim(k)});
    }
    return Sparse::from_coo(spokes + 1, spokes + 1, from, to, std::vector<double>(from.size(), 1),
                            device());
  }
};
INSTANTIATE_TEST_SUITE_P(, MaskedSparseProduct, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(MaskedSparseProduct, WithNoMask) {
  expect_agreement([](const auto& ab, const auto&, const auto&) { return ab; });
}

/// The CPU counts the terms where that is exact, as with 3 and -0.5 but not 0.1.
TEST_P(MaskedSparseProduct, OfOperandsWhoseValuesAreAllAlike) {
  const Sparse S = power_law(60, 60, 1), M = wheel(59, 7);
  for (const double value : {3.0, 0.1, infinity}) {
    const Sparse A = eval(value * ones_like(S)), X = eval(-0.5 * ones_like(M));
    const oracle::Reference expected = (contents(A) * contents(X).t()).mask(contents(M));
    EXPECT_TRUE(computes((A * X.t()).mask(M), expected));
    EXPECT_TRUE(computes(sum((A * X.t()).mask(M)), sum(expected)));
  }
}

TEST_P(MaskedSparseProduct, InsideAMask) {
  expect_agreement([](const auto& ab, const auto& m, const auto&) { return ab.mask(m); });
}

TEST_P(MaskedSparseProduct, OutsideAMask) {
  expect_agreement([](const auto& ab, const auto& m, const auto&) { return ab.mask(!m); });
}

TEST_P(MaskedSparseProduct, InsideOneMaskAndOutsideAnother) {
  expect_agreement(
      [](const auto& ab, const auto& m, const auto& n) { return ab.mask(m).mask(!n); });
}

TEST_P(MaskedSparseProduct, OutsideTwoMasks) {
  expect_agreement(
      [](const auto& ab, const auto& m, const auto& n) { return ab.mask(!m).mask(!n); });
}

TEST_P(MaskedSparseProduct, InATriangle) {
  expect_agreement([](const auto& ab, const auto&, const auto&) { return tril(ab, -1); });
  expect_agreement([](const auto& ab, const auto&, const auto&) { return triu(ab, 2); });
}

TEST_P(MaskedSparseProduct, InABandOutsideAMask) {
  expect_agreement(
      [](const auto& ab, const auto& m, const auto&) { return triu(tril(ab, 200), -3).mask(!m); });
}

TEST_P(MaskedSparseProduct, InATriangleInsideAMask) {
  expect_agreement([](const auto& ab, const auto& m, const auto&) { return triu(ab.mask(m), 1); });
}

TEST_P(MaskedSparseProduct, WithAnAddend) {
  expect_agreement([](const auto& ab, const auto& m, const auto& c) { return (ab + c).mask(m); });
}

TEST_P(MaskedSparseProduct, SummedWhole) {
  expect_agreement([](const auto& ab, const auto&, const auto&) { return sum(ab); });
}

TEST_P(MaskedSparseProduct, SummedInsideAMask) {
  expect_agreement([](const auto& ab, const auto& m, const auto&) { return sum(ab.mask(m)); });
}

TEST_P(MaskedSparseProduct, SummedOutsideAMask) {
  expect_agreement([](const auto& ab, const auto& m, const auto&) { return sum(ab.mask(!m)); });
}

TEST_P(MaskedSparseProduct, WeightedByTheMasksValues) {
  expect_agreement([](const auto& ab, const auto& m, const auto&) { return dot(ab, m); });
}

TEST_P(MaskedSparseProduct, CountsTheTrianglesOnEachEdgeOfAWheel) {
  const Index hub = long_row() / 3;
  const Sparse W = wheel(long_row(), hub);
  dsl::Coo<double> expected = W.to(dsl::cpu()).to_coo();
  for (std::size_t edge = 0; edge < expected.values.size(); ++edge) {
    const bool is_spoke = expected.rows[edge] == hub || expected.cols[edge] == hub;
    expected.values[edge] = is_spoke ? 2 : 1;
  }
  for (const Sparse& result : {eval((W * W).mask(W)), eval((W * W.t()).mask(W))}) {
    const dsl::Coo<double> actual = result.to(dsl::cpu()).to_coo();
    EXPECT_EQ(actual.rows, expected.rows);
    EXPECT_EQ(actual.cols, expected.cols);
    EXPECT_EQ(actual.values, expected.values);
  }
}

TEST_P(MaskedSparseProduct, CountsOneTriangleForEachSpokeOfAWheel) {
  const Index spokes = long_row();
  for (const Index hub : {Index{0}, spokes / 3, spokes}) {
    SCOPED_TRACE(testing::Message() << "the hub is node " << hub);
    const Sparse L = eval(tril(wheel(spokes, hub), -1));
    EXPECT_TRUE(computes(sum((L * L.t()).mask(L)), static_cast<double>(spokes)));
    EXPECT_TRUE(computes(sum((L * L).mask(L)), static_cast<double>(spokes)));
  }
}

}  // namespace
}  // namespace sparsefuse_test
