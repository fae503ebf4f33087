// bfloat16 and half: they are stored in 16 bits, computed in `float`, and rounded once.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

using dsl::bfloat16;
using dsl::half;

template <class Narrow>
constexpr oracle::Format16 format_of =
    std::is_same_v<Narrow, half> ? oracle::half : oracle::bfloat16;

/// By the definition of the format.
template <class Narrow>
double value_of(unsigned bits) {
  constexpr int fraction_bits = format_of<Narrow>.digits - 1,
                bias = format_of<Narrow>.max_exponent - 1;
  const int exponent = static_cast<int>((bits & 0x7fff) >> fraction_bits);
  const double fraction = std::ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
  double size = std::ldexp(exponent == 0 ? 2 * fraction : 1 + fraction, exponent - bias);
  if (exponent == 2 * bias + 1) size = fraction == 0 ? infinity : not_a_number;
  return bits >> 15 != 0 ? -size : size;
}

bool is_same_number(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// Each number of the format, each tie between two, and the neighbours of each tie.
template <class Narrow, class T>
std::vector<T> numbers_around_ties(unsigned step) {
  std::vector<T> numbers;
  for (unsigned bits = 0; bits < 0x10000; bits += step) {
    const double own = value_of<Narrow>(bits), next = value_of<Narrow>(bits + 1);
    const double gap = std::isinf(next) ? own - value_of<Narrow>(bits - 1) : next - own;
    const auto tie = static_cast<T>(own + gap / 2);
    numbers.insert(numbers.end(), {static_cast<T>(own), tie, std::nextafter(tie, T{0}),
                                   std::nextafter(tie, 2 * tie)});
  }
  return numbers;
}

template <class Narrow>
void expect_exact_conversions_of_numbers() {
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    const auto number = Narrow::from_bits(static_cast<std::uint16_t>(bits));
    ASSERT_TRUE(is_same_number(float{number}, value_of<Narrow>(bits))) << bits;
  }
  for (const double x : numbers_around_ties<Narrow, double>(1))
    ASSERT_TRUE(is_same_number(double{Narrow(x)}, format_of<Narrow>.nearest(x))) << x;
}

TEST(Floats16Numbers, ConvertExactlyAndRoundToNearestEven) {
  expect_exact_conversions_of_numbers<bfloat16>();
  expect_exact_conversions_of_numbers<half>();
  EXPECT_EQ(half(1e300).bits(), 0x7c00);
  EXPECT_EQ(bfloat16(-1e-300).bits(), 0x8000);
  EXPECT_EQ(fmt::format("{}", half(0.1)), "0.0999756");
}

struct Floats16 : BackendTest {
  template <class E>
  static oracle::Reference in_float(const E& tensor) {
    return contents(dsl::eval({.lowering = dsl::Lowering::library}, tensor.template cast<float>()));
  }

  /// The oracle computes in `float`'s precision, from the same numbers, and rounds at the end.
  template <class Formula, class... Tensors>
  static testing::AssertionResult rounds_once(const Formula& formula, const Tensors&... operands) {
    const auto result = eval(formula(operands...));
    using Narrow = typename decltype(result)::value_type;
    const auto of_lvalues = [&](const auto&... values) { return formula(values...); };
    return matches(in_float(result),
                   rounded_to(format_of<Narrow>, of_lvalues(in_float(operands)...)));
  }

  template <class Narrow, class T>
  static void expect_exact_casts() {
    const std::vector<T> numbers = numbers_around_ties<Narrow, T>(is_slow() ? 31 : 1);
    const auto x = dsl::Vector<T>::view(numbers.data(), std::ssize(numbers)).to(device());
    const dsl::Vector<Narrow> stored = eval(x.template cast<Narrow>());
    const dsl::Vector<T> back = eval(stored.template cast<T>()).to(dsl::cpu());
    const dsl::Vector<Narrow> here = stored.to(dsl::cpu());
    for (Index i = 0; i < x.size(); ++i) {
      const double expected = format_of<Narrow>.nearest(numbers[i]);
      ASSERT_TRUE(is_same_number(value_of<Narrow>(here(i).bits()), expected)) << numbers[i];
      ASSERT_TRUE(is_same_number(back(i), expected)) << numbers[i];
    }
  }

  template <class Narrow>
  static void expect_products_at_width(Index k) {
    const auto S = eval(random_sparse({3, 0, 40, 1, 17, 9}, 50, 1).cast<Narrow>());
    const auto Q = dsl::Matrix<Narrow>::random(6, k, 2, device());
    const auto K = dsl::Matrix<Narrow>::random(50, k, 3, device());
    EXPECT_TRUE(rounds_once(
        [](auto& s, auto& q, auto& x) { return softmax((q * x.t()).mask(s)) * x; }, S, Q, K));
    EXPECT_TRUE(rounds_once([](auto& s, auto& q) { return s.t() * q; }, S, Q));
    EXPECT_TRUE(
        rounds_once([](auto& s, auto& q, auto& x) { return hadamard(s, q * x.t()); }, S, Q, K));
  }
};
INSTANTIATE_TEST_SUITE_P(, Floats16, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(Floats16, CastsRoundOnceFromEitherWideType) {
  expect_exact_casts<bfloat16, float>();
  expect_exact_casts<bfloat16, double>();
  expect_exact_casts<half, float>();
  expect_exact_casts<half, double>();
  const auto x = dsl::Vector<half>{257, 65504}.to(device());
  EXPECT_TRUE(matches(in_float(eval(x.cast<bfloat16>())), oracle::vector({256, 65536})));
}

TEST_P(Floats16, IntermediateValuesAreFloat) {
  const auto x = dsl::Vector<half>::full(5000, 300, device());
  EXPECT_EQ(eval(norm(x) / 100).value(), half(3 * std::sqrt(5000.0)));
  EXPECT_EQ(eval(sum(square(x)) / 1e6).value(), half(450));
  // The exact sum is the same node as the rounded result, and must not be read from it.
  const auto [rounded, exact] = eval(x + 0.0625, (x + 0.0625).cast<float>());
  EXPECT_EQ(rounded.to(dsl::cpu())(7), half(300));
  EXPECT_EQ(exact.to(dsl::cpu())(7), 300.0625F);
  EXPECT_EQ(eval(sum((x + 0.0625).cast<half>() - x)).value(), half(0));
}

TEST_P(Floats16, SparseProductsTakeAnyWidth) {
  expect_products_at_width<bfloat16>(64);
  expect_products_at_width<half>(21);
}

TEST_P(Floats16, EveryKindOfStepTakesThem) {
  const auto A = dsl::Matrix<bfloat16>::random(40, 40, 1, device());
  const auto B = dsl::Batch<bfloat16>::random(20, 3, 3, 2, device());
  const auto S = eval(random_sparse({3, 0, 4, 1}, 4, 1).cast<bfloat16>());
  EXPECT_TRUE(rounds_once([](auto& a) { return a.t() * a; }, A));
  EXPECT_TRUE(rounds_once([](auto& a) { return (a + a.t() / 3).t(); }, A));
  EXPECT_TRUE(rounds_once([](auto& a) { return col_sum(a.block(1, 2, 30, 5)); }, A));
  EXPECT_TRUE(rounds_once([](auto& b) { return tanh(b * b.t()); }, B));
  EXPECT_TRUE(rounds_once([](auto& s) { return s * s + s.t(); }, S));
  const auto wide = [](auto& a) { return a.block(0, 0, 3, 3).template cast<float>(); };
  EXPECT_TRUE(computes(inverse(wide(A)), inverse(in_float(wide(A)))));
}

TEST_P(Floats16, GradientsAndUpdatesInPlace) {
  const auto X = dsl::Matrix<half>::random(20, 20, 1, device());
  const auto W = dsl::Matrix<half>::random(20, 20, 2, device());
  const oracle::Reference x = in_float(X), w = in_float(W);
  const dsl::Scalar<half> rate(0.125);
  run({assign(W, W.t() - rate * grad(sum(square(X * W)), W))});
  EXPECT_TRUE(
      matches(in_float(W), rounded_to(oracle::half, w.t() - 0.125 * (x.t() * (2 * (x * w))))));

  const auto master = random_matrix(20, 20, 3);
  EXPECT_TRUE(computes(grad(dot(master.cast<half>(), X).cast<float>(), master), x));
  EXPECT_TRUE(
      matches(in_float(eval(grad(dot(W.row(0), X.row(1)), W).row(0))), x.block(1, 0, 1, 20)));
}

TEST_P(Floats16, ViewsOverlapByTwoBytes) {
  const auto x = dsl::Vector<half>{1, 2, 3, 4, 5}.to(device());
  run({assign(x.segment(1, 4), 2 * x.segment(0, 4))});
  EXPECT_TRUE(matches(in_float(x), oracle::vector({1, 2, 4, 6, 8})));

  const auto words = dsl::Vector<double>::zeros(2, device());
  const auto quarter = [&](Index at) {
    return dsl::Vector<half>::view(reinterpret_cast<half*>(words.data()) + at, 1, 1, device());
  };
  const auto write_both = [&](Index at) {
    run({assign(words.segment(0, 1), words.segment(0, 1) + 1),
         assign(quarter(at), x.segment(0, 1))});
  };
  for (const Index at : {0, 1, 2, 3}) EXPECT_THROW(write_both(at), dsl::Error) << at;
  EXPECT_NO_THROW(write_both(4));
}

TEST_P(Floats16, FactoriesTakePlainNumbers) {
  const auto S = dsl::Sparse<bfloat16>::from_coo(2, 2, {0, 1, 1, 1}, {1, 0, 0, 0},
                                                 std::vector<float>{0.5, 256, 1, 1}, device());
  EXPECT_TRUE(matches(in_float(S), oracle::sparse({{_, 0.5}, {258, _}})));
  EXPECT_EQ(S.to_coo().values, (std::vector{bfloat16(0.5), bfloat16(258)}));
  EXPECT_EQ(row_argmax(S), (std::vector<Index>{1, 0}));
  EXPECT_EQ(prune(S - dsl::Sparse<bfloat16>::from_csr(2, 2, {0, 1, 1}, {1}, {0.5}, device())).nnz(),
            1);
  EXPECT_EQ(to_string(dsl::Matrix<half>{{1, 2.5}}.to(device())), "Matrix<half> 1x2\n    1  2.5");
  EXPECT_THAT(explain(options(), -S).text(), testing::HasSubstr("bfloat16: S1 2x2"));

  const oracle::Reference uniform = in_float(dsl::Vector<bfloat16>::random(4000, 1, device()));
  EXPECT_TRUE(matches(uniform, contents(dsl::Vector<float>::random(4000, 1)).within(0x1p-8)));
  EXPECT_LT(max(uniform).cells[0].value, 1);
}

TEST(Floats16Plans, ReadAndWriteThemInOneKernelWithNoCopy) {
  const auto S = dsl::Sparse<bfloat16>::identity(5000);
  const auto X = dsl::Matrix<bfloat16>::random(5000, 64, 1);
  const auto fused = dsl::explain(relu(softmax((X * X.t()).mask(S)) * X));
  EXPECT_EQ(fused.steps().size(), 1U) << fused;
  const auto mixed = dsl::explain((S.cast<float>() * X.cast<float>()).cast<half>());
  EXPECT_EQ(mixed.steps().size(), 1U) << mixed;
  EXPECT_EQ(fused.peak_bytes() + mixed.peak_bytes(), 0U);
}

}  // namespace
}  // namespace sparsefuse_test
