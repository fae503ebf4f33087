// Slopes keep their digits where the function's value has rounded to its limit.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <limits>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct GradientSlopes : BackendTest {
  template <class T>
  static void expect_close(double actual, long double expected) {
    const long double ulps = 16 * std::numeric_limits<T>::epsilon() * std::abs(expected);
    EXPECT_NEAR(actual, static_cast<double>(expected), static_cast<double>(ulps));
  }

  template <class T>
  static void check_tails() {
    const auto x = vector<T>({-40, -30, -17, -9, -0.5, 0, 0.25, 9, 17, 30, 40});
    const auto [of_elu, of_tanh, of_sigmoid] =
        eval(grad(sum(elu(x)), x), grad(sum(tanh(x)), x), grad(sum(sigmoid(x)), x));
    const auto at = contents(x).cells, elus = contents(of_elu).cells,
               tanhs = contents(of_tanh).cells, sigmoids = contents(of_sigmoid).cells;
    for (std::size_t i = 0; i < at.size(); ++i) {
      const long double a = at[i].value;
      SCOPED_TRACE(at[i].value);
      expect_close<T>(elus[i].value, a > 0 ? 1 : std::exp(a));
      expect_close<T>(tanhs[i].value, 1 / (std::cosh(a) * std::cosh(a)));
      expect_close<T>(sigmoids[i].value, 1 / (2 + 2 * std::cosh(a)));
    }
  }

  template <class T>
  static void check_confident_rows() {
    const auto X = matrix<T>({{0, -40}}), first = matrix<T>({{1, 0}});
    const auto [plain, logs] = eval(vjp(softmax(X), first, X), vjp(log_softmax(X), first, X));
    for (const auto& slopes : {contents(plain).cells, contents(logs).cells}) {
      expect_close<T>(slopes[0].value, std::exp(-40.0L));
      expect_close<T>(slopes[1].value, -std::exp(-40.0L));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, GradientSlopes, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(GradientSlopes, AreRightInTheTails) {
  check_tails<float>();
  check_tails<double>();
}

TEST_P(GradientSlopes, AreRightForAConfidentSoftmax) {
  check_confident_rows<float>();
  check_confident_rows<double>();
}

TEST_P(GradientSlopes, HaveSlopesOfTheirOwn) {
  const auto x = vector<double>({-30, -0.5, 1e-9, 30, 800});
  const auto second = [&](const auto& y) { return grad(sum(grad(sum(y), x)), x); };
  const auto [of_elu, of_tanh, of_sigmoid] =
      eval(second(elu(x)), second(tanh(x)), second(sigmoid(x)));
  for (std::size_t i = 0; i < 5; ++i) {
    const long double a = contents(x).cells[i].value;
    SCOPED_TRACE(i);
    expect_close<double>(contents(of_elu).cells[i].value, a > 0 ? 0 : std::exp(a));
    expect_close<double>(contents(of_tanh).cells[i].value,
                         -2 * std::tanh(a) / (std::cosh(a) * std::cosh(a)));
    expect_close<double>(contents(of_sigmoid).cells[i].value,
                         -std::tanh(a / 2) / (2 + 2 * std::cosh(a)));
  }
}

}  // namespace
}  // namespace sparsefuse_test
