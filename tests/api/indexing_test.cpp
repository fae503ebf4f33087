// Lists of indices, and the operations that take them.
#include <gmock/gmock.h>

#include <cmath>
#include <list>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/lists.hpp"

namespace sparsefuse_test {
namespace {

using testing::ElementsAre;

TEST(IndexLists, AreMadeFromAnyRangeOfIntegers) {
  const std::vector<std::int32_t> narrow = {3, 1, 1};
  EXPECT_THAT((dsl::Indices{3, 1, 1}.to_vector()), ElementsAre(3, 1, 1));
  EXPECT_THAT(dsl::Indices(narrow).to_vector(), ElementsAre(3, 1, 1));
  EXPECT_THAT(dsl::Indices(std::list<Index>{Index{1} << 40, 0}).to_vector(),
              ElementsAre(Index{1} << 40, 0));
  EXPECT_EQ(dsl::Indices(narrow).size(), 3);
  EXPECT_EQ(dsl::Indices(narrow)[0], 3);
  EXPECT_EQ(dsl::Indices().size(), 0);
}

TEST(IndexLists, OfAPatternAreItsCsrArrays) {
  const auto S = make_tensor<dsl::Sparse<float>>(oracle::sparse({{_, 1, 2}, {_, _, _}, {3, _, 4}}),
                                                 dsl::cpu());
  EXPECT_THAT(S.row_indices().to_vector(), ElementsAre(0, 0, 2, 2));
  EXPECT_THAT(S.col_indices().to_vector(), ElementsAre(1, 2, 0, 2));
  EXPECT_THAT(S.row_offsets().to_vector(), ElementsAre(0, 2, 2, 4));
  EXPECT_THAT(S.t().row_indices().to_vector(), ElementsAre(0, 1, 2, 2));
  // No entry is in the last rows, so the list also serves an operand without them.
  EXPECT_EQ(take_rows(dsl::Vector<float>{5}, tril(S.block(0, 1, 2, 2)).row_indices()).rows(), 1);
}

TEST(IndexLists, BadOnesAreRefusedWhereTheyAreWritten) {
  const auto X = dsl::Matrix<float>::full(3, 2, 1).named("X");
  const auto Ke = dsl::Batch<float>::zeros(2, 2, 2);
  EXPECT_ERROR(dsl::IndexError, (dsl::Indices{0, -4}), "-4", "position 1", "negative");
  EXPECT_ERROR(dsl::IndexError, dsl::Indices{7}[1], "position 1");
  EXPECT_ERROR(dsl::IndexError, take_rows(X, {0, 3}), "take_rows", "index 3", "position 1",
               "3 rows of X");
  EXPECT_ERROR(dsl::IndexError, take_cols(X, {2}), "take_cols", "2 columns of X");
  EXPECT_ERROR(dsl::IndexError, scatter_rows(X, {0, 1, 5}, 5), "scatter_rows", "index 5");
  EXPECT_ERROR(dsl::ShapeError, scatter_rows(X, {0, 1}, 5), "X is 3x2", "not 2");
  EXPECT_ERROR(dsl::ShapeError, scatter_rows(X, {0, 1, 2}, -1), "-1");
  EXPECT_ERROR(dsl::ShapeError, segment_softmax(X, {0}), "segment_softmax", "not 1");
  EXPECT_ERROR(dsl::ShapeError, assemble(Ke, {0, 1, 2}, 3), "need 4 indices, not 3");
  EXPECT_ERROR(dsl::IndexError, assemble(Ke, {0, 1, 2, 3}, 3), "assemble", "index 3");
  EXPECT_ERROR(dsl::IndexError, assign(take_rows(X, {2, 0, 2}), X), "row 2 of X",
               "positions 0 and 2");
  EXPECT_ERROR(dsl::ShapeError, assign(take_rows(X, {2, 0}), X), "2x2", "3x2");
  EXPECT_ERROR(
      dsl::Error,
      dsl::run(assign(take_rows(X, {0}), 0 * X.row(0)), assign(take_rows(X, {0}), X.row(1))),
      "overlap");
  EXPECT_TRUE(holds(X, oracle::full({1, 3, 2}, 1)));
}

SPARSEFUSE_SUITE(Indexing, backends_and_variants());

TEST_P(Indexing, TakesRowsAndColumnsOfEveryKind) {
  const dsl::Indices ids({2, 0, 2}, device());
  const auto X = matrix({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
  const auto S = sparse({{_, 1, 0}, {2, _, _}, {3, _, 4}});
  EXPECT_TRUE(computes(take_rows(X, ids), oracle::matrix({{7, 8, 9}, {1, 2, 3}, {7, 8, 9}})));
  EXPECT_TRUE(computes(take_cols(X, ids), oracle::matrix({{3, 1, 3}, {6, 4, 6}, {9, 7, 9}})));
  EXPECT_TRUE(computes(take_rows(X.col(1), ids), oracle::vector({8, 2, 8})));
  EXPECT_TRUE(computes(take_rows(S, ids), oracle::sparse({{3, _, 4}, {_, 1, 0}, {3, _, 4}})));
  EXPECT_TRUE(computes(take_cols(S, ids), oracle::sparse({{0, _, 0}, {_, 2, _}, {4, 3, 4}})));
  EXPECT_TRUE(
      computes(take_rows(X, {1}) + X, oracle::matrix({{5, 7, 9}, {8, 10, 12}, {11, 13, 15}})));
  EXPECT_EQ(eval(take_rows(X, {})).rows(), 0);
}

TEST_P(Indexing, ScattersByEachReductionAndLeavesOtherRowsZero) {
  const auto M = matrix({{1, -2}, {-3, -4}, {5, -6}});
  const dsl::Indices ids{2, 0, 2};
  using enum dsl::Reduce;
  EXPECT_TRUE(
      computes(scatter_rows(M, ids, 4), oracle::matrix({{-3, -4}, {0, 0}, {6, -8}, {0, 0}})));
  EXPECT_TRUE(computes(scatter_rows(M, ids, 3, mean), oracle::matrix({{-3, -4}, {0, 0}, {3, -4}})));
  EXPECT_TRUE(computes(scatter_rows(M, ids, 3, max), oracle::matrix({{-3, -4}, {0, 0}, {5, -2}})));
  EXPECT_TRUE(computes(scatter_rows(M, ids, 3, min), oracle::matrix({{-3, -4}, {0, 0}, {1, -6}})));
  EXPECT_TRUE(computes(scatter_rows(vector({-infinity, not_a_number, 1}), {0, 2, 2}, 3, max),
                       oracle::vector({-infinity, 0, not_a_number})));
  EXPECT_TRUE(computes(scatter_rows(take_rows(M, {}), {}, 1, max), oracle::matrix({{0, 0}})));
}

TEST_P(Indexing, TiesShareAGradientEvenly) {
  const auto M = matrix({{2, 1}, {2, 3}, {2, 3}, {0, 7}});
  const auto top = scatter_rows(M, {0, 0, 0, 2}, 3, dsl::Reduce::max);
  EXPECT_TRUE(computes(grad(6 * sum(top), M), oracle::matrix({{2, 0}, {2, 3}, {2, 3}, {6, 6}})));
  // A repeated edge ties with itself.
  const auto twice = scatter_rows(take_rows(M, {3, 3, 0}), {0, 0, 0}, 1, dsl::Reduce::min);
  EXPECT_TRUE(computes(grad(sum(twice), M), oracle::matrix({{0, 1}, {0, 0}, {0, 0}, {1, 0}})));
}

TEST_P(Indexing, RowsThatAreNotTakenMayHoldAnything) {
  const auto X = matrix({{1, 2}, {not_a_number, -1}, {3, 4}});
  const auto W = matrix({{1}, {10}});
  const dsl::Indices ids{0, 2, 2, 0, 2};
  EXPECT_TRUE(computes(grad(sum(take_rows(X, ids) * W), W), oracle::matrix({{11}, {16}})));
  EXPECT_TRUE(computes(grad(sum(take_rows(X * W, ids)), W), oracle::matrix({{11}, {16}})));
  EXPECT_TRUE(computes(grad(sum(take_rows(square(X), ids)), X),
                       oracle::matrix({{4, 8}, {0, 0}, {18, 24}})));
}

TEST_P(Indexing, SegmentSoftmaxHoldsAtAnyScaleAndForAnyIndices) {
  const auto scores = matrix({{1000, -infinity}, {5, 2}, {1000, -infinity}, {-infinity, 2}});
  const oracle::Reference expected = oracle::matrix({{0.5, 0}, {1, 0.5}, {0.5, 0}, {0, 0.5}});
  EXPECT_TRUE(computes(segment_softmax(scores, {3, 0, 3, 0}), expected));
  EXPECT_TRUE(computes(segment_softmax(scores, {Index{1} << 60, 7, Index{1} << 60, 7}), expected));
}

TEST_P(Indexing, PassesMessagesOverAHubInAnyOrder) {
  constexpr Index n = 50, edges = 5000, k = 20;
  Dice dice(1);
  const List source = random_list(edges, n, dice), target = random_list(edges, n, dice, 0.6);
  const auto L = random_matrix(n, k, 1), R = random_matrix(n, k, 2);
  EXPECT_TRUE(agrees(
      [&](const auto& left, const auto& right, const auto& a) {
        const auto score = leaky_relu(take_rows(left, target) + take_rows(right, source), 0.2) * a;
        return scatter_rows(hadamard(segment_softmax(score, target), take_rows(right, source)),
                            target, n);
      },
      L, R, random_matrix(k, 1, 3)));
  EXPECT_TRUE(agrees(
      [&](const auto& H, const auto& features) {
        return scatter_rows(relu(take_rows(H, source) + features) - 3, target, n, by_max);
      },
      L, random_matrix(edges, k, 4)));
}

TEST_P(Indexing, GathersRowsOfAnyWidthAndType) {
  const List ids({2, 0, 2, 1}), to({1, 1, 0, 1});
  EXPECT_TRUE(agrees([&](const auto& X) { return scatter_rows(tanh(take_rows(X, ids)), to, 2); },
                     random_matrix(3, 2500, 1)));
  const auto narrow = dsl::Matrix<dsl::half>::random(3, 20, 1, device());
  const auto wide = eval(narrow.cast<float>());
  EXPECT_TRUE(computes(scatter_rows(take_rows(narrow, ids), to, 2).cast<float>(),
                       scatter_rows(take_rows(contents(wide), ids), to, 2)));
  run({assign(take_rows(narrow, {1, 2}), take_rows(narrow, {0, 1}))});
  EXPECT_TRUE(computes(narrow.cast<float>(), take_rows(contents(wide), {0, 0, 1})));
}

TEST_P(Indexing, RoundsAnUpdateOfNarrowRowsOnce) {
  // Alone, the change would round to 2^-11, and the sum then to even.
  const auto table = dsl::Matrix<dsl::half>::full(100, 1, 1, device());
  const auto terms = eval(vector({0x1p-11, 0x1p-23}).cast<dsl::half>());
  run({assign(table, table + scatter_rows(terms, {7, 7}, 100))});
  EXPECT_TRUE(
      computes(take_rows(table, {7, 8}).cast<float>(), oracle::matrix({{1 + 0x1p-10}, {1}})));
}

TEST_P(Indexing, AssignsToRowsFromTheirOldValues) {
  const auto X = matrix({{1, 2}, {3, 4}, {5, 6}, {7, 8}});
  const dsl::Scalar<float> before(0, device());
  run({assign(take_rows(X, {2, 0}), 10 * take_rows(X, {0, 2})), assign(take_rows(X, {3}), X.row(0)),
       assign(before, sum(X))});
  EXPECT_TRUE(holds(X, oracle::matrix({{50, 60}, {3, 4}, {10, 20}, {1, 2}})));
  EXPECT_EQ(before.value(), 36);
  run({assign(take_rows(X.col(1), {1}), vector({9})), assign(take_rows(X.col(0), {}), vector({}))});
  EXPECT_TRUE(holds(X, oracle::matrix({{50, 60}, {3, 9}, {10, 20}, {1, 2}})));
}

TEST_P(Indexing, AWriteInPlaceWaitsForTheGathersOfItsTarget) {
  const auto X = matrix({{1, 2}, {3, 4}}), Y = matrix({{0, 0}, {0, 0}});
  const dsl::Indices ids{1, 0, 1};
  run({assign(X, 2 * X), assign(Y, scatter_rows(take_rows(X, ids), ids, 2))});
  EXPECT_TRUE(holds(Y, oracle::matrix({{1, 2}, {6, 8}})));
  run({assign(X, take_rows(X, {1, 0}))});
  EXPECT_TRUE(holds(X, oracle::matrix({{6, 8}, {2, 4}})));
}

TEST_P(Indexing, AStepOnATableUsesItsRowsFromBeforeTheStep) {
  constexpr Index n = 200, k = 5;
  const List u({7, 3, 7, 150}), v({3, 7, 7, 9});
  const auto E = random_matrix<double>(n, k, 1);
  const oracle::Reference old = contents(E);
  const auto loss = dot(take_rows(E, u), take_rows(E, v));
  const dsl::Scalar<double> value(0, device());
  run({assign(E, E - 0.5 * grad(loss, E)), assign(value, loss)});
  EXPECT_TRUE(holds(E, old - 0.5 * (scatter_rows(take_rows(old, v), u, n) +
                                    scatter_rows(take_rows(old, u), v, n))));
  EXPECT_TRUE(holds(value, dot(take_rows(old, u), take_rows(old, v))));
}

TEST_P(Indexing, AStepOnATableMayTakeColumnsAndBeClipped) {
  const auto E = dsl::Matrix<float>::full(64, 2, 1, device());
  const auto rows = take_rows(E, {5, 9, 5});
  const auto slope = grad(3 * sum(rows.col(1)) + sum(take_rows(E.col(0), {9, 9})), E);
  run({assign(E, E - 14 * slope / norm(slope))});  // the norm of 6, 3 and 2 is 7
  EXPECT_TRUE(computes(take_rows(E, {5, 9, 0}), oracle::matrix({{1, -11}, {-3, -5}, {1, 1}})));
}

TEST_P(Indexing, ANanExtremeHasANanGradient) {
  const auto z = vector({not_a_number, 1, 2});
  EXPECT_TRUE(computes(grad(sum(scatter_rows(z, {0, 0, 2}, 3, dsl::Reduce::max)), z),
                       oracle::vector({not_a_number, not_a_number, 1})));
}

TEST_P(Indexing, AssemblesElementsAndDropsFixedUnknowns) {
  const auto Ke = batch({{{1, 2}, {3, 4}}, {{10, 20}, {30, 40}}, {{1, 1}, {1, -3}}});
  const dsl::Indices dofs{0, 1, 2, 1, 3, 3}, free{2, 1};
  const auto K = assemble(Ke, dofs, 5);
  EXPECT_TRUE(computes(K, oracle::sparse({{1, 2, _, _, _},
                                          {3, 44, 30, _, _},
                                          {_, 20, 10, _, _},
                                          {_, _, _, 0, _},
                                          {_, _, _, _, _}})));
  const auto reduced = take_cols(take_rows(K, free), free);
  EXPECT_TRUE(computes(reduced, oracle::sparse({{10, 20}, {30, 44}})));
  EXPECT_TRUE(computes(take_rows(K + K, {2}), oracle::sparse({{_, 40, 20, _, _}})));
  EXPECT_EQ(explain(options(), reduced).steps().size(), explain(options(), K).steps().size());
  EXPECT_TRUE(computes(grad(dot(reduced, matrix({{1, 2}, {3, 4}})), Ke),
                       contents(batch({{{0, 0}, {0, 4}}, {{1, 2}, {3, 4}}, {{0, 0}, {0, 0}}}))));
  EXPECT_TRUE(computes(assemble(batch({{{1, 2}}, {{3, 4}}}), {1, 1}, {0, 2, 2, 0}, 2, 3),
                       oracle::sparse({{_, _, _}, {5, _, 5}})));
}

TEST_P(Indexing, APlanAssemblesNewValuesOnTheSamePattern) {
  const auto Ke = batch({{{1, 2}, {3, 4}}, {{1, 2}, {3, 4}}});
  const dsl::Indices dofs{0, 1, 1, 0};
  const dsl::Sparse<float> K = eval(assemble(Ke, dofs, 2));
  const dsl::Plan again = dsl::compile(options(), assign(K, assemble(Ke, dofs, 2)));
  Ke[1].copy_from(10 * Ke[1]);
  again.run();
  EXPECT_TRUE(holds(K, oracle::sparse({{41, 32}, {23, 14}})));
  const auto both = batch({{{1}, {2}, {3}, {4}}, {{5}, {6}, {7}, {8}}});
  EXPECT_TRUE(holds(eval(K.with_values(scatter_rows(both, {3, 0, 0, 1}, 4))).values(),
                    contents(batch({{{5}, {4}, {0}, {1}}, {{13}, {8}, {0}, {5}}}))));
  // The elements may be the target's own values.
  run({assign(K, assemble(reshape(K.values(), 1, 2, 2), {1, 0}, 2))});
  EXPECT_TRUE(holds(K, oracle::sparse({{14, 23}, {32, 41}})));
}

}  // namespace
}  // namespace sparsefuse_test
