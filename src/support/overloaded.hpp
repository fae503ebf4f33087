// Visiting a variant with a function for each alternative, so that a missing one does not compile.
#pragma once

#include <variant>

namespace dsl::detail {

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

template <class Variant, class... Cases>
decltype(auto) match(Variant& variant, const Cases&... cases) {
  return std::visit(Overloaded<Cases...>{cases...}, variant);
}

}  // namespace dsl::detail
