// The stand-ins for cuDSS and cusparseSpSM object to callers that break their protocols.
#include <algorithm>
#include <limits>
#include <string_view>

#include "cuda/solver_operands.hpp"
#include "emulator/emulator.hpp"
#include "fixtures/errors.hpp"
#include "runtime/cuda/solvers/cudss_solver.hpp"
#include "runtime/cuda/solvers/solver_kernels.hpp"
#include "runtime/cuda/vendor/cusparse_descriptors.hpp"

namespace sparsefuse_test {
namespace {

/// The identity of order 2, and two columns.
struct GpuEmulatedSolvers : testing::Test {
  template <class Misuse>
  static testing::AssertionResult is_refused(std::string_view reason, const Misuse& misuse,
                                             std::string_view status = "INVALID_VALUE") {
    const testing::AssertionResult thrown = throws<dsl::DeviceError>(misuse, {status});
    const std::vector<std::string> violations = emulator::take_violations();
    return thrown ? mentions(violations.empty() ? "" : violations.front(), {reason}) : thrown;
  }

  void set_first_value(double value) const {
    queue.copy_from_host(a.values.get(), &value, sizeof(value));
  }

  dsl::detail::BoundOperand column(Index first) const {
    return packed_matrices(static_cast<double*>(memory.get()) + first, a.dtype, {1, 2, 1});
  }

  const dsl::detail::GpuQueue& queue = gpu_queue();
  dsl::detail::SolverMatrix a{
      queue, *GpuMatrices<double>::sparse({WideMatrix::identity(2)}).pattern,
      {},    dsl::detail::dtype_of<double>,
      1,     dsl::detail::SolverMatrix::Indices::shared};
  std::shared_ptr<void> memory = queue.allocate(32, dsl::detail::Contents::zeros);
  dsl::detail::BoundOperand b = column(0), x = column(2);
};

TEST_F(GpuEmulatedSolvers, CudssRefusesMisuse) {
  dsl::detail::CudssSolver solver(queue, *dsl::detail::cuda_api::cudss(),
                                  dsl::detail::FactorKind::cholesky, a, b, x);
  EXPECT_TRUE(is_refused("no successful factorization", [&] { solver.solve(b, x, false); }));
  set_first_value(std::numeric_limits<double>::quiet_NaN());
  EXPECT_TRUE(is_refused("not finite", [&] { solver.factor(); }));
  set_first_value(-1);
  EXPECT_FALSE(solver.factor());
  EXPECT_TRUE(is_refused("no successful factorization", [&] { solver.copy_diagonals(x); }));
  set_first_value(1);
  EXPECT_TRUE(solver.factor());
  EXPECT_TRUE(is_refused("overlap", [&] { solver.solve(b, column(1), false); }));
  double on_host[2] = {};
  EXPECT_TRUE(is_refused("not within a live device allocation", [&] {
    solver.solve(packed_matrices(on_host, a.dtype, b.shape), x, false);
  }));
}

TEST_F(GpuEmulatedSolvers, SpsmRefusesMisuseAndKeepsItsOldValues) {
  const auto t = describe_csr(
      queue, {2, 2, 2, false, a.offsets.get(), a.columns.get(), a.values.get(), a.dtype});
  const auto describe = [&](const dsl::detail::BoundOperand& dense) {
    // A row, taken in the other order, is a column.
    return describe_matrix(queue, packed_matrices(dense.data, a.dtype, {1, 1, 2}),
                           CUSPARSE_ORDER_COL);
  };
  const auto right = describe(b), result = describe(x);
  const std::shared_ptr<void> buffer = queue.memory.allocate(4096);
  const double one = 1;
  queue.copy_from_host(b.data, &one, sizeof(one));
  queue.with_cusparse([&](const dsl::detail::cuda_api::Cusparse& calls, cusparseHandle_t handle) {
    cusparseSpSMDescr_t analysis = nullptr;
    calls.cusparseSpSM_createDescr(&analysis);
    const auto invoke = [&](const auto& call, auto... last) {
      call(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE, &one,
           t.get(), right.get(), result.get(), CUDA_R_64F, CUSPARSE_SPSM_ALG_DEFAULT, analysis,
           last...);
    };
    const auto analyse = [&] { invoke(calls.cusparseSpSM_analysis, buffer.get()); };
    const auto solve = [&] { invoke(calls.cusparseSpSM_solve); };
    const auto first_of_solution = [&] {
      double found = 0;
      queue.memory.zero(x.data, 16);
      solve();
      queue.copy_to_host(&found, x.data, sizeof(found));
      return found;
    };
    EXPECT_TRUE(is_refused("no fill mode", analyse));
    cusparseFillMode_t fill = CUSPARSE_FILL_MODE_LOWER;
    calls.cusparseSpMatSetAttribute(t.get(), CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof(fill));
    EXPECT_TRUE(is_refused("not queried", analyse));
    std::size_t size = 0;
    invoke(calls.cusparseSpSM_bufferSize, &size);
    EXPECT_TRUE(is_refused("has not been done", solve));
    analyse();
    set_first_value(4);
    EXPECT_EQ(first_of_solution(), 1);
    calls.cusparseSpSM_updateMatrix(handle, analysis, a.values.get(), CUSPARSE_SPSM_UPDATE_GENERAL);
    EXPECT_EQ(first_of_solution(), 0.25);
    const auto solve_and_wait = [&] {
      solve();
      queue.stream.wait();
    };
    EXPECT_TRUE(is_refused("start as zeros", solve_and_wait, "LAUNCH_FAILED"));
    queue.memory.zero(buffer.get(), 8);
    EXPECT_TRUE(is_refused("buffer has changed", solve_and_wait, "LAUNCH_FAILED"));
    calls.cusparseSpSM_destroyDescr(analysis);
  });
}

}  // namespace
}  // namespace sparsefuse_test
