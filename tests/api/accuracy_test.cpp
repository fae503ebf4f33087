// The accuracy of elementwise functions and of long sums.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

/// Every exponent and sign, the ranges where the functions bend or overflow, and special values.
template <class T>
std::vector<T> arguments_over_the_whole_range() {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<std::is_same_v<T, float>, std::uint32_t, std::uint64_t>;
  constexpr int steps = 20'011;
  std::vector<T> arguments;
  for (const T special :
       {T{0}, T{1}, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity(),
        Limits::quiet_NaN(), 1 - Limits::epsilon(), 1 + Limits::epsilon(), std::log(Limits::max()),
        std::log(Limits::min()), 1 / Limits::epsilon()}) {
    for (const T x : {special, std::nextafter(special, T{0})})
      arguments.insert(arguments.end(), {x, -x});
  }
  // Where a sine or a cosine is nearly 0.
  for (int n = 1; n < 90'000; n += n < 1000 ? 1 : 37)
    arguments.push_back(static_cast<T>(n * std::numbers::pi_v<long double> / 2));
  Dice dice(1);
  for (Bits step = 0; step < steps; ++step) {
    arguments.push_back(std::bit_cast<T>(std::numeric_limits<Bits>::max() / steps * step));
    for (const double reach : {2.1, 25.0, 1.2 * std::log(Limits::max())})
      arguments.push_back(static_cast<T>(reach * dice.real()));
    arguments.push_back(static_cast<T>(1 + 0.01 * dice.real()));
  }
  return arguments;
}

using oracle::Behaviour;
using oracle::maximum;
using oracle::minimum;

enum class Ulp : std::uint8_t { of_the_result, of_the_argument };

/// In those of `exact`, or of `scale` if that is larger and finite.
template <class T>
long double error_in_ulps(T actual, long double exact, T scale) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) && std::isnan(actual) ? 0 : infinity;
  if (std::abs(exact) < Limits::min() && actual == 0) return 0;  // denormals may flush
  if (std::isinf(exact)) return actual == exact ? 0 : infinity;
  // An overflow counts as the number after the largest.
  const long double beyond = std::ldexp(1.0L, Limits::max_exponent);
  const long double wanted = std::clamp(exact, -beyond, beyond);
  const int exponent = std::max(
      {std::ilogb(wanted), std::ilogb(std::isinf(scale) ? 0 : scale), Limits::min_exponent - 1});
  return std::abs(std::clamp<long double>(actual, -beyond, beyond) - wanted) /
         std::ldexp(1.0L, exponent - Limits::digits + 1);
}

struct Accuracy : BackendTest {
  template <class T, class Function, class Exact>
  static void expect_within_in(int ulps, const Function& function, const Exact& exact, Ulp ulp) {
    const std::vector<T> arguments = arguments_over_the_whole_range<T>();
    const auto x = dsl::Vector<T>::view(arguments.data(), std::ssize(arguments));
    const dsl::Vector<T> y = eval(function(x.to(device()))).to(dsl::cpu());
    Index worst = 0;
    long double worst_error = 0;
    for (Index i = 0; i < x.size(); ++i) {
      const long double error = error_in_ulps(y(i), exact(static_cast<long double>(x(i))),
                                              ulp == Ulp::of_the_argument ? x(i) : 0);
      if (error <= worst_error) continue;
      worst = i;
      worst_error = error;
    }
    EXPECT_LE(worst_error, ulps) << "f(" << x(worst) << ") gave " << y(worst) << " in "
                                 << 8 * sizeof(T) << " bits";
  }

  template <class Function, class Exact>
  static void expect_within(int ulps, const Function& function, const Exact& exact,
                            Ulp ulp = Ulp::of_the_result) {
    expect_within_in<float>(ulps, function, exact, ulp);
    expect_within_in<double>(ulps, function, exact, ulp);
  }

  /// For a row of functions.def. Each operand in turn takes the whole range.
  template <int Operands, class Function, class Exact>
  static void expect_accurate(Behaviour behaviour, const Function& function, const Exact& exact) {
    const bool is_exact = behaviour == Behaviour::steps || behaviour == Behaviour::choice;
    const auto expect_for = [&](const auto& call) {
      expect_within(
          is_exact ? 0 : 8, [&](const auto& x) { return call(function, x); },
          [&](long double x) { return call(exact, x); },
          behaviour == Behaviour::gated ? Ulp::of_the_argument : Ulp::of_the_result);
    };
    if constexpr (Operands == 1) {
      expect_for([](const auto& f, const auto& x) { return f(x); });
    } else if constexpr (Operands == 2) {
      expect_for([](const auto& f, const auto& x) { return f(x, -1.5); });
      expect_for([](const auto& f, const auto& x) { return f(-0.75, x); });
      expect_for([](const auto& f, const auto& x) { return f(x, -x); });
    } else {
      expect_for([](const auto& f, const auto& x) { return f(x, -1.5, 0.75); });
      expect_for([](const auto& f, const auto& x) { return f(0.5, x, 0.75); });
      expect_for([](const auto& f, const auto& x) { return f(0.5, -1.5, x); });
    }
  }

  struct Slope {
    double slope, x, y = 0, z = 0;
  };

  template <int Operands, class Function>
  static void expect_slopes(const Function& function, std::initializer_list<Slope> points) {
    for (const Slope& at : points) {
      const std::array operands = {vector({at.x}), vector({at.y}), vector({at.z})};
      const auto total = [&]<int... N>(std::integer_sequence<int, N...>) {
        return sum(function(operands[N]...));
      }(std::make_integer_sequence<int, Operands>());
      EXPECT_TRUE(computes(grad(total, operands[0]), oracle::vector({at.slope}))) << "at " << at.x;
    }
  }

  /// Adding 0.1 two million times in one `float` is off by about 2%, and 200,000 times by 0.2%.
  static Index long_sum_terms() { return is_slow() ? 200'000 : 2'000'000; }
  static constexpr float long_sum_term = 0.1F;

  static oracle::Reference long_sums(const oracle::Shape& shape) {
    const double total = static_cast<double>(long_sum_terms()) * long_sum_term;
    return oracle::full(shape, total).within(2e-4 * total);
  }
};
INSTANTIATE_TEST_SUITE_P(, Accuracy, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

#define LISTED(...) {__VA_ARGS__}
#define TESTED_FUNCTION(name, operands, behaviour, keeps_sparse, kinds, slopes, value)   \
  TEST_P(Accuracy, name) {                                                               \
    const auto function = [](const auto&... of) { return name(of...); };                 \
    expect_accurate<operands>(Behaviour::behaviour, function,                            \
                              [](PARAMETERS_##operands(long double)) { return value; }); \
    expect_slopes<operands>(function, LISTED slopes);                                    \
  }
#include "oracle/functions.def"
#undef TESTED_FUNCTION
#undef LISTED

TEST_P(Accuracy, Exp) {
  expect_within(8, [](const auto& x) { return exp(x); }, [](long double x) { return std::exp(x); });
}

TEST_P(Accuracy, Log) {
  expect_within(8, [](const auto& x) { return log(x); }, [](long double x) { return std::log(x); });
}

TEST_P(Accuracy, Tanh) {
  expect_within(
      8, [](const auto& x) { return tanh(x); }, [](long double x) { return std::tanh(x); });
}

TEST_P(Accuracy, LongSumsOfAVector) {
  const auto v = dsl::Vector<float>::full(long_sum_terms(), long_sum_term, device());
  EXPECT_TRUE(computes(sum(v), long_sums({})));
  EXPECT_TRUE(computes(dot(v, v) / long_sum_term, long_sums({})));
  EXPECT_TRUE(computes(square(norm(v)) / long_sum_term, long_sums({})));
}

TEST_P(Accuracy, LongSumsAlongEitherSideOfAMatrix) {
  const auto wide = dsl::Matrix<float>::full(2, long_sum_terms(), long_sum_term, device());
  const auto tall = dsl::Matrix<float>::view(wide.data(), long_sum_terms(), 2, 2, 1, device());
  EXPECT_TRUE(computes(row_sum(wide), long_sums({1, 2, 1})));
  EXPECT_TRUE(computes(col_sum(tall), long_sums({1, 1, 2})));
}

TEST_P(Accuracy, LongSumsAlongASparseRow) {
  const auto S = dsl::Sparse<float>::from_dense(
      dsl::Matrix<float>::full(1, long_sum_terms(), long_sum_term), device());
  EXPECT_TRUE(computes(row_sum(S), long_sums({})));
  EXPECT_TRUE(computes(S * dsl::Matrix<float>::full(long_sum_terms(), 2, 1, device()),
                       long_sums({1, 1, 2})));
}

}  // namespace
}  // namespace sparsefuse_test
