// Krylov methods and their preconditioners.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "fixtures/allocations.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/residuals.hpp"
#include "fixtures/systems.hpp"
#include "fixtures/test_data.hpp"

namespace sparsefuse_test {
namespace {

using dsl::Preconditioner;

std::vector<dsl::KrylovMethod> krylov_methods(double tolerance = dsl::default_tolerance,
                                              Index most = 0,
                                              Preconditioner kind = Preconditioner::none) {
  return {dsl::Cg{tolerance, most, kind}, dsl::BiCgStab{tolerance, most, kind},
          dsl::Gmres{tolerance, most, kind}};
}

/// Of a solve that must converge, on the CPU.
template <class T>
Index iterations_to_solve(const dsl::Sparse<T>& A, const dsl::KrylovMethod& method,
                          double tolerance = 1e-8) {
  const dsl::Options options{.lowering = dsl::Lowering::library};
  const auto b = dsl::eval(options, A * dsl::Vector<T>::random(A.rows(), 1));
  const dsl::Convergence done;
  const auto x = dsl::eval(options, solve(A, b, method, done));
  EXPECT_TRUE(done.converged());
  EXPECT_LE(relative_residual(A, x, b), 1.001 * tolerance);
  return done.iterations();
}

SPARSEFUSE_SUITE(KrylovSolve, backends());

TEST_P(KrylovSolve, MeetsItsToleranceOnTheTrueResidual) {
  const auto A = diffusion(6, 0, device());
  const auto b = dsl::Vector<double>::random(36, 1, device());
  for (const dsl::KrylovMethod& method : krylov_methods()) {
    const dsl::Convergence done;
    const double residual = relative_residual(A, eval(solve(A, b, method, done)), b);
    EXPECT_TRUE(done.converged());
    EXPECT_LE(residual, 1e-8);
    EXPECT_NEAR(done.residual(), residual, 1e-15);
    EXPECT_THAT(done.iterations(), testing::AllOf(testing::Gt(5), testing::Le(36)));
  }
}

TEST_P(KrylovSolve, AppliesAFormulaWithoutFormingIt) {
  const auto K = diffusion(6, 0, device());
  const auto U = random_matrix<double>(36, 2, 1), B = random_matrix<double>(36, 3, 2);
  const auto X =
      eval(solve(K + U * U.t(), B, dsl::Cg{1e-15, 0, Preconditioner::jacobi}, dsl::Convergence()));
  EXPECT_TRUE(
      is_solution<double>(contents(K) + contents(U) * contents(U).t(), contents(X), contents(B)));
}

SPARSEFUSE_SUITE(Krylov, library_backends());

TEST_P(Krylov, TakesEachPreconditionerForAMatrixAndForABatch) {
  const std::int32_t side = is_emulated() ? 4 : 15;
  const auto A = diffusion(side, 0, device()), C = diffusion(side, 2, device());
  const auto both = eval(hadamard(A, batch<double>({{{1}}, {{0}}})) +
                         hadamard(C, batch<double>({{{0}}, {{-1}}})));
  const auto B = random_matrix<double>(A.rows(), 2, 1);
  for (const Preconditioner kind : {Preconditioner::none, Preconditioner::jacobi,
                                    Preconditioner::incomplete, Preconditioner::multigrid}) {
    SCOPED_TRACE(static_cast<int>(kind));
    EXPECT_LE(relative_residual(A, eval(solve(A, B, dsl::Cg{.preconditioner = kind})), B), 1e-8);
    EXPECT_LE(relative_residual(C, eval(solve(C, B, dsl::BiCgStab{.preconditioner = kind})), B),
              1e-8);
    const auto X = eval(solve(both, B, dsl::Gmres{.preconditioner = kind, .restart = 10}));
    EXPECT_LE(relative_residual(A, X[0], B), 1e-8);
    EXPECT_LE(relative_residual(C, eval(-X[1]), B), 1e-8);
  }
}

TEST_P(Krylov, JudgesEachColumnByItsOwnScale) {
  const auto A = diffusion(3, 0, device());
  const auto B =
      eval(hadamard(random_matrix<double>(9, 4, 1), matrix<double>({{1e-200, 0, 1, 1e200}})));
  for (const dsl::KrylovMethod& method : krylov_methods()) {
    for (const double scale : {1e-100, -1e100}) {
      const auto scaled = eval(scale * A);
      EXPECT_LE(relative_residual(scaled, eval(solve(scaled, B, method)), B), 1e-8);
    }
    const auto X = eval(solve(A, B, method.from(abs(B) < 1e-300)));
    EXPECT_TRUE(holds(eval(X.col(1)), oracle::full({1, 9, 1}, 0)));
  }
}

TEST_P(Krylov, StartsFromAGuessThatMayBeItsTarget) {
  const auto A = diffusion(4, 0, device());
  const auto b = dsl::Vector<double>::random(16, 1, device());
  const auto x = dsl::Vector<double>::zeros(16, device());
  const dsl::Convergence done;
  const dsl::Plan plan = dsl::compile(options(), assign(x, solve(A, b, dsl::Cg{}.from(x), done)));
  plan.run();
  EXPECT_GT(done.iterations(), 0);
  plan.run();
  EXPECT_TRUE(done.converged());
  EXPECT_EQ(done.iterations(), 0);
  A *= 3;
  plan.run();
  EXPECT_LE(relative_residual(A, x, b), 1e-8);
}

TEST_P(Krylov, APlanPreconditionsTheValuesOfEachRun) {
  const auto A = sparse<double>({{4, 1, _}, {1, 4, 1}, {_, 1, 4}});
  const auto b = vector<double>({1, 2, 3}), x = b.clone();
  for (const Preconditioner kind : {Preconditioner::incomplete, Preconditioner::multigrid}) {
    const dsl::Convergence done;
    const dsl::Plan plan =
        dsl::compile(options(), assign(x, solve(A, b, dsl::Cg{.preconditioner = kind}, done)));
    for (int round = 0; round < 2; ++round) {
      A.copy_from(A + diag(b));
      plan.run();
      EXPECT_EQ(done.iterations(), 1);  // both are exact for this matrix
      EXPECT_LE(relative_residual(A, x, b), 1e-8);
    }
  }
}

TEST_P(Krylov, AFailureThrowsAndChangesNoTarget) {
  const auto A = diffusion(5, 0, device());
  const auto b = dsl::Vector<double>::random(25, 1, device());
  const auto x = dsl::Vector<double>::zeros(25, device()), other = x.clone();
  for (const dsl::KrylovMethod& method : krylov_methods(1e-8, 3)) {
    const dsl::Convergence done;
    const double residual = relative_residual(A, eval(solve(A, b, method, done)), b);
    EXPECT_FALSE(done.converged());
    EXPECT_EQ(done.iterations(), 3);
    EXPECT_NEAR(done.residual(), residual, 1e-14);
    EXPECT_LT(residual, 0.9);
    try {
      run({assign(other, b), assign(x, solve(A, b, method))});
      ADD_FAILURE() << "nothing was thrown";
    } catch (const dsl::ConvergenceError& error) {
      EXPECT_TRUE(mentions(error.what(), {"max_iterations", "3 iterations", "1e-08"}));
      EXPECT_EQ(error.iterations(), 3);
      EXPECT_EQ(error.residual(), done.residual());
    }
    EXPECT_TRUE(holds(x, oracle::full({1, 25, 1}, 0)));
    EXPECT_TRUE(holds(other, oracle::full({1, 25, 1}, 0)));
  }
}

TEST_P(Krylov, NamesWhatWentWrong) {
  const auto b = vector<double>({1, 2, 3});
  const auto indefinite = sparse<double>({{1, _, _}, {_, -2, _}, {_, _, 3}});
  EXPECT_ERROR(dsl::ConvergenceError, eval(solve(indefinite, b, dsl::Cg{})), "broke down",
               "definite");
  const auto spoilt = sparse<double>({{1, _, _}, {_, not_a_number, _}, {_, _, 3}});
  const auto singular = sparse<double>({{1, _, _}, {_, _, _}, {_, _, 3}});
  for (const dsl::KrylovMethod& method : krylov_methods()) {
    EXPECT_ERROR(dsl::ConvergenceError, eval(solve(spoilt, b, method)), "NaN");
    EXPECT_ERROR(dsl::ConvergenceError, eval(solve(abs(indefinite), b / 0.0, method)), "NaN");
    EXPECT_THROW(eval(solve(singular, b, method)), dsl::ConvergenceError);
  }
  for (const Preconditioner kind :
       {Preconditioner::jacobi, Preconditioner::incomplete, Preconditioner::multigrid}) {
    EXPECT_ERROR(dsl::ConvergenceError, eval(solve(spoilt, b, dsl::Gmres{1e-8, 0, kind})), "NaN");
    EXPECT_THROW(eval(solve(singular, b, dsl::Gmres{1e-8, 0, kind})), dsl::ConvergenceError);
  }
}

TEST_P(Krylov, ABadColumnSpoilsNoOther) {
  const auto A = sparse<double>({{2, 1}, {1, 3}});
  const auto B = matrix<double>({{3, not_a_number}, {4, 1}});
  for (const dsl::KrylovMethod& method : krylov_methods()) {
    const dsl::Convergence done;
    const auto X = eval(solve(A, B, method, done));
    EXPECT_TRUE(holds(eval(X.col(0)), oracle::vector({1, 1}).within(1e-8)));
    EXPECT_FALSE(done.converged());
    EXPECT_TRUE(std::isnan(done.residual()));
    EXPECT_ERROR(dsl::ConvergenceError, eval(solve(A, B, method)), "column 1");
  }
}

TEST(KrylovOnTheCpu, IteratesOnEachFormOfOperatorAndOnItsTranspose) {
  const auto K = diffusion(24, 1);
  const auto U = dsl::Matrix<double>::random(576, 2, 1), V = dsl::Matrix<double>::random(576, 2, 2);
  const auto b = dsl::Vector<double>::random(576, 3);
  const dsl::Vector<double> d = 2 + dsl::Vector<double>::random(576, 4);
  const auto A = K + 4 * dsl::Sparse<double>::identity(576) - U * V.t() / 100;
  const auto expect_solved = [&](const auto& matrix) {
    const dsl::Options options{.lowering = dsl::Lowering::library};
    const dsl::Convergence done;
    const auto x = solve(matrix, b, dsl::Gmres{1e-12, 0, Preconditioner::none, 100}, done);
    const auto [solution, adjoint, formed] =
        dsl::eval(options, x, grad(dot(x, detach(b)), b), prune(matrix));
    // A product that is not quite the operator's would need more cycles, and so more iterations.
    EXPECT_LT(done.iterations(), 70);
    EXPECT_LE(relative_residual(formed, solution, b), 2e-12);
    EXPECT_LE(relative_residual(dsl::eval(formed.t()), adjoint, b), 2e-12);
  };
  expect_solved(-A.t() + 0.001);
  expect_solved(hadamard(d, A) / d.t() + U.col(0) / 100 - V.col(1).t() / 100);
  expect_solved(0.1 * (K.t() * K) + K.dense() * diag(d) + A);
}

TEST(KrylovOnTheCpu, JudgesTermsThatCancelByTheirTrueSum) {
  const auto I = dsl::Sparse<double>::identity(600);
  const dsl::Vector<double> u = 1e4 + dsl::Vector<double>::random(600, 1), near = u + 0x1p-10;
  const auto c = dsl::Vector<double>::random(600, 2), b = dsl::Vector<double>::random(600, 3);
  const auto x = dsl::eval({.lowering = dsl::Lowering::library},
                           solve(I + near * c.t() - u * c.t(), b, dsl::Gmres{1e-14}));
  EXPECT_LE(relative_residual(prune(I + dsl::eval(near - u) * c.t()), x, b), 2e-14);
}

TEST(KrylovOnTheCpu, ABadMemberSpoilsNoOtherThroughThePreconditioner) {
  const auto K = diffusion(11);
  const dsl::Batch<double> values = dsl::Batch<double>::zeros(2, 121, 121) + K;
  values(1, 3, 3) = not_a_number;
  const auto b = dsl::Vector<double>::random(121, 1);
  for (const Preconditioner kind : {Preconditioner::incomplete, Preconditioner::multigrid}) {
    const dsl::Convergence done;
    const auto x = dsl::eval({.lowering = dsl::Lowering::library},
                             solve(values.mask(K), b, dsl::Cg{.preconditioner = kind}, done));
    EXPECT_FALSE(done.converged());
    EXPECT_LE(relative_residual(K, dsl::Vector<double>(x[0]), b), 1e-8);
  }
}

TEST(KrylovAtScale, FormsNoOperatorToMoveItsRowsOrColumns) {
  constexpr Index n = 4900;
  const dsl::Sparse<double> K = diffusion(70) + dsl::Sparse<double>::identity(n);
  const dsl::Matrix<double> U = dsl::Matrix<double>::random(n, 2, 1) / 10;
  const auto I = dsl::Matrix<double>::identity(2);
  std::vector<Index> reversed(n - 1);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const dsl::Indices free(reversed);
  const auto small = dsl::eval(diffusion(70).block(0, 0, 70, 70).dense());
  const auto A = K + U * U.t();

  // Each operator comes with the same product, written on vectors.
  using Vector = dsl::Vector<double>;
  const auto expect_solved = [&](const auto& matrix, const auto& times) {
    const auto b = Vector::random(matrix.rows(), 2);
    for (const Preconditioner kind : {Preconditioner::none, Preconditioner::jacobi}) {
      const Vector x =
          dsl::eval({.memory_limit = 40 << 20}, solve(matrix, b, dsl::Gmres{1e-8, 0, kind}));
      EXPECT_LE((norm(b - times(x)) / norm(b)).value(), 1.01e-8);
    }
  };
  const auto whole = [&](const Vector& x) { return Vector(K * x + U * dsl::eval(U.t() * x)); };
  expect_solved(A.block(0, 0, n - 1, n - 1), [&](const Vector& x) {
    return whole(vstack(x, Vector::zeros(1))).segment(0, n - 1);
  });
  expect_solved(take_cols(take_rows(A, free), free),
                [&](const Vector& x) { return take_rows(whole(scatter_rows(x, free, n)), free); });
  expect_solved(vstack(hstack(K.dense(), U), hstack(U.t(), -I)), [&](const Vector& x) {
    return vstack(K * x.segment(0, n) + U * x.segment(n, 2),
                  U.t() * x.segment(0, n) - x.segment(n, 2));
  });
  expect_solved(kron(small, small), [&](const Vector& x) {
    return Vector(reshape(small * reshape(x, 70, 70) * small.t(), n, 1));
  });
}

TEST(KrylovOnTheCpu, StopsSoonAtAToleranceThatRoundingForbids) {
  const auto A = diffusion<float>(20);
  const auto b = dsl::Vector<float>::full(400, 1);
  for (const dsl::KrylovMethod& method : krylov_methods(1e-10)) {
    const dsl::Convergence done;
    const dsl::Vector<float> x = solve(A, b, method, done);
    EXPECT_FALSE(done.converged());
    EXPECT_LT(done.iterations(), 1000);
    EXPECT_NEAR(done.residual() / relative_residual(A, x, b), 1, 1e-3);
    EXPECT_LT(done.residual(), 1e-5);
  }
}

TEST(KrylovOnTheCpu, RefusesWhatDoesNotFit) {
  const auto A = diffusion(2).named("A");
  const auto b = dsl::Vector<double>::full(4, 1);
  EXPECT_ERROR(dsl::ShapeError, solve(A, b.segment(0, 3), dsl::Cg{}), "solve", "A is 4x4");
  EXPECT_ERROR(dsl::ShapeError, solve(A, b, dsl::Cg{}.from(b.segment(0, 3))), "guess", "3x1");
  EXPECT_ERROR(dsl::Error, solve(A, b, dsl::Cg{}.from(b.cast<float>())), "guess", "float");
  EXPECT_ERROR(dsl::Error, solve(A, b, dsl::Cg{.tolerance = -1}), "tolerance");
  EXPECT_ERROR(dsl::Error, solve(A, b, dsl::Cg{.tolerance = not_a_number}), "tolerance");
  EXPECT_ERROR(dsl::Error, solve(A, b, dsl::Cg{.max_iterations = -1}), "max_iterations");
  EXPECT_ERROR(dsl::Error, solve(A, b, dsl::Gmres{.restart = 0}), "restart");
  EXPECT_ERROR(dsl::Error, solve(A.dense(), b, dsl::Cg{1e-8, 0, Preconditioner::multigrid}),
               "multigrid", "sparse operator");
  const auto of_other = dsl::precondition(diffusion(3), Preconditioner::jacobi);
  EXPECT_ERROR(dsl::ShapeError, solve(A, b, dsl::Cg{}.with(of_other)), "preconditioner", "9x9");

  const dsl::Convergence done;
  EXPECT_EQ(dsl::eval(solve(A.block(0, 0, 0, 0), b.segment(0, 0), dsl::Cg{}, done)).size(), 0);
  EXPECT_TRUE(done.converged());
}

TEST(KrylovOnTheCpu, APreparedPreconditionerServesNearbyOperators) {
  const auto A = diffusion(20), kept = A.clone();
  const auto u = dsl::Vector<double>::random(400, 2), b = dsl::Vector<double>::random(400, 3);
  const Index plain = iterations_to_solve(A, dsl::Cg{});
  for (const Preconditioner kind : {Preconditioner::incomplete, Preconditioner::multigrid}) {
    const auto P = dsl::precondition(A, kind);
    A *= not_a_number;
    const dsl::Convergence done;
    dsl::eval({.lowering = dsl::Lowering::library},
              solve(kept + u * u.t(), b, dsl::Cg{}.with(P), done));
    EXPECT_TRUE(done.converged());
    EXPECT_LT(done.iterations(), plain / 2);
    A.copy_from(kept);
  }
}

TEST(KrylovOnTheCpu, AGradientSharesThePreconditionerAndItsMemoryIsFlat) {
  const auto A = diffusion(16, 3);
  const auto b = dsl::Vector<double>::random(256, 1), g = b.clone();
  const auto plan_for = [&](const dsl::KrylovMethod& method, const dsl::Convergence& done) {
    const dsl::Plan plan =
        dsl::compile({.lowering = dsl::Lowering::library},
                     assign(g, grad(dot(solve(A, b, method, done), detach(b)), b)));
    plan.run();
    return plan.explain();
  };
  const dsl::Convergence few, many;
  EXPECT_EQ(plan_for(dsl::BiCgStab{1e-2}, few).peak_bytes(),
            plan_for(dsl::BiCgStab{1e-12}, many).peak_bytes());
  EXPECT_GT(many.iterations(), few.iterations());
  for (const Preconditioner kind : {Preconditioner::incomplete, Preconditioner::multigrid}) {
    plan_for(dsl::Gmres{1e-12, 0, kind}, few);
    EXPECT_LT(few.iterations(), many.iterations());
    EXPECT_LE(relative_residual(dsl::eval(A.t()), g, b), 1.01e-12);

    const auto both = dsl::explain(grad(sum(square(solve(A, b, dsl::Gmres{1e-8, 0, kind}))), A));
    EXPECT_EQ(std::ranges::count(both.steps(), "precondition", &dsl::Step::name), 1);
    EXPECT_EQ(std::ranges::count(both.steps(), "gmres", &dsl::Step::name), 2);
  }
}

TEST(KrylovOnTheCpu, APlanAllocatesNothingOnceItHasRun) {
  const auto A = diffusion(8);
  const auto b = dsl::Vector<double>::random(64, 1), x = b.clone();
  for (const dsl::KrylovMethod& method : krylov_methods(1e-8, 0, Preconditioner::jacobi)) {
    const dsl::Plan plan =
        dsl::compile({.lowering = dsl::Lowering::library}, assign(x, solve(A, b, method)));
    plan.run();
    EXPECT_EQ(allocations_during([&] { plan.run(); }).value_or(0), 0);
  }
}

TEST(KrylovOnTheCpu, SolvesRealMatrices) {
  const auto folder = data_folder();
  if (!folder) GTEST_SKIP() << "SPARSEFUSE_TEST_DATA is not set";
  const auto read = [&](const std::string& name) {
    return dsl::read_sparse<double>(*folder / "matrices" / (name + ".mtx"));
  };
  for (const char* name : {"494_bus", "LFAT5", "bcsstk01", "bcsstk02"}) {
    SCOPED_TRACE(name);
    const auto A = read(name);
    const Index jacobi = iterations_to_solve(A, dsl::Cg{.preconditioner = Preconditioner::jacobi});
    for (const Preconditioner kind : {Preconditioner::incomplete, Preconditioner::multigrid})
      EXPECT_LE(iterations_to_solve(A, dsl::Cg{.preconditioner = kind}), 2 * jacobi);
  }
  for (const char* name : {"arc130", "olm1000"}) {
    SCOPED_TRACE(name);
    iterations_to_solve(read(name), dsl::Gmres{.preconditioner = Preconditioner::incomplete});
  }
  iterations_to_solve(read("west0067"), dsl::Gmres{.restart = 100});
}

TEST(KrylovAtScale, MultigridStaysNearlyFlat) {
  const dsl::Cg method{.preconditioner = Preconditioner::multigrid};
  const Index small = iterations_to_solve(diffusion(32), method);
  EXPECT_LE(small, 12);
  EXPECT_LE(iterations_to_solve(diffusion(400), method), small + 3);
  EXPECT_LE(iterations_to_solve(grid_laplacians(100, 2), method), small + 3);
  // Conductances that differ by factors of thousands from one edge to the next.
  const dsl::Sparse<double> edges = triu(diffusion(150), 1);
  const dsl::Sparse<double> half =
      edges.with_values(exp(3 * dsl::Vector<double>::randn(edges.nnz(), 1)));
  const dsl::Sparse<double> jumps = diag(row_sum(half + half.t()) + 1e-6) - half - half.t();
  EXPECT_LE(iterations_to_solve(jumps, method), 2 * small);
  const dsl::Vector<double> units = exp(dsl::Vector<double>::random(40'000, 1));
  EXPECT_LE(iterations_to_solve(dsl::eval(diag(units) * diffusion(200) * diag(units)), method),
            2 * small);
  const dsl::Sparse<double> links = log1p(half + half.t());
  const auto roots = diag(rsqrt(row_sum(links)));
  EXPECT_LE(iterations_to_solve(dsl::eval((1 + 1e-6) * dsl::Sparse<double>::identity(links.rows()) -
                                          roots * links * roots),
                                method),
            3 * small);
  EXPECT_LE(iterations_to_solve(diffusion<float>(100), method, 1e-5), small);
  EXPECT_LE(iterations_to_solve(diffusion(200, 2), dsl::Gmres{1e-8, 0, Preconditioner::multigrid}),
            40);
}

TEST(KrylovAtScale, APlanRenumbersAScatteredMesh) {
  constexpr Index n = Index{250} * 250;
  std::vector<Index> shuffled(n);
  for (Index i = 0; i < n; ++i) shuffled[i] = i * 24'007 % n;
  const dsl::Indices ids(shuffled);
  const dsl::Sparse<double> A = take_cols(take_rows(diffusion(250, 2), ids), ids) +
                                diag(2 + dsl::Vector<double>::random(n, 1));
  const auto b = dsl::Vector<double>::random(n, 2), x = b.clone(), g = b.clone();
  const auto solution = solve(A, b, dsl::BiCgStab{1e-9, 0, Preconditioner::jacobi}.from(x));
  const dsl::Plan plan = dsl::compile({.lowering = dsl::Lowering::library}, assign(x, solution),
                                      assign(g, grad(dot(solution, detach(b)), b)));
  EXPECT_TRUE(mentions(plan.explain().text(), {"renumbered"}));
  for (int round = 0; round < 2; ++round) {
    A *= 2;
    plan.run();
    EXPECT_LE(relative_residual(A, x, b), 1e-9);
    EXPECT_LE(relative_residual(dsl::eval(A.t()), g, b), 1e-9);
  }
}

TEST(KrylovAtScale, SparsePlusLowRankAndItsGradientTakeLinearMemory) {
  constexpr Index n = 200'000;
  const auto I = dsl::Sparse<double>::identity(n);
  const dsl::Sparse<double> K = dsl::band<double>(n, n, 1, 1) + 3 * I;
  const dsl::Matrix<double> U = dsl::Matrix<double>::random(n, 4, 1) / 100;
  const auto b = dsl::Vector<double>::random(n, 2);
  const auto x = solve(K + U * U.t(), b, dsl::Cg{1e-10, 0, Preconditioner::jacobi});
  const auto [solution, gradient] = dsl::eval({.memory_limit = 100 << 20}, x, grad(dot(x, b), U));

  // The loss is b.t() inverse(A) b, whose gradient is -2 x x.t() U.
  const dsl::Vector<double> projected = U.t() * solution;
  EXPECT_LE(relative_residual(K, solution, dsl::eval(b - U * projected)), 2e-10);
  EXPECT_LT((norm(gradient + 2 * solution * projected.t()) / norm(gradient)).value(), 1e-6);
}

}  // namespace
}  // namespace sparsefuse_test
