// Products over semirings.
#include "fixtures/backend.hpp"
#include "fixtures/differences.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/lists.hpp"

namespace sparsefuse_test {
namespace {

TEST(SemiringErrors, RefuseAMeanAndAMisfit) {
  const auto A = dsl::Matrix<float>::zeros(2, 3);
  EXPECT_ERROR(dsl::Error, product(A, A.t(), {dsl::Reduce::mean, dsl::Combine::plus}),
               "sum, max or min");
  EXPECT_ERROR(dsl::ShapeError, product(A, A, dsl::min_plus), "inner sizes 3 and 2");
}

SPARSEFUSE_SUITE(Semirings, backends());

TEST_P(Semirings, CountOnlyStoredEntries) {
  const auto A = sparse({{0, 5, _}, {_, _, _}, {2, _, 1}});
  const auto d = vector({10, 1, infinity});
  EXPECT_TRUE(computes(product(A, d, dsl::min_plus), oracle::vector({6, infinity, 12})));
  EXPECT_TRUE(computes(product(A, d, dsl::max_min), oracle::vector({1, -infinity, 2})));
  EXPECT_TRUE(computes(product(d.t(), A, dsl::min_plus), oracle::matrix({{10, 15, infinity}})));
  EXPECT_TRUE(
      computes(product(A, A, dsl::max_plus), oracle::sparse({{0, 5, _}, {_, _, _}, {3, 7, 2}})));
  EXPECT_TRUE(
      computes(product(A, d, {dsl::Reduce::sum, dsl::Combine::pair}), oracle::vector({2, 0, 2})));
  const auto none = random_matrix(1, 0, 1);
  EXPECT_TRUE(computes(product(none, none.t(), dsl::max_times), oracle::matrix({{-infinity}})));
}

TEST_P(Semirings, AllAgreeWithTheOracle) {
  const auto S = random_sparse({3, 0, 9, 1}, 9, 1),
             T = random_sparse({2, 0, 1, 4, 4, 0, 3, 1, 2}, 6, 2);
  const auto D = random_matrix(9, 6, 3);
  for (const Reducer reduce : {by_sum, by_max, by_min}) {
    for (const auto& combine : combinations) {
      // Every reduction and every combination comes up.
      if (is_slow() && combine.first != dsl::Combine::plus && reduce.in_library != dsl::Reduce::max)
        continue;
      const SemiringProduct formula{reduce, combine};
      EXPECT_TRUE(agrees(formula, S, T));
      EXPECT_TRUE(agrees(formula, S, D));
      EXPECT_TRUE(agrees(formula, D.clone(), eval(D.t())));
    }
  }
}

TEST_P(Semirings, HoldOnLongRowsAndUnderMasks) {
  constexpr Index n = 5000;
  const auto S = random_sparse({4500, 0, 2}, n, 1), M = random_sparse({3, 2, 1}, 7, 2);
  const SemiringProduct shortest{by_min, combinations[1]};
  EXPECT_TRUE(agrees(shortest, S, random_matrix(n, 7, 3)));
  EXPECT_TRUE(agrees(shortest, S, dsl::Vector<float>::random(n, 4, device())));
  const auto B = random_sparse(std::vector<Index>(n, 1), 7, 5);
  EXPECT_TRUE(
      agrees([&](const auto& a, const auto& b, const auto& m) { return shortest(a, b).mask(!m); },
             S, B, M));
  EXPECT_TRUE(agrees(
      [&](const auto& a, const auto& b, const auto& m) { return shortest(a, b.dense()).mask(m); },
      S, B, M));
}

TEST_P(Semirings, ALargeFrontierReachesWhatItsRowsName) {
  const Index n = is_emulated() ? 300 : 3000;
  const auto A = random_sparse(std::vector<Index>(n, 60), n, 1);
  const auto frontier = random_sparse({n / 3}, n, 2), seen = random_sparse({n / 4}, n, 3);
  const SemiringProduct shortest{by_min, combinations[1]};
  EXPECT_TRUE(agrees(
      [&](const auto& f, const auto& a, const auto& s) { return triu(shortest(f, a), 5).mask(!s); },
      frontier, A, seen));
}

// A graph that is searched often is also read by its columns.
TEST_P(Semirings, RepeatedSearchesAgreeWithTheFirst) {
  constexpr Index n = 150;
  std::vector<Index> degrees(n, 20);
  degrees[7] = 0;
  const auto A = random_sparse(degrees, n, 1);
  const SemiringProduct shortest{by_min, combinations[1]};
  const auto in_row = [&](const auto& f, const auto& a, const auto& seen) {
    return shortest(f, a).mask(!seen);
  };
  const auto in_column = [&](const auto& f, const auto& a, const auto& seen) {
    return shortest(a, f).mask(!seen);
  };
  const auto transposed = [&](const auto& f, const auto& a, const auto& seen) {
    return in_column(f, a.t(), seen);
  };
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const auto frontier = random_sparse({seed % 4 == 3 ? 4 : n - 10}, n, seed),
               seen = random_sparse({n / 3}, n, 100 + seed);
    EXPECT_TRUE(agrees(in_row, frontier, A, seen));
  }
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const auto few = eval(random_sparse({3}, n, seed).t()),
               seen = eval(random_sparse({n / 3}, n, 100 + seed).t());
    EXPECT_TRUE(agrees(in_column, few, A, seen));
    EXPECT_TRUE(agrees(transposed, few, A, seen));
    EXPECT_TRUE(agrees([](const auto& a, const auto& f) { return a.t() * f; }, A, few));
  }
}

TEST_P(Semirings, ReadATransposedFactorAsItIsStored) {
  const auto A = random_sparse({3, 0, 9, 1}, 12, 1);
  const auto x = vector({1, 3, -2, 0.5});
  for (const Reducer reduce : {by_sum, by_max, by_min}) {
    const SemiringProduct formula{reduce, combinations[1]};
    EXPECT_TRUE(agrees([&](const auto& a, const auto& v) { return formula(a.t(), v); }, A, x));
  }
  const auto S = sparse({{1, 2, _}, {3, _, _}});
  EXPECT_TRUE(computes(product(S.t(), vector({infinity, not_a_number}), dsl::min_plus),
                       oracle::vector({not_a_number, infinity, infinity})));
}

TEST_P(Semirings, TiedTermsShareAGradientAndOthersGetNone) {
  const auto A = sparse({{1, 2, 7}, {_, _, _}});
  const auto B = matrix({{3, infinity}, {2, 1}, {0, 9}});
  const auto [dA, dB] = grad(dot(product(A, B, dsl::min_plus), sparse({{4, 1}, {_, _}})), A, B);
  EXPECT_TRUE(computes(dA, oracle::sparse({{2, 3, 0}, {_, _, _}})));
  EXPECT_TRUE(computes(dB, oracle::matrix({{2, 0}, {2, 1}, {0, 0}})));
  const auto lowest = product(A, B, {dsl::Reduce::min, dsl::Combine::times}).row(0);
  EXPECT_TRUE(computes(grad(sum(lowest), A), oracle::sparse({{0, 1, 0}, {_, _, _}})));
  EXPECT_TRUE(computes(grad(sum(lowest), B), oracle::matrix({{0, 0}, {0, 2}, {7, 0}})));
}

struct IndexDifferences : DifferencesTest {};
INSTANTIATE_TEST_SUITE_P(, IndexDifferences, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(IndexDifferences, AgreeForSemiringsAndTheirGradients) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const auto likeliest = sum(square(tanh(product(o.S, o.A.t(), dsl::max_times))));
    return {o.weigh(product(o.Z, o.T.t(), dsl::min_plus)),
            o.weigh(product(o.A, o.B.t(), dsl::max_min)),
            o.weigh(product(o.X, o.S.t(), {dsl::Reduce::sum, dsl::Combine::max})),
            o.weigh(grad(likeliest, o.A)), o.weigh(grad(likeliest, o.S))};
  });
}

TEST_P(IndexDifferences, AgreeForTheGradientsOfMessages) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const dsl::Indices source{3, 0, 0, 2, 1, 3}, target{1, 1, 0, 1, 0, 3};
    const auto messages =
        hadamard(segment_softmax(take_rows(o.A, source), target), take_rows(o.B, target));
    const auto loss = sum(square(scatter_rows(messages, source, 5, dsl::Reduce::max)));
    return {o.weigh(grad(loss, o.A)),
            o.weigh(grad(cross_entropy(layer_norm(o.B), {0, 2, 1, 1}), o.B))};
  });
}

}  // namespace
}  // namespace sparsefuse_test
