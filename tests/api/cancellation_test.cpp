// Rewrites keep the digits and the range of what was written.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <limits>
#include <numeric>
#include <type_traits>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct Cancellation : BackendTest {
  /// Integers whose neighbours are about the closest that the type can tell apart.
  template <class T>
  static constexpr double offset = std::is_same_v<T, float> ? 3e6 : 3e15;

  /// Large enough that nothing quadratic can run, and a multiple of 3.
  static Index large() { return is_slow() ? 3000 : 300'000; }

  template <class T, class Element>
  static dsl::Vector<T> tabulated(Index n, const Element& element) {
    const auto values = dsl::Vector<T>::zeros(n);
    for (Index i = 0; i < n; ++i) values(i) = static_cast<T>(element(i));
    return values.to(device());
  }

  template <class T>
  static dsl::Vector<T> time_stamps(Index n) {
    return tabulated<T>(n, [](Index i) { return offset<T> + static_cast<double>(i % 3); });
  }

  template <class T>
  static dsl::Vector<T> filled(Index n, double value) {
    return dsl::Vector<T>::full(n, static_cast<T>(value), device());
  }

  /// Whether the first element is within 64 ulp of `expected`.
  template <class E>
  static testing::AssertionResult starts_with(const E& expression, double expected) {
    using T = typename E::value_type;
    const double actual = *eval(expression).to(dsl::cpu()).data();
    if (std::abs(actual - expected) <= 64 * std::numeric_limits<T>::epsilon() * std::abs(expected))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << actual << " is off by " << actual - expected << '\n'
                                       << explain(options(), expression);
  }

  /// The same, and in a plan that `rule` has made.
  template <class E>
  static testing::AssertionResult rewritten_starts_with(const char* rule, const E& expression,
                                                        double expected) {
    const dsl::Report report = explain(options(), expression);
    if (std::ranges::count(report.rewrites(), rule) == 0)
      return testing::AssertionFailure() << rule << " did not fire\n" << report;
    return starts_with(expression, expected);
  }

  template <class T>
  static void check_differences(Index n) {
    const auto p = time_stamps<T>(n);
    const auto count = static_cast<double>(n);
    EXPECT_TRUE(rewritten_starts_with("distribute-product", (p - p.t()) * filled<T>(n, 0.1),
                                      -count * static_cast<T>(0.1)));
    EXPECT_TRUE(rewritten_starts_with("push-sum-through-product", mean(p - p.t() + 1), 1));
    EXPECT_TRUE(starts_with(grad(sum(square(p - p.t())), p), -4 * count));
    // Of nine pairs, four differ by 1 and two by 2.
    EXPECT_TRUE(
        rewritten_starts_with("expand-square", sum(square(p - p.t())), count * count * 12 / 9));
  }

  /// Only column 0 is stored, and it lies 1 below and 1 above the offset in turn.
  template <class T>
  static void check_centring(Index rows, double centre) {
    std::vector<Index> is, js(rows);
    std::vector<T> values;
    for (Index i = 0; i < rows; ++i) {
      is.push_back(i);
      values.push_back(static_cast<T>(centre + (i % 2 == 0 ? -1 : 1)));
    }
    const auto C = dsl::Sparse<T>::from_coo(rows, 50, is, js, values, device());
    const auto m = tabulated<T>(50, [&](Index j) { return j == 0 ? centre : 0; }).t();
    const auto count = static_cast<double>(rows);
    EXPECT_TRUE(starts_with((C - m).t() * (C - m), count));
    EXPECT_TRUE(starts_with(norm(C - m), std::sqrt(count)));
    EXPECT_TRUE(starts_with(row_sum(square(C - m)), 1));
  }

  template <class T>
  static void check_residual(Index n) {
    const auto a = filled<T>(n, offset<T> * 2 / 3), b = filled<T>(n, offset<T> * 2 / 3 + 1),
               c = filled<T>(n, 3);
    const auto residual = b * c.t() - a * c.t();
    const auto count = static_cast<double>(n);
    EXPECT_TRUE(rewritten_starts_with("distribute-product", residual * filled<T>(n, 0.1),
                                      3 * count * static_cast<T>(0.1)));
    EXPECT_TRUE(rewritten_starts_with("expand-square", norm(residual), 3 * count));
  }

  template <class T>
  static void check_scalars(double huge, double scale) {
    const Index n = 1000;
    const auto D = eval(diag(filled<T>(n, huge))), E = eval(diag(filled<T>(n, 1 / huge)));
    const auto tiny = dsl::Matrix<T>::full(n, 16, static_cast<T>(1 / scale), device()),
               vast = dsl::Matrix<T>::full(n, 16, static_cast<T>(scale), device());
    const dsl::Scalar<T> factor(static_cast<T>(scale));
    EXPECT_TRUE(starts_with(D * (scale * tiny), huge));
    EXPECT_TRUE(starts_with(E * (vast / factor), 1 / huge));
    EXPECT_TRUE(starts_with((tiny.t() * factor) * D, huge));
    EXPECT_TRUE(starts_with((vast * (vast.t() / factor)).mask(D).values(), 16 * scale));
    EXPECT_TRUE(rewritten_starts_with("distribute-product", ((D + 1) / scale) * vast.col(0), huge));
  }
};
INSTANTIATE_TEST_SUITE_P(, Cancellation, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(Cancellation, DifferencesOfTimeStamps) {
  for (const Index n : {Index{900}, large()}) {
    check_differences<float>(n);
    check_differences<double>(n);
  }
}

TEST_P(Cancellation, CentringASparseTable) {
  check_centring<float>(3000, 40'000);
  check_centring<float>(large(), offset<float>);
  check_centring<double>(large(), offset<double>);
}

TEST_P(Cancellation, CloseLowRankTerms) {
  check_residual<float>(700);
  check_residual<double>(700);
}

TEST_P(Cancellation, AScalarStaysWithItsOperand) {
  check_scalars<float>(1e20, 1e30);
  check_scalars<double>(1e200, 1e300);
}

TEST_P(Cancellation, AFillIsNeverAddedToTheEntries) {
  const Index n = 600;
  const auto A = eval(diag(filled<float>(n, -80)));
  const auto first = tabulated<float>(n, [](Index i) { return i == 0 ? 1 : 0; });
  EXPECT_TRUE(rewritten_starts_with("split-fill", exp(A) * first, std::exp(-80.0)));
}

TEST_P(Cancellation, AnInfiniteFillLeavesFullRowsAlone) {
  const Index n = 600;
  const auto ones = filled<float>(n, 1);
  const auto first = tabulated<float>(n, [](Index i) { return i == 0 ? 1 : 0; });
  const auto row = prune(2 * first * ones.t());
  EXPECT_TRUE(rewritten_starts_with("split-fill", log(row) * ones, n * std::log(2.0)));
  EXPECT_EQ(eval(row_sum(log(row))).to(dsl::cpu())(1), -infinity);
  EXPECT_TRUE(rewritten_starts_with("expand-square", row_sum(hadamard(log(row), ones * ones.t())),
                                    n * std::log(2.0)));
  // The fill is infinite in column 0 alone, which every row stores.
  EXPECT_TRUE(rewritten_starts_with("split-fill", row_sum(rsqrt(2 * row.t() + (1 - first).t())),
                                    static_cast<double>(n) - 0.5));
}

TEST_P(Cancellation, AsWrittenKeepsAChainInItsOrder) {
  const Index n = 400;
  const auto A = dsl::Matrix<float>::full(n, n, 1e-30F, device()),
             B = dsl::Matrix<float>::full(n, n, 1e30F, device());
  const auto x = filled<float>(n, 1e30);
  EXPECT_TRUE(starts_with(as_written(A * B * x), 1.6e35));
  EXPECT_TRUE(starts_with(as_written(A * B) * x, 1.6e35));
  const auto tiny = filled<float>(n, 1e-30);
  EXPECT_TRUE(starts_with(grad(dot(as_written(B * A * tiny), x), tiny), 1.6e35));
}

TEST_P(Cancellation, RowsOfAnImplicitMatrixStayUnreadToo) {
  const Index n = 900;
  const auto ones = filled<float>(n, 1);
  const auto A = dsl::Sparse<float>::identity(n, device());
  const auto but_5 = [&](double value) {
    return tabulated<float>(n, [&](Index i) { return i == 5 ? value : 1; });
  };
  const auto E = prune(diag(but_5(0)));
  const auto u = but_5(not_a_number);
  const auto count = static_cast<double>(n);
  EXPECT_TRUE(starts_with(ones.t() * (E * (A + u)), count));
  EXPECT_TRUE(starts_with(((A + u.t()) * E) * ones, count));
  EXPECT_TRUE(starts_with(ones.t() * (E * square(A + u)), count + 2));
  EXPECT_TRUE(starts_with(ones.t() * (E * square(A + u * ones.t())), count + 2));
  EXPECT_TRUE(starts_with(ones.t() * (E * ((A + ones.t()) / but_5(0))), count));
  const auto thin = eval(E.block(0, 0, n, 8));
  EXPECT_EQ(eval((A + u) * thin).to(dsl::cpu())(5, 5), 0);
  EXPECT_TRUE(starts_with(log(2 * A) * thin, std::log(2.0)));
}

TEST_P(Cancellation, AWideSpreadOfScalesLosesNothing) {
  const Index n = 900;
  const auto x = tabulated<double>(n, [](Index i) { return i == 0 ? 1e200 : 1e-200; });
  const auto A = dsl::Sparse<double>::identity(n, device());
  EXPECT_TRUE(rewritten_starts_with("distribute-product", hadamard(A + 1, (1 / x).t()) * x, n + 1));
}

TEST_P(Cancellation, RowsThatASparseFactorNeverReadsStayUnread) {
  for (const Index n : {2, 200}) {
    for (const float unread : {std::nanf(""), std::numeric_limits<float>::infinity()}) {
      const std::vector<Index> zeros(n);
      std::vector<Index> rows(n);
      std::iota(rows.begin(), rows.end(), 0);
      const auto S =
          dsl::Sparse<float>::from_coo(n, n, rows, zeros, std::vector<float>(n, 1), device());
      const auto X = dsl::Matrix<float>::full(n, 40, unread, device());
      X.row(0).copy_from(dsl::Matrix<float>::full(1, 40, 2, device()));
      const auto ones = filled<float>(n, 1);
      const auto count = static_cast<double>(n);
      EXPECT_TRUE(starts_with(col_sum(S * X), 2 * count));
      EXPECT_TRUE(starts_with(sum(S * X), 80 * count));
      EXPECT_TRUE(starts_with(ones.t() * (S * X), 2 * count));
      EXPECT_TRUE(starts_with(ones.t() * (S * (S * X)), 2 * count));
      EXPECT_TRUE(starts_with((X.t() * S.t()) * ones, 2 * count));
      EXPECT_TRUE(starts_with(row_sum(X.t() * S.t()), 2 * count));
      // Row 0 of S.t() is the only one that it stores, so a left factor's other columns are unread.
      EXPECT_TRUE(starts_with(sum((eval(diag(X.col(0))) * eval(S.t())) * ones), 2 * count));
    }
  }
}

}  // namespace
}  // namespace sparsefuse_test
