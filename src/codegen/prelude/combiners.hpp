// How reductions combine two values, on every target.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

struct Sum {
  static constexpr double identity = 0;
  template <class V>
  static V combine(V a, V b) {
    return a + b;
  }
};

struct Max {
  static constexpr double identity = -math::unbounded;
  template <class V>
  static V combine(V a, V b) {
    return math::maximum(a, b);
  }
};

struct Min {
  static constexpr double identity = math::unbounded;
  template <class V>
  static V combine(V a, V b) {
    return math::minimum(a, b);
  }
};

// For the terms of a semiring.
struct Times {
  template <class V>
  static V combine(V a, V b) {
    return a * b;
  }
};

// The share of `term` that counts in a semiring's gradient. See `Choice` in graph/semiring.hpp.
template <class Combine, class T>
inline T chosen_term(T term, T own, T other, T extreme, bool of_extreme, bool picks) {
  const T combined = Combine::combine(own, other);
  if ((of_extreme && combined != extreme) || (picks && combined != own)) return 0;
  return picks && own == other ? term / 2 : term;
}

// Drops a NaN in `b`.
struct Peak {
  static constexpr double identity = -math::unbounded;
  template <class V>
  static V combine(V a, V b) {
    return b > a ? b : a;
  }
};

}  // namespace dsl::detail::prelude
