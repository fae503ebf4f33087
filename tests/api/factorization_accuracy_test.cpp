// Factorizations of every order, judged by their residuals and by SciPy's determinants.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <dsl/dsl.hpp>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/expected_figures.hpp"
#include "fixtures/residuals.hpp"
#include "fixtures/test_data.hpp"

namespace sparsefuse_test {
namespace {

struct FactorizationAccuracy : BackendTest {
  /// Each order costs a compilation, so all operations share one evaluation.
  template <class T>
  static void check_order(Index n) {
    SCOPED_TRACE("n = " + std::to_string(n));
    const long double ill = std::is_same_v<T, float> ? 1e3L : 1e10L;
    const std::array<long double, 3> conditions = {10, ill, 100};
    Dice dice(static_cast<std::uint64_t>(n));
    std::vector<WideMatrix> general = {unsymmetric_matrix(n, conditions[0], dice),
                                       unsymmetric_matrix(n, conditions[1], dice),
                                       with_rows_shuffled(graded_diagonal(n, conditions[2]), dice),
                                       WideMatrix::random(n, n, dice)};
    const auto a = make_tensor<dsl::Batch<T>>(batch_of(general), device());
    const auto s = make_tensor<dsl::Batch<T>>(
        batch_of({positive_definite_matrix(n, 10, dice), positive_definite_matrix(n, ill, dice)}),
        device());
    const auto b = dsl::Batch<T>::random(4, n, 2, 1, device());
    const auto c = dsl::Batch<T>::random(2, n, 2 + n / 4, 2, device());

    const auto factor = cholesky(s);
    const auto [l, y, x, inverted, logs] =
        eval(factor, cholesky_solve(factor, c), solve(a, b), inverse(a), logdet(a));

    const oracle::Reference a_values = contents(a), s_values = contents(s), found = contents(logs);
    EXPECT_TRUE(is_lower_factor<T>(s_values, contents(l)));
    EXPECT_TRUE(is_solution<T>(s_values, contents(y), contents(c)));
    EXPECT_TRUE(is_solution<T>(a_values, contents(x), contents(b)));
    EXPECT_TRUE(is_inverse<T>(a_values, contents(inverted)));
    Index k = 0;
    for (const long double condition : conditions) {
      const WideMatrix singular_values = graded_diagonal(n, condition);
      long double expected = 0;
      for (Index i = 0; i < n; ++i) expected += std::log(singular_values(i, i));
      const long double tolerance = 4 * static_cast<long double>(n) *
                                    (condition + std::abs(expected)) *
                                    std::numeric_limits<T>::epsilon();
      EXPECT_NEAR(found.at(k++, 0, 0).value, static_cast<double>(expected),
                  static_cast<double>(tolerance));
    }
  }

  /// Emulated and sanitized kernels compile slowly, so they get a sample of the orders.
  static void check_orders(Index first, Index last) {
    constexpr std::array<Index, 8> sample = {1, 2, 3, 5, 8, 13, 21, 32};
    const bool compiles_slowly = options().lowering == dsl::Lowering::jit && is_slow();
    int checked = 0;
    for (Index n = first; n <= last; ++n) {
      if (compiles_slowly && std::ranges::count(sample, n) == 0) continue;
      check_order<double>(n);
      ++checked;
    }
    EXPECT_GT(checked, 0) << "the sample has none of these orders";
  }
};
INSTANTIATE_TEST_SUITE_P(, FactorizationAccuracy, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(FactorizationAccuracy, OrdersUpTo8) { check_orders(1, 8); }
TEST_P(FactorizationAccuracy, OrdersUpTo16) { check_orders(9, 16); }
TEST_P(FactorizationAccuracy, OrdersUpTo24) { check_orders(17, 24); }
TEST_P(FactorizationAccuracy, OrdersUpTo33) { check_orders(25, 33); }

TEST_P(FactorizationAccuracy, LargeOrders) {
  check_order<double>(64);
  check_order<double>(100);
  if (!is_slow()) check_order<double>(500);
}

TEST_P(FactorizationAccuracy, SinglePrecision) {
  check_order<float>(3);
  check_order<float>(33);
  if (!is_emulated()) check_order<float>(100);
}

SPARSEFUSE_SUITE(FactorizationData, cpu_backends());

TEST_P(FactorizationData, DefinitenessAndLogdetAreSciPys) {
  const auto folder = data_folder();
  if (!folder) GTEST_SKIP() << "SPARSEFUSE_TEST_DATA does not name a folder";
  int checked = 0;
  for (const ExpectedFigures& figures : read_expected_figures(*folder)) {
    if (figures.at("spd") == "NA") continue;
    SCOPED_TRACE(figures.at("name"));
    const auto a = eval(dsl::read_sparse<double>(*folder / figures.at("name")).dense());
    if (figures.at("spd") == "no") {
      EXPECT_THROW(eval(cholesky(a)), dsl::FactorizationError);
      continue;
    }
    const auto [l, from_lu] = eval(cholesky(a), logdet(a));
    double from_cholesky = 0;
    for (Index i = 0; i < l.rows(); ++i) from_cholesky += 2 * std::log(l(i, i));
    const double expected = std::stod(figures.at("logdet"));
    EXPECT_NEAR(from_lu.value(), expected, 1e-9 * expected);
    EXPECT_NEAR(from_cholesky, expected, 1e-9 * expected);
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace sparsefuse_test
