// Sizes as symbols, so that one schedule serves many calls.
//
// The planner works on the sizes of one call. A large one is a symbol, and whatever the planner
// learns about it is recorded as an equation: a comparison, a sum, or at worst its very value. The
// schedule holds for any other sizes that satisfy those equations.
#pragma once

#include <compare>
#include <concepts>

#include "support/index_arithmetic.hpp"

namespace dsl::detail {

class Symbols;

/// Up to this size, matrices are compiled into batch kernels, so an extent stays a plain number.
inline constexpr Index largest_plain_extent = 32;

constexpr bool is_symbol_sized(Index value) {
  return value > largest_plain_extent || value < -largest_plain_extent;
}

/// The top of the value's size class. For a symbol, that is the next power of two.
Index rounded_to_class(Index value);

enum class Relation : std::uint8_t {
  // The first three wrap around, as the positions of generators may.
  sum,
  difference,
  product,
  saturating_product,
  quotient,
  remainder,
  // The results of the rest are never symbols.
  comparison,
  equality,
  divisibility,
  size_class,
  value,
};

Index evaluate(Relation relation, Index a, Index b);

/// An extent, a stride or an offset: a number, or a symbol with its value in the call being
/// planned.
class Extent {
 public:
  constexpr Extent() = default;
  template <std::integral Integer>
  constexpr Extent(Integer value) : value_(static_cast<Index>(value)) {}

  /// Always right, but it ties the schedule to this value. Prefer arithmetic, or `bound`.
  operator Index() const {
    return is_symbol() ? related(Relation::value, *this, 0).value_ : value_;
  }

  /// For costs and limits: the value of a number, or the top of a symbol's size class.
  double bound() const {
    return static_cast<double>(is_symbol() ? related(Relation::size_class, *this, 0).value_
                                           : value_);
  }

  bool is_symbol() const { return symbols_ != nullptr; }
  std::size_t hash() const { return static_cast<std::size_t>(value_); }

  static Extent related(Relation relation, Extent a, Extent b);

  static bool equal(Extent a, Extent b) {
    // Symbols differ from each other and from every small number, whatever their values.
    const bool settled =
        a.is_symbol() == b.is_symbol() || !is_symbol_sized(a.value_) || !is_symbol_sized(b.value_);
    return settled ? a.value_ == b.value_ : related(Relation::equality, a, b).value_ != 0;
  }

  /// An order for keys. It records nothing of which is larger, so nothing else may depend on it.
  static std::strong_ordering key_order(Extent a, Extent b) {
    return equal(a, b) ? std::strong_ordering::equal : a.value_ <=> b.value_;
  }

  bool is_multiple_of(Index divisor) const {
    return related(Relation::divisibility, *this, divisor).value_ != 0;
  }

  static std::strong_ordering compare(Extent a, Extent b) {
    const bool settled = (!a.is_symbol() && !b.is_symbol()) || !is_symbol_sized(a.value_) ||
                         !is_symbol_sized(b.value_);
    return settled ? a.value_ <=> b.value_ : related(Relation::comparison, a, b).value_ <=> 0;
  }

 private:
  friend class Symbols;
  friend class SymbolValues;
  Extent(Index value, Symbols* symbols) : value_(value), symbols_(symbols) {}

  Index value_ = 0;
  Symbols* symbols_ = nullptr;
};

using Extents = BasicShape<Extent>;
using Strides = BasicLayout<Extent>;

/// An `Extent` and an integer in either order, or two extents.
template <class B, class A>
concept MixesWithExtent =
    (std::same_as<A, Extent> && (std::same_as<B, Extent> || std::integral<B>)) ||
    (std::integral<A> && std::same_as<B, Extent>);

template <class A, MixesWithExtent<A> B>
bool operator==(A a, B b) {
  return Extent::equal(a, b);
}
template <class A, MixesWithExtent<A> B>
std::strong_ordering operator<=>(A a, B b) {
  return Extent::compare(a, b);
}
template <class A, MixesWithExtent<A> B>
Extent operator+(A a, B b) {
  return Extent::related(Relation::sum, a, b);
}
template <class A, MixesWithExtent<A> B>
Extent operator-(A a, B b) {
  return Extent::related(Relation::difference, a, b);
}
template <class A, MixesWithExtent<A> B>
Extent operator*(A a, B b) {
  return Extent::related(Relation::product, a, b);
}
template <class A, MixesWithExtent<A> B>
Extent operator/(A a, B b) {
  return Extent::related(Relation::quotient, a, b);
}
template <class A, MixesWithExtent<A> B>
Extent operator%(A a, B b) {
  return Extent::related(Relation::remainder, a, b);
}
template <class A, MixesWithExtent<A> B>
Extent saturating_product(A a, B b) {
  return Extent::related(Relation::saturating_product, a, b);
}
template <std::same_as<Extent> A>
Extent operator-(A a) {
  return 0 - a;
}

inline Extent& operator+=(Extent& a, Extent b) { return a = a + b; }
inline Extent& operator-=(Extent& a, Extent b) { return a = a - b; }

/// An extent as part of a map's key.
struct KeyExtent {
  std::strong_ordering operator<=>(const KeyExtent& other) const {
    return Extent::key_order(extent, other.extent);
  }
  bool operator==(const KeyExtent&) const = default;

  Extent extent;
};

/// For fmt.
inline Index format_as(Extent extent) { return extent; }

/// The elements of a shape, as `Extent::bound` counts them.
inline double element_bound(const Extents& shape) {
  return shape.batch.bound() * shape.rows.bound() * shape.cols.bound();
}

}  // namespace dsl::detail
