// The terms of a product over a semiring, and of its gradients.
#pragma once

#include <array>

#include "dsl/detail/function.hpp"
#include "graph/reduction.hpp"

namespace dsl::detail {

/// Each term is `combine` of an element of each factor, which may be swapped.
struct SemiringTerms {
  Monoid monoid = Monoid::sum;
  Function combine = Function::multiply;  ///< or `add`, `minimum` or `maximum`

  bool operator==(const SemiringTerms&) const = default;
};

/// Which terms of an ordinary product count, in the gradient of one over a semiring. Each factor
/// and the result has a key, of its own pattern. The keys are the semiring's factors and their
/// product, in some order, and a term counts if it gave that product its extreme.
struct Choice {
  enum class Key : std::uint8_t { own_factor, other_factor, extreme };

  std::size_t place_of(Key key) const { return keys[0] == key ? 0 : keys[1] == key ? 1 : 2; }
  bool operator==(const Choice&) const = default;

  SemiringTerms terms;
  /// If set, `combine` picks one of its operands. A term then counts only if that is the own
  /// factor's, and counts half if they tie.
  bool picks = false;
  std::array<Key, 3> keys = {Key::own_factor, Key::other_factor, Key::extreme};
};

}  // namespace dsl::detail
