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

// Drops a NaN in `b`.
struct Peak {
  static constexpr double identity = -math::unbounded;
  template <class V>
  static V combine(V a, V b) {
    return b > a ? b : a;
  }
};

}  // namespace dsl::detail::prelude
