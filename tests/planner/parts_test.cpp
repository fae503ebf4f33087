// Many or overlapping parts cost no more than their sizes, forwards and backwards.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <set>
#include <type_traits>

#include "fixtures/backend.hpp"
#include "fixtures/flops.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

using LazyMatrix = dsl::Lazy<dsl::Matrix<float>>;
using LazyLoss = dsl::Lazy<dsl::Scalar<float>>;

const dsl::Options unrewritten{.lowering = dsl::Lowering::library, .rewrite = false};

/// `M` is a `LazyMatrix` or the oracle's reference.
template <class M>
M corner_stencil(M x, Index size, int levels) {
  for (Index n = size - 1; n >= size - levels; --n)
    x = tanh(x.block(0, 0, n, n) + x.t().block(1, 0, n, n) + x.block(1, 1, n, n));
  return x;
}

TEST(OverlappingParts, SegmentsAreComputedOnce) {
  dsl::Lazy<dsl::Vector<float>> x = dsl::Vector<float>::zeros(50'000);
  for (int level = 0; level < 20; ++level) {
    const Index n = x.rows() - 3;
    x = x.segment(0, n) - x.segment(1, n) + x.segment(2, n) - x.segment(3, n);
  }
  EXPECT_LE(total_flops(explain(x)), 3e6);
  EXPECT_LE(total_flops(explain(x.segment(70, 2))), 3e3);
}

TEST(OverlappingParts, BlocksAreComputedOnceAtAnyDepth) {
  const auto X = dsl::Matrix<float>::zeros(200, 200);
  for (const int levels : {2, 8, 60}) {
    const LazyMatrix y = corner_stencil<LazyMatrix>(X, 200, levels);
    const double as_written = total_flops(explain(unrewritten, y));
    EXPECT_LE(total_flops(explain(y)), as_written) << levels;
    EXPECT_LE(total_flops(explain(y.row(5))), as_written) << levels;
    EXPECT_LE(total_flops(explain(y.block(3, 3, 2, 2))), as_written / 10) << levels;
    EXPECT_LE(total_flops(explain(grad(sum(y), X))), 4 * as_written) << levels;
  }
}

TEST(OverlappingParts, AHugeMatrixIsStillNeverFormed) {
  constexpr Index n = 300'000;
  const auto U = dsl::Matrix<float>::zeros(n, 2);
  const auto S = ring_graph(n - 1, 2);
  const LazyMatrix P = exp(U * U.t());
  LazyLoss scattered;
  for (Index i = 0; i < 40; ++i) scattered = scattered + sum(P.block(7000 * i, 50 * i, 2, 2));
  const std::vector<LazyLoss> losses = {
      scattered, sum(P.row(0)) + sum(P.row(n - 1)) + sum(P.col(7)),
      sum(corner_stencil(P, n, 12).block(9, 9, 3, 3)),
      sum((P.block(0, 0, n - 1, n - 1) + P.block(1, 1, n - 1, n - 1)).mask(S))};
  const LazyMatrix L = U * U.t() + 1;
  const auto shifts = L.block(0, 0, n - 1, n - 1) + L.block(1, 1, n - 1, n - 1);
  EXPECT_LT(explain(shifts * dsl::Vector<float>::zeros(n - 1)).peak_bytes(), 1000 * n);
  for (const LazyLoss& loss : losses)
    EXPECT_LT(explain(library_lowering, loss).peak_bytes(), 100 * n);
  EXPECT_LT(explain(library_lowering, grad(scattered, U)).peak_bytes(), 100 * n);
}

TEST(ManyParts, CostAFewPassesOverTheirTensor) {
  constexpr Index n = 1500, k = 100;
  const auto W = dsl::Matrix<float>::zeros(n, k);
  const auto B = dsl::Batch<float>::zeros(n, 10, 10);
  const LazyMatrix H = 2 * W;
  LazyLoss rows, views, computed, members, member_views;
  for (Index i = 0; i < n; ++i) {
    rows = rows + norm(W.row(i));
    views = views + norm(W.block(i, 0, 1, k));
    computed = computed + norm(H.row(i));
    members = members + norm(dsl::Lazy(B)[i]);
    member_views = member_views + norm(B[i]);
  }
  const auto check = [&](const auto& gradient) {
    const dsl::Report report = explain(gradient);
    EXPECT_LT(total_flops(report), 30 * n * k);
    EXPECT_LT(report.peak_bytes(), 4 * n * k * sizeof(float));
    std::set<std::string> kernels;
    for (const dsl::Step& step : report.steps()) kernels.insert(step.kernel);
    EXPECT_LT(kernels.size(), 12);
  };
  for (const LazyLoss& loss : {rows, views, computed}) check(grad(loss, W));
  for (const LazyLoss& loss : {members, member_views}) check(grad(loss, B));
}

TEST(ManyParts, RowsOfASparseMatrixAreAddedInPairs) {
  constexpr Index n = 1024;
  const auto S = ring_graph(n, 4);
  LazyLoss loss;
  for (Index i = 0; i < n; ++i) loss = loss + sum(square(S.row(i)));
  const dsl::Report report = explain(library_lowering, grad(loss, S));
  EXPECT_LT(total_flops(report), 30 * static_cast<double>(S.nnz()));
  EXPECT_TRUE(evaluates_to<dsl::Sparse<float>>(library_lowering, grad(loss, S), 2 * contents(S)));
}

SPARSEFUSE_SUITE(PartValues, backends_and_variants());

TEST_P(PartValues, OfAStencil) {
  const auto X = random_matrix(12, 12, 1);
  const oracle::Reference expected = corner_stencil(contents(X), 12, 3);
  const LazyMatrix y = corner_stencil<LazyMatrix>(X, 12, 3);
  EXPECT_TRUE(computes(y.block(1, 5, 2, 3), expected.block(1, 5, 2, 3)));
}

TEST_P(PartValues, OfOverlappingBlocksAndViews) {
  const auto W = random_matrix<double>(6, 5, 2);
  const dsl::Lazy lazy = W, H = 3 * W;
  dsl::Lazy<dsl::Scalar<double>> loss = sum(square(W));
  oracle::Reference counts = 0 * contents(W) + 1;
  for (Index i = 0; i < 4; ++i) {
    loss = loss + sum(square(W.block(i, i % 2, 3, 3))) + sum(square(lazy.col(i))) +
           sum(square(H.row(i)));
    oracle::for_each_position(counts.shape, [&](Index, Index row, Index col) {
      const bool in_block = row >= i && row < i + 3 && col >= i % 2 && col < i % 2 + 3;
      counts.at(0, row, col).value += (in_block ? 1 : 0) + (col == i ? 1 : 0) + (row == i ? 9 : 0);
    });
  }
  const auto slope = grad(loss, W);
  const auto [first, second] = eval(slope, grad(sum(slope), W));
  EXPECT_TRUE(holds(first, (2 * hadamard(counts, contents(W))).within(1e-13)));
  EXPECT_TRUE(holds(second, (2 * counts).within(1e-13)));
}

TEST_P(PartValues, OfSparseMembers) {
  const auto S = sparse({{1, _}, {1, 1}}), T = sparse({{_, 1}, {1, _}});
  const auto X = batch({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}, {{9, 1}, {2, 3}}});
  const auto Z = eval(X.mask(S));
  const auto [for_x, for_z] = eval(grad(sum(square(X)[0].mask(S)) + sum(square(X)[2].mask(T)), X),
                                   grad(sum(square(Z[2])) + sum(Z[0].values().segment(1, 1)), Z));
  EXPECT_TRUE(holds(
      for_x, oracle::batch({oracle::matrix({{2, 0}, {6, 8}}), oracle::matrix({{0, 0}, {0, 0}}),
                            oracle::matrix({{0, 2}, {4, 0}})})));
  EXPECT_TRUE(holds(for_z[0], oracle::sparse({{0, _}, {1, 0}})));
  EXPECT_TRUE(holds(for_z[1], oracle::sparse({{0, _}, {0, 0}})));
  EXPECT_TRUE(holds(for_z[2], oracle::sparse({{18, _}, {4, 6}})));
}

}  // namespace
}  // namespace sparsefuse_test
