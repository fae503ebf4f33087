// Matrices that sparse and thin ones define are never formed. Each formula is checked against the
// oracle where that can form it, and for linear work and memory where nothing could.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/bands.hpp"
#include "fixtures/small_stack.hpp"

namespace sparsefuse_test {
namespace {

template <class T>
struct BandsAndFactors {
  BandsAndFactors(Index n, dsl::Device device)
      : A(broken_band<T>(n, n, {-1, 0, 1}, 11).to(device)),
        B(broken_band<T>(n, n, {0, 2}, 7).to(device)),
        F(dsl::Matrix<T>::random(n, 2, 1, device)),
        u(dsl::Vector<T>::random(n, 2, device)),
        v(dsl::Vector<T>::random(n, 3, device)),
        x(dsl::Vector<T>(dsl::Vector<T>::random(n, 4, device) + 2)) {}

  dsl::Sparse<T> A, B;
  dsl::Matrix<T> F;
  dsl::Vector<T> u, v, x;
};

#define IMPLICIT_FORMULA(...)                                        \
  []([[maybe_unused]] const auto& A, [[maybe_unused]] const auto& B, \
     [[maybe_unused]] const auto& F, [[maybe_unused]] const auto& u, \
     [[maybe_unused]] const auto& v, [[maybe_unused]] const auto& x) { return __VA_ARGS__; }

constexpr Index unformable = 300'000;

/// For `n` rows in all, over the operands.
testing::AssertionResult is_linear(const dsl::Report& report, Index n) {
  double flops = 0;
  for (const dsl::Step& step : report.steps()) flops += step.flops;
  const bool linear = flops < 4000 * static_cast<double>(n) &&
                      report.peak_bytes() < 800 * static_cast<std::size_t>(n);
  return linear ? testing::AssertionSuccess() : testing::AssertionFailure() << report;
}

struct ImplicitMatrix : BackendTest {
  template <class T, class Formula>
  static void check_in(const Formula& formula) {
    const auto [A, B, F, u, v, x] = BandsAndFactors<T>(300, device());
    EXPECT_TRUE(agrees(formula, A, B, F, u, v, x));
    const dsl::Report report = explain(options(), formula(A, B, F, u, v, x));
    EXPECT_LT(report.peak_bytes(), A.rows() * A.cols() * sizeof(T)) << report;
  }

  template <class Formula>
  static void check(const Formula& formula) {
    check_in<float>(formula);
    // Generated kernels are slow to compile, and `Cancellation` has them work in `double`.
    if (options().lowering != dsl::Lowering::library) return;
    check_in<double>(formula);
    if (device().is_cuda()) return;
    static const BandsAndFactors<float> large(unformable, dsl::cpu());
    const auto& [A, B, F, u, v, x] = large;
    EXPECT_TRUE(is_linear(explain(formula(A, B, F, u, v, x)), unformable));
  }
};
INSTANTIATE_TEST_SUITE_P(, ImplicitMatrix, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(ImplicitMatrix, AFunctionOfSparseOperandsIsReduced) {
  check(IMPLICIT_FORMULA(col_sum(abs(2 * A) >= 1)));
  check(IMPLICIT_FORMULA(mean(rsqrt(1 + square(A)))));
  check(IMPLICIT_FORMULA(row_max(exp(A - x))));
  check(IMPLICIT_FORMULA(min(A + B.t() + x.t())));
}

TEST_P(ImplicitMatrix, AFunctionOfSparseOperandsIsMultiplied) {
  check(IMPLICIT_FORMULA(minimum(A, B.t()) * x));
  check(IMPLICIT_FORMULA(where(A < B, B, A) * F));
  check(IMPLICIT_FORMULA(F.t() * exp(A)));
  check(IMPLICIT_FORMULA((tanh(A - u.t()) + u * v.t()) * x));
}

TEST_P(ImplicitMatrix, SparsePlusLowRankIsScaled) {
  check(IMPLICIT_FORMULA(hadamard(A - u.t(), x) * F));
  check(IMPLICIT_FORMULA(((A - u.t()) / x).t() * F));
}

TEST_P(ImplicitMatrix, SparsePlusLowRankIsSquared) {
  check(IMPLICIT_FORMULA(norm(A + F * F.t())));
  check(IMPLICIT_FORMULA(row_sum(square(A - u.t()))));
  check(IMPLICIT_FORMULA(sum(square(F * F.t()))));
  check(IMPLICIT_FORMULA(col_sum(square(diag(x) * (F * F.t()) - (2 * u) * v.t() + A))));
  check(IMPLICIT_FORMULA(hadamard(A < B, u * v.t()) / exp(B) * F));
  check(IMPLICIT_FORMULA(dot(exp(B), F * F.t() + x)));
}

TEST_P(ImplicitMatrix, SumsAndProductsNest) {
  check(IMPLICIT_FORMULA(((A - u * v.t()) * (A + v * u.t()) + u * u.t()) * x));
  check(IMPLICIT_FORMULA(norm((A - u * v.t()) * (B + v * u.t()))));
  check(IMPLICIT_FORMULA(row_norm((A - u.t()) * B)));
  check(IMPLICIT_FORMULA(((A - u.t()).t() * (B + x)).mask(A)));
}

TEST_P(ImplicitMatrix, ABatchIsSummed) {
  const auto [A, B, F, u, v, x] = BandsAndFactors<float>(300, device());
  const auto H = dsl::Batch<float>::random(3, 300, 1, 5, device());
  const auto formula = [](const auto& members, const auto& sparse, const auto& weights) {
    const auto total = batch_sum(members * members.t() + sparse);
    return total * weights + row_norm(total);
  };
  EXPECT_TRUE(agrees(formula, H, A, x));
  EXPECT_LT(explain(options(), formula(H, A, x)).peak_bytes(), sizeof(float) * 300 * 300);
}

TEST(ImplicitMatrixAtScale, GradientsAreLinearToo) {
  const auto [A, B, F, u, v, x] = BandsAndFactors<float>(unformable, dsl::cpu());
  EXPECT_TRUE(is_linear(explain(grad(sum(square(pow(A, 3) * x)), x)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(sum(square(pow(A, 3) * x)), A)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(norm(A + F * F.t()), F)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(norm(A + F * F.t()), A)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(dot(x, row_norm(A - u.t())), u)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(sum(square(hadamard(A - u.t(), x) * F)), x)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(mean(exp(A - u.t())), u)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(sum(square(exp(A - u) * F)), u)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(norm((A - u.t()) * (B - u.t())), A)), 4 * unformable));
  const auto H = dsl::Batch<float>::random(3, unformable, 1, 5);
  EXPECT_TRUE(is_linear(explain(grad(sum(square((A - u.t()) * H)), u)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(sum(square(exp(A - u.t()) * H)), u)), 3 * unformable));
  const dsl::Scalar<float> s(2);
  EXPECT_TRUE(is_linear(explain(grad(sum(square(maximum(A, s) * x)), s)), unformable));
  EXPECT_TRUE(is_linear(explain(grad(sum(square(pow(A + 2, s) * x)), s)), unformable));
}

TEST(ImplicitMatrixAtScale, IsPruned) {
  const auto A = eval(2 * broken_band<float>(unformable, unformable, {-1, 0, 1}, 11));
  const dsl::Coo<float> entries = A.to_coo(), found = prune(A < -1).to_coo();
  std::vector<Index> cols;
  for (std::size_t entry = 0; entry < entries.values.size(); ++entry) {
    if (entries.values[entry] < -1) cols.push_back(entries.cols[entry]);
  }
  EXPECT_EQ(found.cols, cols);
  EXPECT_EQ(found.values, std::vector<float>(cols.size(), 1));

  const auto small = dsl::Sparse<float>::from_coo(2, 3, {0}, {1}, {5});
  EXPECT_TRUE(holds(prune(small < 1), oracle::sparse({{1, _, 1}, {1, 1, 1}})));
}

TEST(ImplicitMatrixAtScale, HasAnyNumberOfTermsAndAnyDepth) {
  constexpr Index n = 20'000, terms = 1000;
  const auto A = dsl::Sparse<float>::identity(n);
  const auto ones = dsl::Vector<float>::full(n, 1);
  dsl::Lazy<dsl::Matrix<float>> many = A.dense(), symmetrized = A + ones * ones.t();
  for (Index term = 0; term < terms; ++term) many = many + ones.clone() * ones.t();
  for (int level = 0; level < 60; ++level) symmetrized = (symmetrized + symmetrized.t()) / 2;
  const dsl::Options library{.lowering = dsl::Lowering::library};
  on_a_small_stack([&] {
    EXPECT_TRUE(is_linear(explain(many * ones), n * terms / 100));
    EXPECT_FLOAT_EQ(dsl::eval(library, many * ones)(0), static_cast<float>(n * terms + 1));
    EXPECT_TRUE(is_linear(explain(symmetrized * ones), n));
    EXPECT_FLOAT_EQ(dsl::eval(library, symmetrized * ones)(0), n + 1);
    ASSERT_LT(explain(library, norm(symmetrized)).peak_bytes(), n * n / 10);
    EXPECT_FLOAT_EQ(dsl::eval(library, norm(symmetrized)).value(), std::sqrt(n * (n + 3.0)));
  });
}

}  // namespace
}  // namespace sparsefuse_test
