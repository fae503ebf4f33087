// cuSPARSE and cuBLAS: the layouts that they take, and the cases that are kept from them.
#include <limits>
#include <string>
#include <vector>

#include "cuda/on_a_gpu.hpp"

namespace sparsefuse_test {
namespace {

struct GpuRoutines : OnAGpu {
  enum class Order { by_rows, by_columns, padded_rows, padded_columns };
  static constexpr std::array orders = {Order::by_rows, Order::by_columns, Order::padded_rows,
                                        Order::padded_columns};

  /// A view in that order, of memory that is otherwise NaN.
  dsl::Matrix<float> laid_out(Order order, Index m, Index n) {
    const Index padding = order == Order::padded_rows || order == Order::padded_columns ? 3 : 0;
    memory.push_back(dsl::Vector<float>::full((m + padding) * (n + padding),
                                              std::numeric_limits<float>::quiet_NaN(), the_gpu));
    const bool by_rows = order == Order::by_rows || order == Order::padded_rows;
    return dsl::Matrix<float>::view(memory.back().data(), m, n, by_rows ? n + padding : 1,
                                    by_rows ? 1 : m + padding, the_gpu);
  }

  dsl::Matrix<float> copy_of(const dsl::Matrix<float>& source, Order order) {
    return laid_out(order, source.rows(), source.cols()).copy_from(source);
  }

  /// Whether `assign(target, value)` is one step of that name, and gives `expected`.
  template <class Tensor, class E>
  static testing::AssertionResult runs_as(const std::string& name, const Tensor& target,
                                          const E& value, const oracle::Reference& expected) {
    const dsl::Plan plan = compile(library_lowering, assign(target, value));
    if (step_names(plan.explain()) != std::vector{name})
      return testing::AssertionFailure() << plan.explain();
    plan.run();
    return holds(target, expected);
  }

  std::vector<dsl::Vector<float>> memory;
};

TEST_F(GpuRoutines, SpmmTakesEveryPairOfOrders) {
  for (const Order from : orders) {
    for (const Order to : orders) {
      EXPECT_TRUE(runs_as("cusparseSpMM", laid_out(to, U.rows(), U.cols()), S * copy_of(U, from),
                          contents(S) * contents(U)));
    }
  }
}

TEST_F(GpuRoutines, SddmmTakesEveryPairOfOrders) {
  const oracle::Reference expected = (contents(U) * contents(V).t()).mask(contents(S));
  for (const Order left : orders) {
    for (const Order right : orders) {
      const dsl::Sparse<float> target = S * std::numeric_limits<float>::quiet_NaN();
      EXPECT_TRUE(runs_as("cusparseSDDMM", target,
                          (copy_of(U, left) * copy_of(V, right).t()).mask(S), expected));
    }
  }
}

TEST_F(GpuRoutines, GemmTakesEveryMixOfOrders) {
  const dsl::Matrix<float> B = V.block(0, 0, 16, 7);
  for (const Order left : orders) {
    for (const Order right : orders) {
      for (const Order to : orders) {
        EXPECT_TRUE(runs_as("cublasSgemm", laid_out(to, U.rows(), 7),
                            copy_of(U, left) * copy_of(B, right), contents(U) * contents(B)));
      }
    }
  }
}

TEST_F(GpuRoutines, SpmvTakesBothTypesAndIndexWidths) {
  const std::vector<std::int64_t> offsets = {0, 2, 2, 3}, columns = {0, 1, 1};
  const std::vector<double> values = {1, 2, 3};
  const auto wide =
      dsl::Sparse<double>::view_csr(3, 2, offsets.data(), columns.data(), values.data())
          .to(the_gpu);
  const auto x = dsl::Vector<double>{1, 10}.to(the_gpu);
  EXPECT_TRUE(runs_as("cusparseSpMV", dsl::Vector<double>::zeros(3, the_gpu), wide * x,
                      oracle::vector({21, 0, 30})));
  EXPECT_TRUE(runs_as("cusparseSpMV", v, S * u, contents(S) * contents(u)));
}

TEST_F(GpuRoutines, AnUnalignedOrStridedOperandGoesToABuiltInKernel) {
  const dsl::Matrix<float> shifted = U.block(0, 1, U.rows(), 8),
                           target = Z.block(0, 0, Z.rows(), 8);
  EXPECT_TRUE(runs_as("spmm", target, S * shifted, contents(S) * contents(shifted)));
  EXPECT_TRUE(runs_as("spmv", v, S * U.col(0), contents(S) * contents(U.col(0))));
  // The same shapes, aligned, must not be given the plan above.
  const dsl::Matrix<float> aligned = U.block(0, 4, U.rows(), 8);
  EXPECT_TRUE(runs_as("cusparseSpMM", target, S * aligned, contents(S) * contents(aligned)));
}

TEST_F(GpuRoutines, SpmmIsRightOnEitherSideOfItsWidestOperand) {
  const auto two = dsl::Sparse<float>::from_coo(1, 1, {0}, {0}, {2}, the_gpu);
  for (const auto& [width, name] :
       {std::pair(1'048'560, "cusparseSpMM"), std::pair(1'048'561, "spmm")}) {
    const auto product = two * dsl::Matrix<float>::full(1, width, 3, the_gpu);
    EXPECT_EQ(step_names(explain(library_lowering, product)), std::vector<std::string>{name});
    EXPECT_TRUE(holds(eval(library_lowering, product).block(0, width - 20, 1, 20),
                      oracle::full({1, 1, 20}, 6)));
  }
}

TEST_F(GpuRoutines, ABatchPastTheGridsLimitIsSplit) {
  constexpr Index count = 65'537, n = 13;
  const auto A = dsl::Batch<float>::full(count, n, n, 1, the_gpu);
  A[count - 1] *= 2;
  const auto ones = dsl::Matrix<float>::full(n, n, 1, the_gpu);
  ASSERT_EQ(step_names(explain(library_lowering, A * ones)),
            std::vector<std::string>{"cublasSgemm"});
  const dsl::Batch<float> product = eval(library_lowering, A * ones);
  for (const Index k : {Index{0}, count - 3, count - 2})
    EXPECT_TRUE(holds(product[k], oracle::full({1, n, n}, n)));
  EXPECT_TRUE(holds(product[count - 1], oracle::full({1, n, n}, 2 * n)));
}

TEST_F(GpuRoutines, WorkspacesAreQueriedOnceAndValuesMayChange) {
  const auto queries = [] { return dsl::stats().workspace_queries; };
  const std::int64_t before = queries();
  const dsl::Plan plan = compile(library_lowering, assign(Z, attention()));
  EXPECT_EQ(queries() - before, 2);
  for (int run = 0; run < 3; ++run) {
    U *= 2;
    plan.run();
    EXPECT_TRUE(
        holds(Z, softmax((contents(U) * contents(V).t() / 8).mask(contents(S))) * contents(W)));
  }
  EXPECT_EQ(queries() - before, 2);
}

}  // namespace
}  // namespace sparsefuse_test
