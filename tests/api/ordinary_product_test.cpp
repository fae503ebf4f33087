// Tall and thin products, dense times sparse, and transposed factors, at the edges of their
// kernels.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <string>
#include <utility>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(OrdinaryProduct, backends_and_variants());

TEST_P(OrdinaryProduct, TallTimesSmall) {
  const auto layer = [](const auto& x, const auto& w, const auto& b) {
    return relu(tanh(x) * w + b);
  };
  for (const auto& [inner, cols] : {std::pair<Index, Index>{2, 7}, {16, 16}, {41, 100}, {128, 9}}) {
    EXPECT_TRUE(agrees(layer, random_matrix(301, inner, 1), random_matrix(inner, cols, 2),
                       random_matrix(1, cols, 3)))
        << inner << " x " << cols;
  }
  // Operands in the other order, and one left factor for a batch.
  EXPECT_TRUE(agrees([](const auto& x, const auto& w) { return x.t() * w.t(); },
                     random_matrix<double>(20, 150, 1), random_matrix<double>(5, 20, 2)));
  EXPECT_TRUE(agrees([](const auto& x, const auto& w) { return x * w; }, random_matrix(150, 6, 1),
                     dsl::Batch<float>::random(3, 6, 5, 2, device())));
}

TEST_P(OrdinaryProduct, TallTimesSmallInPlace) {
  const auto X = random_matrix(200, 12, 1), W = random_matrix(12, 12, 2);
  const oracle::Reference next = contents(X) * contents(W) + contents(X),
                          gram = contents(X).t() * next;
  run({assign(X, X * W + X), assign(W, X.t() * (X * W + X))});
  EXPECT_TRUE(holds(X, next));
  EXPECT_TRUE(holds(W, gram));
}

TEST_P(OrdinaryProduct, TransposedTallTimesTall) {
  const auto gram = [](const auto& x, const auto& y) { return (x - 1).t() * relu(y); };
  for (const auto& [rows, cols] : {std::pair<Index, Index>{2, 7}, {16, 16}, {41, 100}})
    EXPECT_TRUE(agrees(gram, random_matrix(1501, rows, 1), random_matrix(1501, cols, 2)))
        << rows << " x " << cols;
  EXPECT_TRUE(agrees(gram, dsl::Batch<double>::random(2, 300, 5, 1, device()),
                     random_matrix<double>(300, 3, 2)));
}

TEST_P(OrdinaryProduct, DenseTimesSparseInAnyLayout) {
  // Column 0 has more entries than a piece of a row takes.
  std::vector<Index> lengths(37, 20);
  lengths[0] = 2100, lengths[5] = 0;
  const dsl::Sparse<float> S = eval(random_sparse(lengths, 2200, 1).t());
  const auto layer = [](const auto& x, const auto& s, const auto& b) { return relu(x * s + b); };
  for (const Index rows : {3, 64, 75}) {
    const auto bias = random_matrix(rows, 1, 3);
    EXPECT_TRUE(agrees(layer, random_matrix(rows, 2200, 2), S, bias)) << rows;
    EXPECT_TRUE(
        agrees([&](const auto& x, const auto& s, const auto& b) { return layer(x.t(), s, b); },
               random_matrix(2200, rows, 2), S, bias))
        << rows;
  }
}

TEST_P(OrdinaryProduct, DenseTimesSparseOverItsOwnOperand) {
  const auto S = random_sparse(std::vector<Index>(40, 9), 40, 1);
  const auto X = random_matrix(150, 40, 2);
  const oracle::Reference expected = contents(X) * contents(S) + contents(X);
  run({assign(X, X * S + X)});
  EXPECT_TRUE(holds(X, expected));
}

TEST_P(OrdinaryProduct, PackedFeaturesMayBeBroadcast) {
  const auto S = random_sparse(std::vector<Index>(40, 20), 30, 1);
  const auto row = random_matrix(1, 2100, 2);
  EXPECT_TRUE(agrees([](const auto& s, const auto& r, const auto& x) { return s * (r + x); }, S,
                     row, random_matrix(30, 2100, 3)));
  EXPECT_TRUE(
      computes(S * (row + ones_like(random_matrix(30, 2100, 3))),
               contents(S) * (contents(row) + 0 * contents(random_matrix(30, 2100, 3)) + 1)));
  // One dense operand for a batch of sparse ones.
  EXPECT_TRUE(agrees([](const auto& x, const auto& s, const auto& b) { return x * hadamard(s, b); },
                     random_matrix(70, 40, 4), S, batch({{{1}}, {{2}}, {{3}}})));
}

TEST_P(OrdinaryProduct, RowsOfAnyWidthKeepTheirPositions) {
  const auto S = random_sparse({3, 0, 7, 2}, 9, 1);
  const auto X = random_matrix(9, 2100, 2);
  EXPECT_TRUE(agrees([](const auto& s, const auto& x) { return triu(tanh(s * x), 1500); }, S, X));
  const dsl::Matrix<float> kept =
      eval(dropout(dsl::Matrix<float>::full(4, 2100, 1, device()), 0.5, dsl::Rng(1)));
  EXPECT_TRUE(computes(dropout(S * X, 0.5, dsl::Rng(1)),
                       dropout(contents(S) * contents(X), 0.5, contents(kept))));
}

TEST_P(OrdinaryProduct, TransposedSparseTimesThin) {
  // It has entries enough for several parts.
  const auto S = random_sparse<double>(std::vector<Index>(is_slow() ? 90 : 900, 60), 80, 1);
  for (const Index cols : {1, 3})
    EXPECT_TRUE(agrees([](const auto& s, const auto& x) { return (2 * s).t() * x; }, S,
                       random_matrix<double>(S.rows(), cols, 2)));
  EXPECT_TRUE(agrees([](const auto& s) { return col_sum(s); }, S));
}

TEST(OrdinaryProductSteps, FuseWithTheWorkAroundThem) {
  using Names = std::vector<std::string>;
  const auto X = dsl::Matrix<float>::zeros(10'000, 16), W = dsl::Matrix<float>::zeros(16, 16);
  EXPECT_EQ(step_names(explain(relu(relu(X * W) * W.t()))), Names{"product+product"});
  EXPECT_EQ(step_names(explain(X.t() * tanh(X * W))), Names{"product+gram"});
  // Only a block of the dense operand is copied at a time.
  const auto wide = dsl::Matrix<float>::zeros(4096, 1000);
  const dsl::Report report = explain(relu(wide * ring_graph(1000, 8)));
  EXPECT_EQ(step_names(report).back(), "spmm");
  EXPECT_LT(report.peak_bytes(), 4096 * 1000 * 4 / 16);
}

}  // namespace
}  // namespace sparsefuse_test
