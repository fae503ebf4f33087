// The oracle's elementwise operations.
#include <algorithm>
#include <cmath>
#include <functional>

#include "oracle/bounds.hpp"
#include "oracle/reference.hpp"

namespace sparsefuse_test::oracle {
namespace {

constexpr double transcendental_ulps = 8;
constexpr double pow_ulps = 64;  // exp(b * log(a)) magnifies the error of the logarithm

/// If a function is monotone on either side of 0, then over the interval that an operand may lie
/// in, it is most extreme at one of these points. The others go through `sloped_map`.
template <class Visit>
void for_each_probe(const Cell& a, const Visit& visit) {
  const double low = a.value - a.error, high = a.value + a.error;
  if (a.error == 0) return visit(a.value);
  visit(low);
  visit(high);
  if (low <= 0 && high >= 0) visit(0.0);
}

bool same_special(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

double noise_over_bound(const Cell& a) { return a.error > 0 ? a.noise / a.error : 0; }

/// `f(a, b)`, bounded by how far `f` moves as its operands do, plus its own error.
template <class F>
Cell probed(const F& f, const Cell& a, const Cell& b, double ulps, Format format) {
  if (is_undetermined(a) || is_undetermined(b)) return undetermined;
  const double centre = f(a.value, b.value);
  double spread = 0;
  for_each_probe(a, [&](double x) {
    for_each_probe(b, [&](double y) {
      const double moved = f(x, y);
      if (same_special(moved, centre)) return;
      const bool is_bounded = std::isfinite(moved) && std::isfinite(centre);
      spread = std::max(spread, is_bounded ? std::abs(moved - centre) : infinity);
    });
  });
  if (spread == infinity) return undetermined;
  if (!std::isfinite(centre)) return exactly(centre);

  const Wide value = f(a.precise(), b.precise()), ulp = format.epsilon * (std::abs(value) + spread);
  // Noise shrinks with the bound only where `f` is close to linear, which a comparison is not.
  const bool is_linear = spread < std::abs(centre) / 8;
  const double noise =
      spread * (is_linear ? std::max(noise_over_bound(a), noise_over_bound(b)) : 1);
  return Estimate{value, spread + ulps * ulp,
                  squared(noise) + squared(std::min(ulps, 2.0) * ulp / 2), a.steep || b.steep}
      .in(format);
}

/// A number or a literal is rounded to the type of the operand that it meets.
Cell converted(const Reference& from, Cell cell, Format format) {
  if (from.epsilon == 0 && is_finite(cell)) {
    const auto rounding = static_cast<double>(std::abs(format.nearest(cell.value) - cell.value));
    cell.error += rounding;
    cell.noise += rounding;
  }
  return cell;
}

Form dense_form(const Reference& a, const Reference& b) {
  return a.form == Form::scalar && b.form == Form::scalar ? Form::scalar : Form::dense;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  return {broadcast(a.batch, b.batch), broadcast(a.rows, b.rows), broadcast(a.cols, b.cols)};
}

/// `combine(x, y, format)` at each position.
template <class Combine>
Reference zip(bool sparse_result, const Reference& a, const Reference& b, const Combine& combine) {
  const Format format{std::max(a.epsilon, b.epsilon)};
  return generate(sparse_result ? Form::sparse : dense_form(a, b),
                  broadcast_shape(a.shape, b.shape), format.epsilon,
                  [&](Index k, Index i, Index j) {
                    return combine(converted(a, a.at(k, i, j), format),
                                   converted(b, b.at(k, i, j), format), format);
                  });
}

/// For f(0) = 0: absent elements stay absent.
template <class F>
Reference stored_map(const Reference& a, double ulps, const F& f) {
  return generate(a.form, a.shape, a.epsilon, [&](Index k, Index i, Index j) {
    const Cell& x = a.at(k, i, j);
    if (!x.stored) return absent;
    return probed([&](auto u, auto) { return f(u); }, x, {}, ulps, {a.epsilon});
  });
}

/// For an `f` that rises and falls, no faster than `steepest(x, error)` near its argument `x`.
/// `scale(x, f(x))` is the number in whose ulps it may be off.
template <class F, class Steepest, class Scale>
Reference sloped_map(const Reference& a, const F& f, const Steepest& steepest, const Scale& scale) {
  return generate(a.form, a.shape, a.epsilon, [&](Index k, Index i, Index j) {
    const Cell& x = a.at(k, i, j);
    if (!x.stored) return absent;
    const double slope = is_finite(x) ? steepest(x.value, x.error) : infinity;
    if (slope == infinity) return undetermined;
    const Wide value = f(x.precise()), spread = slope * x.error;
    const Wide ulp = a.epsilon * (std::abs(scale(x.precise(), value)) + spread);
    return Estimate{value, spread + transcendental_ulps * ulp,
                    squared(slope * x.noise) + squared(ulp), x.steep}
        .in({a.epsilon});
  });
}

// How a function of each `Behaviour` carries an error over.
namespace carried {

template <class F>
Reference monotonic(const F& f, const Reference& a) {
  return stored_map(a, transcendental_ulps, f);
}

template <class F>
Reference arc(const F& f, const Reference& a) {
  Reference result = monotonic(f, a);
  for (std::size_t n = 0; n < a.cells.size(); ++n)
    result.cells[n].steep = result.cells[n].steep || std::abs(a.cells[n].value) >= 1;
  return result;
}

template <class F>
Reference wave(const F& f, const Reference& a) {
  return sloped_map(a, f, [](double, double) { return 1.0; }, [](Wide, Wide y) { return y; });
}

template <class F>
Reference poles(const F& f, const Reference& a) {
  const auto steepest = [](double x, double error) {
    const double least_cosine = std::abs(std::cos(x)) - error;
    return least_cosine > 0 ? 1 / (least_cosine * least_cosine) : infinity;
  };
  return sloped_map(a, f, steepest, [](Wide, Wide y) { return y; });
}

/// None of these has a slope above 1.13.
template <class F>
Reference gated(const F& f, const Reference& a) {
  return sloped_map(a, f, [](double, double) { return 1.13; }, [](Wide x, Wide) { return x; });
}

/// An argument that may be off may fall on either side of a step.
template <class F>
Reference steps(const F& f, const Reference& a) {
  return generate(a.form, a.shape, a.epsilon, [&](Index k, Index i, Index j) {
    const Cell& x = a.at(k, i, j);
    if (!x.stored) return absent;
    Cell result = is_undetermined(x) ? undetermined : exactly(f(x.value));
    if (is_finite(x)) result.error = result.noise = f(x.value + x.error) - f(x.value - x.error);
    result.steep = is_undetermined(result);
    return result;
  });
}

template <class F>
Reference angle(const F& f, const Reference& y, const Reference& x) {
  return zip(false, y, x, [&](const Cell& rise, const Cell& run, Format format) {
    // There the sign of a zero decides between pi and -pi.
    if (std::abs(rise.value) <= rise.error && run.value <= run.error) return undetermined;
    return probed(f, rise, run, transcendental_ulps, format);
  });
}

template <class F, class... Operands>
Reference choice(const F& f, const Operands&... operands) {
  return f(operands...);
}

}  // namespace carried

/// 1 where `holds`, or else 0. No derivative passes through it.
template <class Predicate>
Reference compared(const Reference& a, const Reference& b, const Predicate& holds) {
  return zip(false, a, b, [&](const Cell& x, const Cell& y, Format format) {
    Cell result = probed([&](auto u, auto v) { return holds(u, v) ? 1.0 : 0.0; }, x, y, 0, format);
    result.steep = false;
    return result;
  });
}

/// A pole at 0 makes the sign of a zero matter, and the contract does not fix that sign.
Reference without_zeros(Reference a) {
  for (Cell& cell : a.cells) {
    if (cell.value == 0) cell.error = infinity;
  }
  return a;
}

}  // namespace

Reference operator+(const Reference& a, const Reference& b) {
  return zip(a.is_sparse() && b.is_sparse(), a, b, [](const Cell& x, const Cell& y, Format format) {
    if (!x.stored && !y.stored) return absent;
    if (is_undetermined(x) || is_undetermined(y)) return undetermined;
    if (!is_finite(x) || !is_finite(y)) return exactly(x.value + y.value);
    return (estimate_of(x) + estimate_of(y)).rounded(format).in(format);
  });
}

Reference operator-(const Reference& a) {
  Reference result = a;
  for (Cell& cell : result.cells) {
    cell.value = -cell.value;
    cell.remainder = -cell.remainder;
  }
  return result;
}

Reference operator-(const Reference& a, const Reference& b) { return a + -b; }

Reference hadamard(const Reference& a, const Reference& b) {
  return zip(a.is_sparse() || b.is_sparse(), a, b, [](const Cell& x, const Cell& y, Format format) {
    if (!x.stored || !y.stored) return absent;
    if (!is_finite(x) || !is_finite(y)) return undetermined;
    return unrounded_product(x, y).rounded(format).in(format);
  });
}

Reference operator/(const Reference& a, const Reference& b) {
  return zip(a.is_sparse(), a, without_zeros(b), [](const Cell& x, const Cell& y, Format format) {
    if (!x.stored) return absent;
    // A kernel may multiply by the reciprocal, which rounds twice.
    return probed([](auto u, auto v) { return u / v; }, x, y, 2, format);
  });
}

Reference maximum(const Reference& a, const Reference& b) {
  return zip(false, a, b, [](const Cell& x, const Cell& y, Format format) {
    Cell result =
        probed([](auto u, auto v) { return u > v || std::isnan(u) ? u : v; }, x, y, 0, format);
    if (is_finite(result))
      result.steep = (x.steep && x.value >= y.value) || (y.steep && y.value >= x.value);
    return result;
  });
}

Reference minimum(const Reference& a, const Reference& b) { return -maximum(-a, -b); }

Reference pow(const Reference& a, const Reference& b) {
  return zip(false, a, b, [&](const Cell& x, const Cell& y, Format format) {
    if (x.value == 0 && y.value < 0) return undetermined;
    Cell result = probed([](auto u, auto v) { return std::pow(u, v); }, x, y, pow_ulps, format);
    // The slope along the exponent has the logarithm of the base in it, but a number has no slope.
    result.steep = result.steep || (x.value == 0 && y.value < 1) || (x.value < 0 && b.epsilon != 0);
    return result;
  });
}

Reference operator<(const Reference& a, const Reference& b) { return compared(a, b, std::less{}); }

Reference operator<=(const Reference& a, const Reference& b) {
  return compared(a, b, std::less_equal{});
}

Reference operator>(const Reference& a, const Reference& b) { return b < a; }
Reference operator>=(const Reference& a, const Reference& b) { return b <= a; }
Reference equal(const Reference& a, const Reference& b) { return minimum(a <= b, b <= a); }

Reference where(const Reference& condition, const Reference& a, const Reference& b) {
  const Form form = condition.form == Form::scalar ? dense_form(a, b) : Form::dense;
  const Shape shape = broadcast_shape(condition.shape, broadcast_shape(a.shape, b.shape));
  const double epsilon = std::max({condition.epsilon, a.epsilon, b.epsilon});
  return generate(form, shape, epsilon, [&](Index k, Index i, Index j) {
    const Cell& choice = condition.at(k, i, j);
    if (choice.error > 0 && choice.error >= std::abs(choice.value)) return undetermined;
    const Reference& taken = choice.value != 0 ? a : b;
    return converted(taken, taken.at(k, i, j), {epsilon});
  });
}

#define TESTED_FUNCTION(name, operands, behaviour, keeps_sparse, kinds, slopes, value)            \
  namespace {                                                                                     \
  constexpr auto name##_formula = [](PARAMETERS_##operands(auto)) { return value; };              \
  }                                                                                               \
  Reference name(PARAMETERS_##operands(const Reference&)) {                                       \
    const auto bounded = [](const Reference& first, const auto&... rest) {                        \
      return carried::behaviour(name##_formula, (keeps_sparse) ? first : first.dense(), rest...); \
    };                                                                                            \
    return bounded(ARGUMENTS_##operands);                                                         \
  }
#include "oracle/functions.def"
#undef TESTED_FUNCTION

Reference abs(const Reference& a) {
  return stored_map(a, 0, [](auto x) { return std::abs(x); });
}

Reference square(const Reference& a) {
  return stored_map(a, 1, [](auto x) { return x * x; });
}

Reference sqrt(const Reference& a) {
  Reference result = stored_map(a, 1, [](auto x) { return std::sqrt(x); });
  for (Cell& cell : result.cells) cell.steep = cell.steep || (cell.stored && cell.value == 0);
  return result;
}

Reference tanh(const Reference& a) {
  return stored_map(a, transcendental_ulps, [](auto x) { return std::tanh(x); });
}

Reference relu(const Reference& a) { return a.is_sparse() ? maximum(a, 0).mask(a) : maximum(a, 0); }

Reference leaky_relu(const Reference& a, double slope) {
  return stored_map(a, 2, [slope](auto x) { return x < 0 ? slope * x : x; });
}

Reference exp(const Reference& a) {
  return stored_map(a.dense(), transcendental_ulps, [](auto x) { return std::exp(x); });
}

Reference log(const Reference& a) {
  return stored_map(a.dense(), transcendental_ulps, [](auto x) { return std::log(x); });
}

Reference rsqrt(const Reference& a) {
  return stored_map(without_zeros(a.dense()), 2, [](auto x) { return 1 / std::sqrt(x); });
}

Reference dropout(const Reference& a, double p, const Reference& kept) {
  const Reference scaled = stored_map(a, 3, [p](auto x) { return x / (1 - p); });
  return generate(a.form, a.shape, a.epsilon, [&](Index k, Index i, Index j) {
    const Cell& cell = scaled.at(k, i, j);
    return !cell.stored || kept.at(k, i, j).value != 0 ? cell : exactly(0);
  });
}

double Format16::nearest(Wide x) const {
  if (x == 0 || !std::isfinite(x)) return static_cast<double>(x);
  const Wide unit = std::ldexp(1.0L, std::max(std::ilogb(x), 2 - max_exponent) - digits + 1);
  const Wide rounded = std::nearbyint(x / unit) * unit;
  return std::abs(rounded) < std::ldexp(1.0L, max_exponent) ? static_cast<double>(rounded)
         : x > 0                                            ? infinity
                                                            : -infinity;
}

Reference rounded_to(Format16 format, const Reference& a) {
  return generate(a.form, a.shape, a.epsilon, [&](Index k, Index i, Index j) {
    const Cell& x = a.at(k, i, j);
    if (!x.stored || !is_finite(x)) return x;
    const double low = format.nearest(x.precise() - x.error),
                 high = format.nearest(x.precise() + x.error);
    if (low == high && std::isinf(low)) return exactly(low);
    if (!std::isfinite(high - low)) return undetermined;
    return Cell{.value = format.nearest(x.precise()),
                .error = high - low,
                .noise = high - low,
                .steep = x.steep};
  });
}

Reference rounded_to_float(const Reference& a) {
  constexpr Format single{float_epsilon};
  return generate(a.form, a.shape, a.epsilon, [&](Index k, Index i, Index j) {
    const Cell& x = a.at(k, i, j);
    return x.stored && is_finite(x) ? estimate_of(x).rounded(single).in(single) : x;
  });
}

}  // namespace sparsefuse_test::oracle
