// Norms are right wherever they are representable, and so are their slopes.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <limits>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct Norm : BackendTest {
  template <class T>
  static oracle::Reference nearly(oracle::Reference values, double scale) {
    return values.within(64 * std::numeric_limits<T>::epsilon() * scale);
  }

  template <class T>
  static void check_at_scale(double scale) {
    SCOPED_TRACE(scale);
    const auto x = vector<T>({5 * scale, 12 * scale});
    const auto S = sparse<T>({{5 * scale, _}, {_, 12 * scale}});
    const auto length = nearly<T>(oracle::full({}, 13 * scale), 13 * scale);
    EXPECT_TRUE(computes(norm(x), length));
    EXPECT_TRUE(computes(norm(S), length));
    EXPECT_TRUE(computes(norm(x / 2 + x / 2) / 13 * 13, length));
    EXPECT_TRUE(computes(grad(norm(x), x), nearly<T>(oracle::vector({5.0 / 13, 12.0 / 13}), 1)));
  }

  /// The matrix is never formed: it is `scale` times 3 on the diagonal and 1 elsewhere.
  template <class T>
  static void check_implicit(double scale) {
    SCOPED_TRACE(scale);
    constexpr Index n = 2000;
    const auto u = dsl::Vector<T>::full(n, static_cast<T>(scale), device()),
               ones = dsl::Vector<T>::full(n, 1, device());
    const auto D = eval(diag(2 * u));
    const double row = std::sqrt(n + 8.0) * scale, all = std::sqrt(n) * row;
    for (const dsl::Lazy<dsl::Matrix<T>>& M :
         {dsl::Lazy<dsl::Matrix<T>>(D + ones * u.t()), dsl::Lazy<dsl::Matrix<T>>(D + u.t())}) {
      EXPECT_LT(explain(options(), norm(M), row_norm(M)).peak_bytes(), n * n / 2);
      EXPECT_TRUE(computes(norm(M), nearly<T>(oracle::full({}, all), all)));
      EXPECT_TRUE(computes(row_norm(M), nearly<T>(oracle::full({1, n, 1}, row), row)));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Norm, testing::ValuesIn(backends()), testing::PrintToStringParamName());

TEST_P(Norm, SquaresMayLeaveTheRange) {
  for (const double scale : {1e-37, 1e-30, 1e-20, 1e-10, 1.0, 1e18, 1e30, 2e37})
    check_at_scale<float>(scale);
  for (const double scale : {1e-307, 1e-160, 1e-136, 1.0, 1e153, 1e200, 1e307})
    check_at_scale<double>(scale);
}

TEST_P(Norm, OfAnImplicitMatrixToo) {
  for (const double scale : {1e-30, 1e30}) check_implicit<float>(scale);
  for (const double scale : {1e-250, 1e250}) check_implicit<double>(scale);
}

TEST_P(Norm, KeepsInfinityAndNaN) {
  EXPECT_TRUE(computes(row_norm(matrix({{1, -infinity}, {not_a_number, 1}, {3e38, 3e38}})),
                       oracle::vector({infinity, not_a_number, infinity})));
}

TEST_P(Norm, EachRowHasItsOwnScale) {
  const auto Z = matrix({{3e30, 4e30}, {0, 0}, {3e-30, 4e-30}});
  const auto lengths = eval(row_norm(Z)).to(dsl::cpu());
  EXPECT_FLOAT_EQ(lengths(0), 5e30F);
  EXPECT_EQ(lengths(1), 0);
  EXPECT_FLOAT_EQ(lengths(2), 5e-30F);
  EXPECT_TRUE(computes(grad(sum(row_norm(Z)), Z),
                       nearly<float>(oracle::matrix({{0.6, 0.8}, {0, 0}, {0.6, 0.8}}), 1)));
  const auto S = sparse({{3, 4}, {_, _}, {0, _}});
  EXPECT_TRUE(computes(row_norm(S), oracle::vector({5, 0, 0})));
  EXPECT_TRUE(computes(grad(sum(row_norm(S)), S),
                       nearly<float>(oracle::sparse({{0.6, 0.8}, {_, _}, {0, _}}), 1)));
}

namespace with_their_own {
template <class A>
int row_norm(const A&) {
  return 7;
}
}  // namespace with_their_own

TEST(NewNames, YieldToAUsersTemplate) {
  using with_their_own::row_norm;
  EXPECT_EQ(row_norm(dsl::Matrix<float>{{1}}), 7);
}

}  // namespace
}  // namespace sparsefuse_test
