// Any expression plans and runs on a thread with little stack.
#include "fixtures/small_stack.hpp"

#include "fixtures/backend.hpp"
#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"
#include "support/stack_room.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(SmallStack, cpu_backends());

/// The expected values come from the built-in kernels, on this thread's ample stack.
template <class E>
void expect_same_on_a_small_stack(const dsl::Options& options, const E& expression) {
  dsl::ResultOf<E> result;
  on_a_small_stack([&] {
    EXPECT_FALSE(explain(options, expression).text().empty());
    result = dsl::eval(options, expression);
  });
  const dsl::ResultOf<E> expected = dsl::eval(library_lowering, expression);
  const auto [error, size] =
      dsl::eval(library_lowering, max(abs(result - expected)), max(abs(expected)));
  EXPECT_LT(error.value(), 1e-4 * size.value());
}

TEST_P(SmallStack, HoldsAKernelWithManyLiveRows) {
  const auto X = dsl::Matrix<float>::random(64, 1900, 1);
  dsl::Lazy<dsl::Matrix<float>> h = X;
  for (int layer = 0; layer < 12; ++layer) h = softmax(h) + h;
  expect_same_on_a_small_stack(options(), grad(sum(square(h)), X));
}

TEST_P(SmallStack, HoldsAKernelWithLongRowsOfEntries) {
  const auto X = dsl::Matrix<double>::random(3, 9000, 1);
  expect_same_on_a_small_stack(options(), softmax(softmax(exp(X)) + exp(X)) + exp(X));
}

TEST_P(SmallStack, HoldsAKernelWithWideRowsBesideADenseProduct) {
  using Wide = dsl::Matrix<double>;
  dsl::Lazy<Wide> shares = tanh(Wide::random(300, 2048, 1) + 2);
  for (int layer = 0; layer < 9; ++layer) shares = shares / row_sum(shares);
  expect_same_on_a_small_stack(
      options(), hadamard(Wide::random(300, 16, 2) * Wide::random(16, 16, 3), row_max(shares)));
}

TEST_P(SmallStack, HoldsAKernelOnSmallMatrices) {
  const auto A = dsl::Batch<double>::random(20, 32, 32, 1);
  expect_same_on_a_small_stack(options(), solve(A + 9 * dsl::Matrix<double>::identity(32), A));
}

TEST_P(SmallStack, HoldsBlasAndLapack) {
  const auto G = dsl::Matrix<double>::random(400, 400, 1);
  const auto A = G * G.t() + dsl::Matrix<double>::identity(400);
  expect_same_on_a_small_stack(options(), inverse(A) + cholesky_solve(cholesky(A), G));
}

TEST_P(SmallStack, GetsErrors) {
  const auto singular = dsl::Matrix<float>::zeros(40, 40);
  on_a_small_stack([&] { EXPECT_THROW(eval(inverse(singular)), dsl::FactorizationError); });
}

SPARSEFUSE_CHILD_PROGRAM(solve_small_matrices_on_two_threads) {
  dsl::set_num_threads(2);
  const auto A = dsl::Batch<double>::random(2000, 32, 32, 1);
  const dsl::Batch<double> X =
      eval(jit_lowering, solve(A + 9 * dsl::Matrix<double>::identity(32), A));
  EXPECT_LT(eval(library_lowering, max(abs(A * X + 9 * X - A))).value(), 1e-9);
}

TEST(SmallStackOfWorkers, HoldsAKernelOnSmallMatrices) {
  EXPECT_TRUE(succeeded(solve_small_matrices_on_two_threads.run({{"OMP_STACKSIZE", "256K"}})));
}

TEST(SpareStack, HasTheRoomThatWasAskedFor) {
  using dsl::detail::stack_left;
  using dsl::detail::with_stack_room;
  constexpr std::size_t some = std::size_t{1} << 20, more = std::size_t{40} << 20;
  on_a_small_stack([&] {
    with_stack_room(some, [&] {
      EXPECT_GE(with_stack_room(more, [] { return stack_left(); }), more);
      EXPECT_GE(stack_left(), some);
      EXPECT_LT(stack_left(), more);
    });
    EXPECT_GT(stack_left(), 0U);
  });
}

}  // namespace
}  // namespace sparsefuse_test
