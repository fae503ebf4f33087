// The one place where a `Monoid` becomes a C++ type.
#pragma once

#include "codegen/prelude/combiners.hpp"
#include "dsl/detail/function.hpp"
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

/// Calls `body` with the combiner that makes a semiring's terms.
template <class Body>
decltype(auto) with_combiner(Function combine, Body body) {
  if (combine == Function::multiply) return body(prelude::Times{});
  if (combine == Function::add) return body(prelude::Sum{});
  return combine == Function::maximum ? body(prelude::Max{}) : body(prelude::Min{});
}

inline const char* combiner_of(Function combine) {
  if (combine == Function::multiply) return "Times";
  if (combine == Function::add) return "Sum";
  return combine == Function::maximum ? "Max" : "Min";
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
