// Expressions on distributed tensors, on a GPU for each rank. The transfers' own tests are apart.
#include "fixtures/gpu.hpp"

#include <gtest/gtest.h>

#include <array>
#include <dsl/mpi.hpp>

#include "emulator/emulator.hpp"
#include "fixtures/tensors.hpp"
#include "mpi/gpu_nccl.hpp"
#include "mpi/traffic.hpp"
#include "mpi/world.hpp"

namespace sparsefuse_test {
namespace {

using dsl::Index;

/// Runs and halos are long enough to be symbols to the planner, so the ranks share their kernels.
class GpuRanks : public testing::TestWithParam<GpuWiring> {
 protected:
  static constexpr Index n = 150, width = 4, reach = 40;

  void SetUp() override {
    if (!gpu_is_emulated()) GTEST_SKIP();
  }

  /// Of three ranks, the middle one has none.
  static dsl::Partition new_partition() {
    const Index mine = (world_rank() == 0 ? 60 : 0) + (is_last_rank() ? n - 60 : 0);
    return dsl::Partition::from_counts(FreshWorld().handle, mine);
  }

  /// Those rows of a matrix that joins each row to those `reach` away. With no `skew` it is
  /// symmetric, and positive definite.
  static dsl::Sparse<double> coupling(Index first, Index last, double skew, dsl::Device device) {
    std::vector<Index> rows, cols;
    std::vector<double> values;
    for (Index i = first; i < last; ++i) {
      for (const Index j : {i - reach, i, i + reach}) {
        if (j < 0 || j >= n) continue;
        rows.push_back(i - first);
        cols.push_back(j);
        values.push_back(i == j ? 3.0 + static_cast<double>(i % 3) : i < j ? skew - 1 : -1);
      }
    }
    return dsl::Sparse<double>::from_coo(last - first, n, rows, cols, values, device);
  }

  dsl::Sparse<double> distributed_coupling(double skew) const {
    return distribute(coupling(rows.begin(), rows.end(), skew, card), rows);
  }

  dsl::Matrix<double> distributed_x() const {
    return distribute(whole_x.block(rows.begin(), 0, rows.size(), width).to(card), rows);
  }

  template <class Tensor>
  testing::AssertionResult has_own_rows_of(const Tensor& distributed,
                                           const oracle::Reference& whole) const {
    EXPECT_EQ(distributed.device(), card);
    return holds(local(distributed), whole.block(rows.begin(), 0, rows.size(), distributed.cols()));
  }

  static bool uses_nccl() { return GetParam() == GpuWiring::nccl; }

  const dsl::Device card = wire_gpus(GetParam());
  dsl::Partition rows = new_partition();
  const dsl::Matrix<double> whole_x = dsl::Matrix<double>::random(n, width, 1);
  const oracle::Reference a = contents(coupling(0, n, 0.5, dsl::cpu())), x = contents(whole_x);
};

INSTANTIATE_TEST_SUITE_P(, GpuRanks, testing::Values(GpuWiring::shared_card, GpuWiring::nccl),
                         testing::PrintToStringParamName());

TEST_P(GpuRanks, AProductSendsItsHaloByTheRoute) {
  const auto A = distributed_coupling(0.5);
  const auto X = distributed_x();
  const auto Y = distribute(dsl::Matrix<double>::zeros(rows.size(), width, card), rows);
  dsl::Plan plan = dsl::compile(assign(Y, A * X));
  const Index halo_bytes = rows.size() % n == 0 ? 0 : reach * width * 8;
  for (int run = 0; run < 2; ++run) {
    const Index nccl_before = emulator::nccl_use().sent_bytes;
    EXPECT_EQ(mpi_traffic_during([&] { plan.run(); }).bytes, uses_nccl() ? 0 : halo_bytes);
    EXPECT_EQ(emulator::nccl_use().sent_bytes - nccl_before, uses_nccl() ? halo_bytes : 0);
    EXPECT_TRUE(has_own_rows_of(Y, a * x));
  }
}

TEST_P(GpuRanks, WhicheverCallOfARunFailsOnOneRankAllGetTheError) {
  for (std::size_t call = 0;; ++call) {
    rows = new_partition();  // as NCCL is not used again after a failure
    const auto Y = distribute(dsl::Matrix<double>::zeros(rows.size(), width, card), rows);
    dsl::Plan plan = dsl::compile(assign(Y, distributed_coupling(0.5) * distributed_x()));
    emulator::clear_calls();
    if (is_last_rank()) emulator::fail_call(call);
    bool has_thrown = false;
    try {
      plan.run();
    } catch (const dsl::DeviceError&) {
      has_thrown = true;
    }
    const std::string failed = emulator::failed_call();
    emulator::clear_calls();
    std::array<int, 2> ranks_that = {has_thrown ? 1 : 0, failed.empty() ? 0 : 1};
    MPI_Allreduce(MPI_IN_PLACE, ranks_that.data(), 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    const auto [threw, failed_a_call] = ranks_that;
    EXPECT_EQ(threw, failed_a_call * world_size()) << "call " << call << ' ' << failed;
    if (failed_a_call == 0) return;
    // Only a failure in the writing of the targets comes too late to stop the others.
    if (!is_last_rank() && norm(local(Y)).value() != 0) {
      EXPECT_TRUE(has_own_rows_of(Y, a * x)) << "call " << call;
    }
  }
}

TEST_P(GpuRanks, ATransposedProductReturnsItsHalo) {
  const dsl::Matrix<double> Y = distributed_coupling(0.5).t() * distributed_x();
  EXPECT_TRUE(has_own_rows_of(Y, a.t() * x));
  EXPECT_TRUE(holds(all_gather(Y), a.t() * x));
}

TEST_P(GpuRanks, ReductionsReachEveryRank) {
  const auto X = distributed_x();
  const auto [total, gram] = dsl::eval(sum(X), X.t() * X);
  EXPECT_EQ(gram.device(), card);
  EXPECT_TRUE(holds(total, sum(x)));
  EXPECT_TRUE(holds(gram, x.t() * x));
}

TEST_P(GpuRanks, GradientsAreThoseOfOneMachine) {
  const auto X = distributed_x();
  const auto W = dsl::Matrix<double>::random(width, width, 2, card);
  const auto loss = sum(square(distributed_coupling(0.5) * X * W));
  const auto [of_x, of_w] = dsl::eval(grad(loss, X), grad(loss, W));
  const oracle::Reference w = contents(W), of_output = 2 * (a * x * w);
  EXPECT_TRUE(has_own_rows_of(of_x, a.t() * of_output * w.t()));
  EXPECT_TRUE(holds(of_w, (a * x).t() * of_output));
}

TEST_P(GpuRanks, ConjugateGradientsFindAKnownSolution) {
  const dsl::Vector<double> whole_b = coupling(0, n, 0, dsl::cpu()) * whole_x.col(0);
  const auto b = distribute(whole_b.segment(rows.begin(), rows.size()).to(card), rows);
  const auto A = distributed_coupling(0);
  const dsl::Vector<double> solution = solve(A, b, dsl::Cg{.tolerance = 1e-12});
  // The eigenvalues lie between 1 and 7, and the solution's norm is below 13.
  EXPECT_TRUE(holds(all_gather(solution), x.col(0).within(7 * 13e-12)));
}

}  // namespace
}  // namespace sparsefuse_test
