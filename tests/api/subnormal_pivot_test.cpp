// A subnormal pivot is a good one, though its reciprocal overflows.
#include <cmath>
#include <limits>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(SubnormalPivot, backends());

/// Systems whose arithmetic is exact. Each has L U with its rows reversed, where L has halves under
/// its ones, and U has ones over its twos. In every other one, the middle row and column of U hold
/// only a subnormal pivot.
template <class T>
struct TinyPivotSystems {
  static constexpr T tiny = 64 * std::numeric_limits<T>::denorm_min();

  TinyPivotSystems(Index members, Index order) : count(members), n(order), middle(order / 2) {}

  T upper(Index k, Index i, Index j) const {
    if (k % 2 == 0 && (i == middle || j == middle)) return i == j ? tiny : 0;
    return j == i ? 2 : T(j == i + 1);
  }

  template <class Element>
  dsl::Batch<T> filled(Index cols, const Element& element) const {
    const auto all = dsl::Batch<T>::zeros(count, n, cols);
    for (Index at = 0; at < count * n * cols; ++at)
      all.data()[at] = static_cast<T>(element(at / cols / n, at / cols % n, at % cols));
    return all;
  }

  dsl::Batch<T> triangles() const {
    return filled(n, [&](Index k, Index i, Index j) { return upper(k, i, j); });
  }

  dsl::Batch<T> matrices() const {
    return filled(n, [&](Index k, Index reversed, Index j) {
      const Index i = n - 1 - reversed;
      return upper(k, i, j) + (i > 0 ? upper(k, i - 1, j) / 2 : 0);
    });
  }

  /// Whole numbers. In the middle row they are `in_middle`.
  dsl::Batch<T> unknowns(Index in_middle) const {
    return filled(
        2, [&](Index k, Index i, Index j) { return i == middle ? in_middle : (k + i + j) % 5; });
  }

  dsl::Batch<T> times(const dsl::Batch<T>& a, bool transposed, const dsl::Batch<T>& x) const {
    return filled(x.cols(), [&](Index k, Index i, Index j) {
      T sum = 0;
      for (Index at = 0; at < n; ++at)
        sum += (transposed ? a(k, at, i) : a(k, i, at)) * x(k, at, j);
      return sum;
    });
  }

  Index count, n, middle;
};

template <class T>
std::vector<T> batch_elements(const dsl::Batch<T>& batch) {
  const dsl::Batch<T> here = batch.to(dsl::cpu());
  return {here.data(), here.data() + here.batch_size() * here.rows() * here.cols()};
}

template <class T>
void expect_tiny_pivots_to_work(const Backend& backend, Index count, Index n) {
  SCOPED_TRACE(testing::Message() << count << " of order " << n << ", in " << sizeof(T)
                                  << " bytes");
  const TinyPivotSystems<T> systems(count, n);
  const auto there = [&](const dsl::Batch<T>& batch) { return batch.to(backend.device); };
  const dsl::Batch<T> a = systems.matrices(), u = systems.triangles();
  const dsl::Batch<T> x = systems.unknowns(0), z = systems.unknowns(3);
  const dsl::Batch<T> A = there(a), U = there(u), B = there(systems.times(a, false, x));
  const auto [solution, slopes, logdets, inverses, of_upper, of_lower] = dsl::eval(
      backend.options, solve(A, B), vjp(solve(A, B), there(systems.times(a, true, z)), B),
      logdet(A), inverse(A), solve_triangular(U, there(systems.times(u, false, z)), dsl::upper),
      solve_triangular(U.t(), there(systems.times(u, true, z))));
  EXPECT_EQ(batch_elements(solution), batch_elements(x));
  for (const dsl::Batch<T>& each : {slopes, of_upper, of_lower})
    EXPECT_EQ(batch_elements(each), batch_elements(z));
  const double expected = static_cast<double>(n - 1) * std::log(2.0) + std::log(systems.tiny);
  EXPECT_NEAR(batch_elements(logdets).front(), expected, 1e-4);

  // The inverse's other columns overflow.
  const dsl::Batch<T> identities = systems.times(a, false, inverses.to(dsl::cpu()));
  for (Index j = 0; j < n - 1 - systems.middle; ++j) {
    for (Index i = 0; i < n; ++i) ASSERT_NEAR(identities(0, i, j), i == j ? 1 : 0, 1e-6);
  }
}

TEST_P(SubnormalPivot, OfOneSmallMatrix) {
  const auto A = matrix<double>({{1e-310, 0}, {5e-311, 1}});
  const auto [x, log_of_det] = eval(solve(A, vector<double>({0, 1})), logdet(A));
  const dsl::Vector<double> here = x.to(dsl::cpu());
  EXPECT_EQ(here(0), 0);
  EXPECT_EQ(here(1), 1);
  EXPECT_NEAR(log_of_det.value(), std::log(1e-310), 1e-12);
}

TEST_P(SubnormalPivot, OfSomeInABatchOfSmallMatrices) {
  expect_tiny_pivots_to_work<float>(GetParam(), 35, 5);
  expect_tiny_pivots_to_work<double>(GetParam(), 3, 5);
}

TEST_P(SubnormalPivot, OfLargeMatrices) {
  expect_tiny_pivots_to_work<float>(GetParam(), 1, 71);
  expect_tiny_pivots_to_work<double>(GetParam(), 3, 40);
  if (!is_slow()) expect_tiny_pivots_to_work<double>(GetParam(), 1, 300);
}

}  // namespace
}  // namespace sparsefuse_test
