// Direct solves with sparse matrices, and stored factors.
#include <gmock/gmock.h>

#include <cmath>
#include <thread>

#include "fixtures/differences.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/residuals.hpp"
#include "fixtures/systems.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(SparseSolve, library_backends());

TEST_P(SparseSolve, PivotsPastAMissingDiagonal) {
  const auto A = sparse<double>({{_, 2, _}, {1, _, 3}, {_, 4, 5}});
  const auto B = matrix<double>({{2, 4}, {10, -2}, {19, 3}});
  EXPECT_TRUE(holds(eval(solve(A, B)), oracle::matrix({{1, 1}, {1, 2}, {3, -1}}).within(1e-14)));
  EXPECT_TRUE(holds(eval(solve(A, B.col(0))), oracle::vector({1, 1, 3}).within(1e-14)));
  EXPECT_TRUE(is_solution<double>(contents(A).t(), contents(eval(solve(A.t(), B))), contents(B)));
  EXPECT_NEAR(eval(logdet(A)).value(), std::log(10.0), 1e-14);
}

TEST_P(SparseSolve, CholeskyReadsTheLowerTriangleDenseOrSparse) {
  const auto A = sparse<double>({{4, not_a_number, _}, {2, 5, 9}, {_, 1, 3}});
  const auto b = vector<double>({8, 15, 11});
  const oracle::Reference x = oracle::vector({1, 2, 3}).within(1e-14);
  EXPECT_TRUE(holds(eval(solve(A, b, dsl::Cholesky{})), x));
  EXPECT_TRUE(holds(eval(solve(tril(A), b, dsl::Cholesky{})), x));
  EXPECT_TRUE(holds(eval(solve(A.dense(), b, dsl::Cholesky{})), x));
  EXPECT_NEAR(eval(logdet(A, dsl::Cholesky{})).value(), std::log(44.0), 1e-14);
  EXPECT_NEAR(eval(logdet(A.dense(), dsl::Cholesky{})).value(), std::log(44.0), 1e-14);
}

TEST_P(SparseSolve, SubstitutesInEitherTriangle) {
  const auto A = diffusion(3, 1.5, device());
  const auto B = dsl::Batch<double>::random(2, 11, 9, 1, device());
  const oracle::Reference a = contents(A), b = contents(B).t();
  const auto solves = [&](const auto& x, const oracle::Reference& triangle) {
    return is_solution<double>(triangle, contents(eval(x)), b);
  };
  EXPECT_TRUE(solves(solve_triangular(A, B.t()), tril(a)));
  EXPECT_TRUE(solves(solve_triangular(A, B.t(), dsl::upper), triu(a)));
  EXPECT_TRUE(solves(solve_triangular(A.t(), B.t()), tril(a.t())));
  EXPECT_TRUE(solves(solve_triangular(A.t(), B.t(), dsl::upper), triu(a.t())));
  EXPECT_TRUE(solves(solve_triangular(ones_like(A), B.t()), tril(ones_like(a))));

  const auto x = eval(solve_triangular(sparse({{2, _}, {1, _}}), vector({2, 3}))).to(dsl::cpu());
  EXPECT_FALSE(std::isfinite(x(1)));
}

TEST_P(SparseSolve, ABadMemberSpoilsNoOtherAndChangesNoTarget) {
  const auto pattern = sparse<double>({{1, 1}, {1, 1}});
  const auto A =
      eval(batch<double>(
               {{{2, 1}, {1, 1}}, {{1, 2}, {2, 4}}, {{1, 0}, {not_a_number, 1}}, {{4, 0}, {0, 2}}})
               .mask(pattern));
  const auto b = vector<double>({4, 2});
  const auto x = dsl::Batch<double>::zeros(4, 2, 1, device());
  const auto other = vector<double>({7, 7});
  EXPECT_ERROR(dsl::FactorizationError, run({assign(other, b), assign(x, solve(A, b))}),
               "matrix 1 of 4", "singular", "2 fail");
  EXPECT_ERROR(dsl::FactorizationError, run({assign(x, solve(A, b, dsl::Cholesky{}))}),
               "matrix 1 of 4", "not positive definite");
  EXPECT_TRUE(holds(x, oracle::full({4, 2, 1}, 0)));
  EXPECT_TRUE(holds(other, oracle::vector({7, 7})));

  const oracle::Reference lost = oracle::vector({not_a_number, not_a_number});
  const oracle::Reference expected =
      oracle::batch({oracle::vector({2, 0}), lost, lost, oracle::vector({1, 1})}).within(1e-14);
  const auto codes = testing::ElementsAre(0, testing::Gt(0), testing::Gt(0), 0);
  const dsl::Info info;
  EXPECT_TRUE(holds(eval(solve(A, b, info)), expected));
  EXPECT_THAT(info.codes(), codes);
  EXPECT_TRUE(holds(eval(solve(A, b, dsl::Cholesky{}, info)), expected));
  EXPECT_THAT(info.codes(), codes);
  EXPECT_TRUE(holds(eval(flatten(logdet(A))),
                    oracle::vector({0, -infinity, not_a_number, std::log(8.0)}).within(1e-14)));
}

TEST_P(SparseSolve, FindsAMatrixSingularThoughRoundingHidesIt) {
  for (const std::int32_t side : {3, 5, 7, 12}) {
    SCOPED_TRACE(side);
    const auto L = eval(0.1 * grid_laplacians(side, 1, device()));
    const auto b = dsl::Vector<double>::random(L.rows(), 1, device());
    EXPECT_ERROR(dsl::FactorizationError, eval(solve(L, b)), "singular");
    EXPECT_ERROR(dsl::FactorizationError, eval(solve(L, b, dsl::Cholesky{})), "definite");
    EXPECT_EQ(eval(logdet(L)).value(), -infinity);

    const auto held = eval(L + 1e-12 * dsl::Sparse<double>::identity(L.rows(), device()));
    EXPECT_TRUE(is_solution<double>(contents(held), contents(eval(solve(held, b))), contents(b)));
    EXPECT_TRUE(is_solution<double>(contents(held), contents(eval(solve(held, b, dsl::Cholesky{}))),
                                    contents(b)));
  }
}

TEST_P(SparseSolve, FindsRepeatedRows) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const auto A = eval(take_rows(random_matrix<double>(6, 6, seed), {0, 1, 2, 3, 1, 5}));
    EXPECT_THROW(eval(solve(prune(A), A.col(0))), dsl::FactorizationError) << seed;
  }
}

TEST_P(SparseSolve, APlanAnalysesOnceAndFactorsTheValuesOfEachRun) {
  const auto A = diffusion(4, 0, device());
  const auto x = dsl::Vector<double>::random(16, 1, device());
  const dsl::Scalar<double> log_determinant(0, device());
  const dsl::Plan plan = dsl::compile(options(), assign(x, solve(A, x, dsl::Cholesky{})),
                                      assign(log_determinant, logdet(A, dsl::Cholesky{})));
  for (int round = 0; round < 2; ++round) {
    A *= 3;
    const auto before = x.clone();
    plan.run();
    EXPECT_LT(relative_residual(A, x, before), 1e-14);
    EXPECT_TRUE(holds(log_determinant, logdet(contents(A).dense()).within(1e-12)));
  }
  const std::vector<dsl::Step> steps = plan.explain().steps();
  ASSERT_EQ(std::ranges::count(steps, "sparse_cholesky", &dsl::Step::name), 1);
  const dsl::Step& factoring = *std::ranges::find(steps, "sparse_cholesky", &dsl::Step::name);
  EXPECT_THAT(factoring.hoisted, testing::Contains("analysis"));
  ASSERT_EQ(factoring.details.size(), 1);
  EXPECT_TRUE(mentions(plan.explain().text(), {factoring.details[0]}));
}

TEST_P(SparseSolve, TakesEmptySystemsAndRefusesMisfits) {
  const auto none = dsl::Sparse<double>::identity(0, device());
  const auto nothing = dsl::Vector<double>::zeros(0, device());
  EXPECT_EQ(eval(solve(none, nothing)).size(), 0);
  EXPECT_EQ(eval(solve(dsl::factor(none), nothing)).size(), 0);
  EXPECT_EQ(eval(logdet(none)).value(), 0);
  const auto A = diffusion(2, 0, device()).named("A");
  EXPECT_ERROR(dsl::ShapeError, solve(A, nothing), "A is 4x4", "row counts");
  EXPECT_ERROR(dsl::ShapeError, solve(dsl::factor(A), nothing), "solve", "factor is 4x4",
               "row counts");
  EXPECT_ERROR(dsl::ShapeError, dsl::factor(A.block(0, 0, 3, 4)), "square");
  EXPECT_ERROR(dsl::FactorizationError, eval(solve(sparse({{_, _}, {_, _}}), vector({1, 1}))),
               "singular");
}

struct StoredFactor : BackendTest {
  template <class Tensor, class... Method>
  static void expect_updates(const Tensor& A, Method... method) {
    const auto B = random_matrix<double>(A.rows(), 2, 1), X = B.clone();
    const auto F = dsl::factor(A, method...);
    const dsl::Plan plan = dsl::compile(options(), assign(X, solve(F, B)));
    const auto solves_with = [&](double scale) {
      plan.run();
      return is_solution<double>(contents(A) * scale, contents(X), contents(B));
    };
    EXPECT_TRUE(solves_with(1));
    for (const double scale : {2.0, 0.25}) {
      F.update(scale * A);
      EXPECT_TRUE(solves_with(scale));
    }
    EXPECT_THROW(F.update(0 * A), dsl::FactorizationError);
    EXPECT_TRUE(solves_with(0.25));
    EXPECT_TRUE(holds(eval(logdet(F)), logdet(contents(A).dense() * 0.25).within(1e-11)));
    const auto gradient = eval(grad(dot(solve(F, X), B), X));
    EXPECT_TRUE(is_solution<double>(contents(A).t() * 0.25, contents(gradient), contents(B)));
  }
};
INSTANTIATE_TEST_SUITE_P(, StoredFactor, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(StoredFactor, IsSeenByPlansAndSurvivesAFailedUpdate) {
  expect_updates(diffusion(2, 2, device()));
  expect_updates(diffusion(2, 0, device()), dsl::Cholesky{});
  expect_updates(matrix<double>({{0, 2, 1}, {1, 0, 3}, {7, 4, 5}}));
  expect_updates(matrix<double>({{4, 2, 0}, {2, 5, 1}, {0, 1, 3}}), dsl::Cholesky{});
  expect_updates(eval(diffusion(6, 2, device()).dense()));
}

TEST_P(SparseSolve, AStoredFactorServesABatchAndKeepsNoneOfItsMatrix) {
  const auto A = eval(hadamard(diffusion(3, 1, device()), batch<double>({{{1}}, {{-3}}})));
  const oracle::Reference a = contents(A);
  const auto F = dsl::factor(A);
  A *= 0;
  const auto b = dsl::Vector<double>::random(9, 1, device());
  EXPECT_TRUE(is_solution<double>(a, contents(eval(solve(F, b))), contents(b)));
}

TEST_P(SparseSolve, AnUpdateNeedsTheSamePositions) {
  const auto F = dsl::factor(sparse({{2, 1}, {_, 4}}));
  EXPECT_ERROR(dsl::IndexError, F.update(sparse({{2, _}, {1, 4}})), "update", "same positions");
  EXPECT_ERROR(dsl::IndexError, F.update(sparse({{2}})), "2x2", "1x1");
  EXPECT_TRUE(holds(eval(solve(F, vector({4, 8}))), oracle::vector({1, 2})));
  F.update(sparse({{1, 1}, {_, 2}}));
  EXPECT_TRUE(holds(eval(solve(F, vector({4, 8}))), oracle::vector({0, 4})));
  EXPECT_ERROR(dsl::ShapeError, dsl::factor(matrix({{1}})).update(matrix({{1, 0}, {0, 1}})), "1x1");
}

TEST(SparseSolveGradient, IsRefusedWhereItWouldBePartial) {
  const auto A = diffusion(2).named("A");
  const auto b = dsl::Vector<double>::random(4, 1);
  EXPECT_ERROR(dsl::Error, grad(logdet(2 * A) + sum(A), A), "logdet", "no gradient");
  EXPECT_ERROR(dsl::Error, grad(sum(solve(dsl::factor(A), b)) + sum(A), A), "evaluated result");
  EXPECT_TRUE(holds(dsl::eval(grad(detach(logdet(A)) + sum(A), A)), ones_like(contents(A))));
  EXPECT_TRUE(holds(dsl::eval(grad(logdet(A) * sum(b), b)),
                    oracle::full({1, 4, 1}, std::log(192.0)).within(1e-14)));
}

TEST(SparseSolveGradient, IsSymmetricUnderCholeskyAndTakesNoSecondFactor) {
  const auto A = diffusion(3);
  const auto b = dsl::Vector<double>::random(9, 1);
  const auto gradient = grad(sum(square(solve(A, b, dsl::Cholesky{}))), A);
  const oracle::Reference values = contents(dsl::eval(gradient));
  EXPECT_TRUE(matches(values, values.t().within(1e-15)));
  const std::vector<dsl::Step> steps = dsl::explain(gradient).steps();
  EXPECT_EQ(std::ranges::count(steps, "sparse_cholesky", &dsl::Step::name), 1);
  EXPECT_EQ(std::ranges::count(steps, "sparse_solve", &dsl::Step::name), 2);
}

TEST(SparseSolveThreads, ShareAFactor) {
  const auto A = diffusion(12);
  const auto F = dsl::factor(A, dsl::Cholesky{});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      const auto b = dsl::Vector<double>::random(144, seed);
      for (int round = 0; round < 10; ++round)
        EXPECT_LT(relative_residual(A, dsl::eval(solve(F, b)), b), 1e-13);
    });
  }
}

TEST(SparseSolveThreads, MayGrowInNumberBeforeAnUpdate) {
  const auto A = diffusion(12);
  const auto B = dsl::Matrix<double>::random(144, 48, 1), X = B.clone();
  const int threads = dsl::num_threads();
  dsl::set_num_threads(1);
  const auto F = dsl::factor(2 * A);
  const dsl::Plan plan = dsl::compile(assign(X, solve(F, B)));
  dsl::set_num_threads(4);
  F.update(A);
  plan.run();
  dsl::set_num_threads(threads);
  EXPECT_LT(relative_residual(A, X, B), 1e-13);
}

struct SolveDifferences : DifferencesTest {
  static auto shifted(const auto& a, const SmallOperands& o, double shift) {
    return a + shift * dsl::Sparse<double>::identity(4, o.device);
  }
};
INSTANTIATE_TEST_SUITE_P(, SolveDifferences, testing::ValuesIn(library_backends()),
                         testing::PrintToStringParamName());

TEST_P(SolveDifferences, OfDirectSolves) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const dsl::Lazy general = shifted(o.S * o.T.t(), o, 2);
    const dsl::Lazy many = shifted(o.Z * o.T.t(), o, 2).t();
    const dsl::Lazy definite = shifted(o.S * o.S.t(), o, 1);
    return {o.weigh(solve(general, o.u)),
            o.weigh(solve(general, o.X)),
            o.weigh(solve(many, o.A)),
            o.weigh(solve(definite, o.B, dsl::Cholesky{})),
            o.weigh(solve(tril(general), o.u, dsl::Cholesky{})),
            o.weigh(solve(o.square * o.square.t() + o.I, o.u, dsl::Cholesky{})),
            logdet(o.square * o.square.t() + o.I, dsl::Cholesky{}),
            o.weigh(solve_triangular(general, o.X)),
            o.weigh(solve_triangular(many, o.u, dsl::upper))};
  });
}

TEST_P(SolveDifferences, OfIterativeSolves) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    using enum dsl::Preconditioner;
    const dsl::Lazy general = shifted(o.S * o.T.t(), o, 2);
    const dsl::Lazy low_rank = shifted(o.s * (o.u * o.u.t()), o, 1);
    return {o.weigh(solve(low_rank, o.A, dsl::Cg{1e-14, 0, jacobi}.from(o.B))),
            o.weigh(solve(general, o.u, dsl::BiCgStab{1e-14, 0, incomplete})),
            o.weigh(solve(shifted(o.Z * o.T.t(), o, 2), o.B, dsl::Gmres{1e-14})),
            o.weigh(solve(o.square + 4 * o.I, o.X, dsl::Gmres{1e-14}))};
  });
}

TEST_P(SolveDifferences, OfGradientsThroughSolves) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const dsl::Lazy general = shifted(o.S * o.T.t(), o, 2);
    return {o.weigh(grad(sum(square(solve(general, o.u))), o.S)),
            o.weigh(grad(sum(square(solve(general, o.u, dsl::Gmres{1e-14}))), o.T))};
  });
}

}  // namespace
}  // namespace sparsefuse_test
