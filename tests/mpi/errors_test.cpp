// What cannot be distributed says so, and one rank's failure is every rank's.
#include "fixtures/errors.hpp"

#include "mpi/shares.hpp"
#include "mpi/traffic.hpp"

namespace sparsefuse_test::distributed_errors_test {

using Matrix = dsl::Matrix<double>;
using Sparse = dsl::Sparse<double>;

class DistributedErrors : public testing::Test {
 protected:
  static constexpr Index side = 6, n = side * side;
  const bool is_last = world_rank() == world_size() - 1;
  Dice dice{3};
  const dsl::Partition rows{MPI_COMM_WORLD, n};
  const oracle::Reference x = random_dense(n, 2, dice);
  const Matrix X = distributed<Matrix>(x, rows).named("X");
  const Sparse A = distributed_grid(side, rows).named("A");

  /// The ranks are still in step, and no target has changed.
  void TearDown() override { EXPECT_TRUE(holds(all_gather(X), x)); }
};

TEST_F(DistributedErrors, AnUnsupportedOperationSaysSoWhereItIsWritten) {
  const MpiTraffic traffic = mpi_traffic_during([&] {
    EXPECT_ERROR(dsl::Error, A * A, "product: A is 36x36", "A * (B * X)");
    EXPECT_ERROR(dsl::Error, A + A.t(), "transpose");
    EXPECT_ERROR(dsl::Error, A.dense() * X, "all_gather");
    EXPECT_ERROR(dsl::Error, X * X.t() * X, "masked");
    EXPECT_ERROR(dsl::Error, softmax(X.t()), "softmax", "whole rows");
    EXPECT_ERROR(dsl::Error, col_max(A), "distributed");
    EXPECT_ERROR(dsl::Error, X.block(1, 0, 3, 2), "all its rows");
    EXPECT_ERROR(dsl::Error, take_rows(X, dsl::Indices{1}), "take_rows", "X is 36x2",
                 "distributed");
    EXPECT_ERROR(dsl::Error, vstack(X, X), "vstack", "distributed");
    EXPECT_ERROR(dsl::Error, reshape(X, 2, n), "reshape", "distributed");
    EXPECT_ERROR(dsl::Error, kron(A, A), "kron", "distributed");
    EXPECT_ERROR(dsl::Error, A.values(), "values", "distributed");
    EXPECT_ERROR(dsl::Error, qr(X), "distributed");
    EXPECT_ERROR(dsl::Error, cholesky(A.dense()), "cholesky", "distributed");
    EXPECT_ERROR(dsl::Error, solve(A, X), "solve", "distributed");
    EXPECT_ERROR(dsl::Error, solve(A, X, dsl::Gmres{}), "Gmres");
    EXPECT_ERROR(dsl::Error, solve(A, X, dsl::Cg{.preconditioner = dsl::Preconditioner::multigrid}),
                 "Jacobi");
    EXPECT_ERROR(dsl::Error, factor(A, dsl::Cholesky{}), "distributed");
    EXPECT_ERROR(dsl::Error, eigsh(A, 1, dsl::largest), "eigsh", "distributed");
    EXPECT_ERROR(dsl::Error, prune(A), "prune", "distributed");
    EXPECT_ERROR(dsl::Error, row_topk(X, 1), "row_topk", "distributed");
    EXPECT_ERROR(dsl::Error, row_argmax(X), "row_argmax", "distributed");
    EXPECT_ERROR(dsl::Error, Sparse::from_dense(X), "from_dense", "distributed");
    EXPECT_ERROR(dsl::ShapeError, assign(Matrix::zeros(n, 2), X), "all_gather");
  });
  EXPECT_EQ(traffic, MpiTraffic());
}

TEST_F(DistributedErrors, ItsElementsAreReachedThroughLocal) {
  EXPECT_ERROR(dsl::Error, X(0, 0), "X is distributed", "local()");
  EXPECT_ERROR(dsl::Error, X.data(), "local()");
  EXPECT_ERROR(dsl::Error, A(0, 0), "A is distributed");
  EXPECT_ERROR(dsl::Error, A.to_coo(), "distributed");
  EXPECT_ERROR(dsl::Error, A.col_indices(), "distributed");
  EXPECT_ERROR(dsl::Error, dsl::write("never.npy", X), "write", "distributed");
  EXPECT_ERROR(dsl::Error, local(Matrix::zeros(2, 2)), "not distributed");
}

TEST_F(DistributedErrors, WhatOnlyAMaskOrAProductCanUseIsNotFormed) {
  EXPECT_ERROR(dsl::Error, eval(X * X.t()), "Mask it");
  EXPECT_ERROR(dsl::Error, eval(A.t()), "A.t() * X");
}

TEST_F(DistributedErrors, PartitionsMustMatch) {
  if (world_size() == 1) GTEST_SKIP() << "one rank has one partition";
  const dsl::Partition other = dsl::Partition::from_counts(MPI_COMM_WORLD, is_last ? n : 0);
  const Matrix Y = distributed<Matrix>(x, other);
  EXPECT_ERROR(dsl::ShapeError, X + Y, "different partitions");
  EXPECT_ERROR(dsl::ShapeError, X.t() * Y, "different partitions");
  EXPECT_ERROR(dsl::ShapeError, assign(X, Y), "in the same way");
  EXPECT_TRUE(holds(all_gather(A * Y), contents(grid_rows(side, 0, n)) * x));
  const Matrix alone = distribute(Matrix::zeros(2, 2), dsl::Partition(MPI_COMM_SELF, 2));
  EXPECT_ERROR(dsl::Error, eval(sum(X) + sum(alone)), "another communicator");
}

TEST_F(DistributedErrors, ABadShapeOnOneRankIsThrownOnAll) {
  EXPECT_ERROR(dsl::ShapeError, distribute(Matrix::zeros(rows.size() + (is_last ? 1 : 0), 2), rows),
               "the partition gives rank");
  EXPECT_ERROR(dsl::Error, distribute(X, rows), "already");
  if (world_size() == 1) return;
  EXPECT_ERROR(dsl::ShapeError, distribute(Matrix::zeros(rows.size(), is_last ? 3 : 2), rows),
               "columns");
  EXPECT_ERROR(dsl::ShapeError, eval(A * X * Matrix::zeros(2, is_last ? 3 : 2)), "same shapes");
  EXPECT_ERROR(dsl::ShapeError, X.copy_from(Matrix::zeros(is_last ? 3 : n, 2)), "must be equal");
  EXPECT_ERROR(dsl::ShapeError, is_last ? eval(sum(X)) : eval(max(X)), "same expression");
}

TEST_F(DistributedErrors, OtherSettingsOnOneRankAreThrownOnAll) {
  const dsl::Options options{.target = is_last ? "sm_90" : ""};
  EXPECT_ERROR(dsl::Error, eval(options, A * X), "for explain only");
  EXPECT_ERROR(dsl::Error, compile(options, assign(X, A * X)), "for explain only");
  if (world_size() == 1) return;
  EXPECT_ERROR(dsl::ShapeError, eval(solve(A, X, dsl::Cg{.max_iterations = is_last ? 2 : 100})),
               "solver settings");
  EXPECT_ERROR(dsl::ShapeError, eval(solve(A, X, dsl::Cg{.tolerance = is_last ? 1e-2 : 1e-9})),
               "solver settings");
}

TEST_F(DistributedErrors, NoGradientPassesSilentlyThroughACopyOfRows) {
  const auto on_last = dsl::Partition::from_counts(MPI_COMM_WORLD, is_last ? n : 0);
  const Matrix W{{1, 2}, {3, 4}}, mine = Matrix::zeros(on_last.size(), 2);
  EXPECT_ERROR(dsl::Error, grad(sum(distribute(mine * W, on_last)) + sum(W), W), "evaluated");
  EXPECT_ERROR(dsl::Error, grad(sum(local(distribute(mine, on_last) * W)) + sum(W), W),
               "evaluated");
  EXPECT_ERROR(dsl::Error, grad(sum(all_gather(X * W)) + sum(W), W), "evaluated");
  EXPECT_ERROR(dsl::Error, grad(sum(all_gather(X)) + sum(X), X), "evaluated");
}

TEST_F(DistributedErrors, ALackOfMemoryOnOneRankIsThrownOnAll) {
  const std::optional<std::size_t> little = is_last ? std::optional<std::size_t>(16) : std::nullopt;
  EXPECT_ERROR(dsl::MemoryError, dsl::run({.memory_limit = little}, assign(X, A * X)),
               "limit is 16 bytes");
  // Each limit runs out at another point of binding, those inside the solve too.
  for (std::size_t limit = 0;; limit += 128) {
    dsl::Options options{.lowering = dsl::Lowering::library};
    if (is_last) options.memory_limit = limit;
    try {
      eval(options, solve(A, A * X, dsl::Cg{}));
      EXPECT_GT(limit, 0);
      break;
    } catch (const dsl::MemoryError&) {
      continue;
    }
  }
}

TEST_F(DistributedErrors, ABadTargetOnOneRankIsThrownOnAll) {
  const Matrix mine = Matrix::zeros(rows.size(), 2);
  const double* const read_only = mine.data();
  const Matrix Y = distribute(is_last ? Matrix::view(read_only, rows.size(), 2, 2, 1) : mine, rows);
  EXPECT_ERROR(dsl::Error, dsl::run(assign(X, 2 * X), assign(Y, X)), "read-only");
  EXPECT_ERROR(dsl::Error, dsl::run(assign(X, A * X), assign(X, X - mean(X))), "overlap");
  const Sparse own = local(A),
               B = distribute(is_last ? Sparse(tril(own, rows.begin())) : own.clone(), rows);
  EXPECT_ERROR(dsl::IndexError, B.copy_from(2 * A), "value's pattern");
}

TEST_F(DistributedErrors, AFailureInTheRunOfOneRankChangesNoTarget) {
  const Matrix sign{{is_last ? -1.0 : 1.0}};
  const dsl::Plan plan =
      compile({.lowering = dsl::Lowering::library}, assign(X, A * hadamard(A * X, cholesky(sign))));
  EXPECT_ERROR(dsl::FactorizationError, plan.run(), "not positive definite");
}

}  // namespace sparsefuse_test::distributed_errors_test
