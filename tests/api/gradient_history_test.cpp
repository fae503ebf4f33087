// A gradient is never silently partial: a loss may not read an evaluated result of its operand.
#include <gtest/gtest.h>
#include <malloc.h>

#include <deque>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/allocations.hpp"
#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test {
namespace {

struct GradientHistory : testing::Test {
  using Matrix = dsl::Matrix<float>;

  template <class E, class Operand>
  static bool is_refused(const E& read, const Operand& operand) {
    return throws<dsl::Error>([&] { return grad(sum(read) + sum(square(operand)), operand); },
                              {"evaluated result"});
  }

  /// How many bytes of the heap `count` more calls of `step` keep.
  template <class Step>
  static double growth_over(int count, const Step& step) {
    const auto before = static_cast<double>(mallinfo2().uordblks);
    for (int call = 0; call < count; ++call) step();
    return static_cast<double>(mallinfo2().uordblks) - before;
  }

  const Matrix X = Matrix::random(2, 2, 1), W = Matrix::random(2, 2, 2).named("W");
};

TEST_F(GradientHistory, TheErrorNamesTheResultAndTheRemedies) {
  const Matrix H = X * W;
  EXPECT_ERROR(dsl::Error, grad(sum(H.named("H")) + sum(square(W)), W), "H (2x2)", "W (2x2)",
               "lazy", "detach");
  EXPECT_ERROR(dsl::Error, vjp(H + W, X, W), "vjp", "a tensor (2x2)");
}

TEST_F(GradientHistory, ConstantsAreAllowed) {
  const Matrix H = X * W, detached = detach(X * W), signs = W > 0, unrelated = 2 * X;
  const auto pattern = dsl::Sparse<float>::from_dense(H);
  EXPECT_TRUE(is_refused(pattern, W));
  for (const Matrix& constant : {H.clone(), W.clone(), detached, signs, unrelated})
    EXPECT_FALSE(is_refused(constant, W));
  EXPECT_FALSE(is_refused(detach(H), W));
  EXPECT_FALSE(is_refused(where(H, X, 1).mask(pattern) + (H > 0), W));
  EXPECT_TRUE(holds(eval(vjp(W, H, W)), contents(H)));
}

TEST_F(GradientHistory, AWriteMakesEarlierResultsConstants) {
  const Matrix H = X * W, overwritten = X * W, added_to = X * W;
  overwritten.copy_from(X);
  added_to += X;
  EXPECT_FALSE(is_refused(overwritten, W));
  EXPECT_TRUE(is_refused(added_to, W));
  W *= 2;
  EXPECT_FALSE(is_refused(H, W));
  EXPECT_TRUE(is_refused(H, X));

  const dsl::Scalar<float> t(2);
  const Matrix scaled = t * X;
  EXPECT_TRUE(is_refused(scaled, t));
  t.set(3);
  EXPECT_FALSE(is_refused(scaled, t));
}

TEST_F(GradientHistory, HoldsThroughChainsOfAnyLength) {
  std::vector<Matrix> kept = {X * W};
  while (kept.size() < 300) kept.emplace_back(tanh(kept.back()));
  Matrix last = kept.back();
  for (int link = 0; link < 300; ++link) last = tanh(last);
  EXPECT_TRUE(is_refused(last, W));
  for (const std::size_t link : {0, 17, 150, 299}) EXPECT_TRUE(is_refused(last, kept[link]));
  EXPECT_FALSE(is_refused(kept[100], kept[101]));
  kept[17].copy_from(X);
  EXPECT_FALSE(is_refused(last, kept[17]));
  kept.clear();
  EXPECT_TRUE(is_refused(last.col(0), W));
}

TEST_F(GradientHistory, TellsPartsApart) {
  const dsl::Vector<float> h = X * W.col(0);
  EXPECT_TRUE(is_refused(h, W));
  EXPECT_TRUE(is_refused(h, W.block(0, 0, 1, 2)));
  EXPECT_FALSE(is_refused(h, W.col(1)));
  W.col(1) *= 2;
  EXPECT_TRUE(is_refused(h, W.col(0)));

  const Matrix buffer = Matrix::zeros(2, 3);
  buffer.col(1).copy_from(2 * buffer.col(0));
  EXPECT_TRUE(is_refused(buffer.col(1), buffer.col(0)));
  EXPECT_FALSE(is_refused(buffer.col(2), buffer.col(0)));

  const auto S = dsl::Sparse<float>::identity(3);
  EXPECT_TRUE(is_refused(eval(2 * S.values().segment(2, 1)), S));
}

TEST_F(GradientHistory, HoldsThroughPlans) {
  const Matrix H = Matrix::zeros(2, 2), later = H.clone(), other = H.clone();
  const dsl::Plan plan = compile(assign(H, X * W), assign(later, tanh(H)), assign(other, 2 * X));
  EXPECT_FALSE(is_refused(H, W));
  plan.run();
  EXPECT_TRUE(is_refused(H, W));
  EXPECT_FALSE(is_refused(later, W));
  plan.run();
  EXPECT_TRUE(is_refused(later, W));
  EXPECT_FALSE(is_refused(other, W));

  const dsl::Plan step = compile(assign(H, X * W), assign(W, W - 0.1 * grad(sum(X * W), W)));
  for (int run = 0; run < 3; ++run) {
    if (const auto allocations = allocations_during([&] { step.run(); })) {
      EXPECT_EQ(*allocations, 0);
    }
    EXPECT_FALSE(is_refused(H, W));
    EXPECT_TRUE(is_refused(H, X));
  }
}

TEST_F(GradientHistory, WeightsMayBeUpdatedInTurn) {
  const auto loss = sum(square(X * W));
  const Matrix slope = grad(loss, W);
  EXPECT_TRUE(is_refused(slope, W));
  EXPECT_TRUE(is_refused(slope, X));
  W -= 0.1 * slope;
  for (int step = 0; step < 3; ++step) {
    EXPECT_NO_THROW(X -= 0.1 * grad(loss, X));
    EXPECT_NO_THROW(W -= 0.1 * grad(loss, W));
  }
}

TEST_F(GradientHistory, LongLoopsKeepNothing) {
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a sanitizer has a heap of its own";
  std::deque<Matrix> window(50, X);
  Matrix weights = W.clone();
  const auto step = [&] {
    window.emplace_back(tanh(window.back() * weights));
    window.pop_front();
    weights = weights - 0.01 * grad(sum(square(detach(window.back()) * weights)), weights);
  };
  growth_over(1000, step);
  EXPECT_LT(growth_over(5000, step), 5000 * 16) << "less than one smallest allocation for each";
}

TEST_F(GradientHistory, AKeptTrajectoryIsNotQuadratic) {
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a sanitizer has a heap of its own";
  std::vector<Matrix> states = {X};
  const auto step = [&] { states.emplace_back(tanh(states.back())); };
  const double first = growth_over(2000, step);
  EXPECT_LT(growth_over(6000, step), 4 * first);
}

SPARSEFUSE_SUITE(GradientHistoryOnDevices, backends());

TEST_P(GradientHistoryOnDevices, FollowsAResultAndItsCopies) {
  const auto W = matrix<double>({{1, 2}});
  const auto H = eval(2 * W);
  for (const auto& result : {H, H.to(dsl::cpu()).to(device())})
    EXPECT_ERROR(dsl::Error, grad(sum(result) + sum(square(W)), W), "evaluated result");
  EXPECT_TRUE(computes(grad(dot(H.clone(), W), W), oracle::matrix({{2, 4}})));
}

}  // namespace
}  // namespace sparsefuse_test
