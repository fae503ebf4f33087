// A dense product keeps its digits however many terms it has.
#include <cmath>
#include <limits>
#include <numeric>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_SUITE(LongProduct, backends());

/// Equal terms are the worst case: their rounding errors all lean one way. A `sum` of them is
/// within this many roundings too.
template <class T>
void expect_sums_of_equal_terms(const dsl::Matrix<T>& result, Index terms) {
  const long double expected = static_cast<long double>(T(0.1)) * T(0.1) * terms;
  const dsl::Matrix<T> here = result.to(dsl::cpu());
  const double roundings = std::is_same_v<T, float> ? 32 : 256;
  for (Index at = 0; at < here.rows() * here.cols(); ++at) {
    ASSERT_LE(std::abs(here.data()[at] / expected - 1),
              roundings * std::numeric_limits<T>::epsilon())
        << here.rows() << " x " << here.cols() << ", in " << sizeof(T) << " bytes";
  }
}

template <class T>
void expect_long_products_to_keep_digits(const Backend& backend, Index terms) {
  const auto X = dsl::Matrix<T>::full(terms, 2, T(0.1), backend.device);
  const auto y = dsl::Matrix<T>::view(X.data(), terms, 1, 1, 1, backend.device);
  const auto wide = dsl::Matrix<T>::view(X.data(), 2, terms, terms, 1, backend.device);
  const auto expect_close = [&](const auto& product) {
    expect_sums_of_equal_terms<T>(dsl::eval(backend.options, product), terms);
  };
  expect_close(X.t() * X);
  expect_close(wide * wide.t());
  expect_close(X.t() * y);
  expect_close(y.t() * X);
  expect_close(wide * y);
  expect_close(y.t() * y);
}

TEST_P(LongProduct, IsAsCloseAsASum) {
  expect_long_products_to_keep_digits<float>(GetParam(), is_emulated() ? 1'000'003 : 50'000'000);
  expect_long_products_to_keep_digits<double>(GetParam(), is_emulated() ? 1'000'003 : 5'000'001);
}

TEST_P(LongProduct, InAGradient) {
  constexpr Index rows = 1'000'000;
  const auto X = dsl::Matrix<float>::full(rows, 3, 0.1F, device());
  const auto W = dsl::Matrix<float>::zeros(3, 3, device());
  expect_sums_of_equal_terms<float>(eval(vjp(X * W, X, W)), rows);
}

/// Small whole numbers, so that any order of summing gives the same.
dsl::Batch<float> whole_numbers(Index count, Index rows, Index cols, std::uint64_t seed) {
  const auto all = dsl::Batch<float>::random(count, rows, cols, seed);
  for (Index at = 0; at < count * rows * cols; ++at)
    all.data()[at] = std::round(3 * all.data()[at]);
  return all;
}

TEST_P(LongProduct, TakesEachTermOnce) {
  struct Sizes {
    Index count, rows, terms, cols;
  };
  for (const auto [count, rows, terms, cols] :
       {Sizes{1, 3, 4097, 5}, Sizes{2, 1, 9000, 7}, Sizes{3, 6, 8193, 1}, Sizes{40, 2, 4200, 3},
        Sizes{1, 66, 16'385, 65}, Sizes{1, 1030, 4100, 1}}) {
    const dsl::Batch<float> a = whole_numbers(count, rows, terms, 1);
    const dsl::Batch<float> b = whole_numbers(count, cols, terms, 2);
    const dsl::Batch<float> A = a.to(device()), B = b.to(device());
    const dsl::Batch<float> by_rows = eval(B.t());
    const auto result = dsl::Batch<float>::full(count, rows, cols, NAN, device());
    const auto flipped = dsl::Batch<float>::full(count, cols, rows, NAN, device());
    const dsl::Plan plan =
        compile(options(), assign(result, A * by_rows), assign(flipped, B * A.t()));
    plan.run();
    plan.run();
    const dsl::Batch<float> c = result.to(dsl::cpu()), d = flipped.to(dsl::cpu());
    for (Index at = 0; at < count * rows * cols; ++at) {
      const Index k = at / cols / rows, i = at / cols % rows, j = at % cols;
      const float expected = std::inner_product(&a(k, i, 0), &a(k, i, 0) + terms, &b(k, j, 0), 0.F);
      ASSERT_EQ(c(k, i, j), expected) << rows << " x " << terms << " x " << cols;
      ASSERT_EQ(d(k, j, i), expected) << cols << " x " << terms << " x " << rows;
    }
  }
}

}  // namespace
}  // namespace sparsefuse_test
