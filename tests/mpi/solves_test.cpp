// Iterative solves with a distributed operator.
#include <gmock/gmock.h>

#include "fixtures/errors.hpp"
#include "mpi/shares.hpp"

namespace sparsefuse_test::distributed_solves_test {

using Matrix = dsl::Matrix<double>;
using Sparse = dsl::Sparse<double>;

class DistributedSolves : public testing::Test {
 protected:
  static constexpr Index side = 7, n = side * side;
  const dsl::Options built_in{.lowering = dsl::Lowering::library};
  const dsl::Cg cg{.tolerance = 1e-12, .preconditioner = dsl::Preconditioner::jacobi};
  Dice dice{2};
  const dsl::Partition rows = random_partition(n, dice);
  const Sparse whole_a = grid_rows(side, 0, n, 0.5), A = distributed_grid(side, rows, 0.5);
  const oracle::Reference a = contents(whole_a), b = random_dense(n, 2, dice);
  const Matrix B = distributed<Matrix>(b, rows), whole_b = make_tensor<Matrix>(b, dsl::cpu());

  template <class E>
  testing::AssertionResult solves_to(const E& solution, const oracle::Reference& expected) const {
    return holds(all_gather(eval(built_in, solution)), expected.within(1e-10));
  }
};

TEST_F(DistributedSolves, TakeTheIterationsOfOneMachine) {
  const dsl::Convergence together, alone;
  const dsl::Vector<double> column(B.col(0)), whole_column(whole_b.col(0));
  const dsl::Vector<double> x = solve(A, column, cg, together);
  eval(solve(whole_a, whole_column, cg, alone));
  EXPECT_TRUE(holds(all_gather(x), solve(a.dense(), b.col(0)).within(1e-10)));
  EXPECT_TRUE(together.converged());
  EXPECT_EQ(together.iterations(), alone.iterations());
}

TEST_F(DistributedSolves, TakeSeveralColumnsGuessesAndPreparedPreconditioners) {
  const oracle::Reference expected = solve(a.dense(), b);
  EXPECT_TRUE(solves_to(solve(A, B, dsl::Cg{.tolerance = 1e-12}), expected));
  EXPECT_TRUE(solves_to(solve(A, whole_b, cg), expected));
  EXPECT_TRUE(
      solves_to(solve(A, B, cg.with(precondition(A, dsl::Preconditioner::jacobi))), expected));
  const dsl::Convergence convergence;
  EXPECT_TRUE(
      solves_to(solve(A, B, cg.from(eval(built_in, solve(A, B, cg))), convergence), expected));
  EXPECT_EQ(convergence.iterations(), 0);
}

TEST_F(DistributedSolves, TakeAFormulaForTheOperator) {
  EXPECT_TRUE(solves_to(2 * solve(A + 3 * Sparse::identity(n), A * B, cg),
                        2 * solve(a.dense() + 3 * diag(oracle::full({1, n, 1}, 1)), a * b)));
  EXPECT_TRUE(solves_to(solve(A + B * B.t(), B, cg), solve(a + b * b.t(), b)));
  const dsl::BiCgStab method{.tolerance = 1e-13, .preconditioner = dsl::Preconditioner::jacobi};
  EXPECT_TRUE(solves_to(solve(tril(A), B, method), solve(tril(a).dense(), b)));
  EXPECT_TRUE(solves_to(solve(tril(A).t(), B, method), solve(tril(a).t().dense(), b)));
}

TEST_F(DistributedSolves, HaveTheGradientsOfOneMachine) {
  const auto gradients = [&](const Sparse& S, const Matrix& R) {
    const auto [by_s, by_r] = grad(sum(sin(solve(S, R, cg))), S, R);
    return eval(built_in, by_s, by_r, grad(sum(solve(S + R * R.t(), R, cg)), R));
  };
  const auto [dA, dB, dU] = gradients(A, B);
  const auto [expected_a, expected_b, expected_u] = gradients(whole_a, whole_b);
  EXPECT_TRUE(holds(all_gather(dA), contents(expected_a).within(1e-9)));
  EXPECT_TRUE(holds(all_gather(dB), contents(expected_b).within(1e-9)));
  EXPECT_TRUE(holds(all_gather(dU), contents(expected_u).within(1e-9)));
}

TEST_F(DistributedSolves, FollowChangedValuesInACompiledPlan) {
  const Matrix X = B.clone();
  const dsl::Plan step = compile(built_in, assign(X, solve(A, X, cg)));
  step.run();
  A *= 2;
  step.run();
  EXPECT_TRUE(holds(all_gather(X), solve(2 * a.dense(), solve(a.dense(), b)).within(1e-10)));
}

TEST_F(DistributedSolves, ThatFailThrowOnAllRanksAndChangeNoTarget) {
  const Matrix X = B.clone(), Y = B.clone();
  const dsl::Plan plan =
      compile(built_in, assign(Y, A * Y), assign(X, solve(A, B, dsl::Cg{.max_iterations = 2})));
  EXPECT_ERROR(dsl::ConvergenceError, plan.run(), "after 2 iterations");
  EXPECT_TRUE(holds(all_gather(X), b));
  EXPECT_TRUE(holds(all_gather(Y), b));

  if (rows.end() == n && rows.size() > 0) local(B)(0, 0) = not_a_number;
  EXPECT_ERROR(dsl::ConvergenceError, eval(built_in, solve(A, B, cg)), "NaN");
}

}  // namespace sparsefuse_test::distributed_solves_test
