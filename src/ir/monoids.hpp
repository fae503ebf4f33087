// The one place where a `Monoid` becomes a C++ type.
#pragma once

#include "codegen/prelude/combiners.hpp"
#include "graph/reduction.hpp"

namespace dsl::detail {

/// Calls `body` with the monoid's combiner.
template <class Body>
decltype(auto) with_combiner(Monoid monoid, Body body) {
  switch (monoid) {
    case Monoid::sum: return body(prelude::Sum{});
    case Monoid::max: return body(prelude::Max{});
    case Monoid::min: return body(prelude::Min{});
    case Monoid::peak: return body(prelude::Peak{});
  }
  __builtin_unreachable();
}

/// The name of that type, for generated source.
inline const char* combiner_of(Monoid monoid) {
  switch (monoid) {
    case Monoid::sum: return "Sum";
    case Monoid::max: return "Max";
    case Monoid::min: return "Min";
    case Monoid::peak: return "Peak";
  }
  __builtin_unreachable();
}

}  // namespace dsl::detail
