// Gradients. They are expressions like any other: lazy, planned, fused and differentiable again.
#pragma once

#include <array>
#include <span>
#include <tuple>
#include <vector>

#include "dsl/detail/tensor.hpp"

namespace dsl {
namespace detail {

/// Replaces each of `operands` by its gradient. `cotangent` is null for a scalar loss.
void take_gradients(const TermPtr& value, const TermPtr& cotangent, std::span<TermPtr> operands);

template <class... Tensors>
auto gradients_of(const TermPtr& value, const TermPtr& cotangent, const Tensors&... operands) {
  static_assert(((AnyTensor<Tensors> || std::is_same_v<Tensors, Lazy<ResultOf<Tensors>>>) && ...),
                "dsl: a gradient is taken for a tensor, not for an expression");
  std::array terms = {TermPtr(Internals::term(operands))...};
  take_gradients(value, cotangent, terms);
  if constexpr (sizeof...(Tensors) == 1) {
    return Internals::wrap<Lazy<ResultOf<Tensors>>...>(terms[0]);
  } else {
    return std::apply(
        [](const auto&... each) {
          return std::tuple{Internals::wrap<Lazy<ResultOf<Tensors>>>(each)...};
        },
        terms);
  }
}

template <class Tensor>
auto gradients_of(const TermPtr& value, const TermPtr& cotangent,
                  const std::vector<Tensor>& operands) {
  std::vector<TermPtr> terms;
  terms.reserve(operands.size());
  for (const Tensor& operand : operands) terms.push_back(Internals::term(operand));
  take_gradients(value, cotangent, terms);
  std::vector<Lazy<ResultOf<Tensor>>> gradients;
  gradients.reserve(terms.size());
  for (const TermPtr& term : terms)
    gradients.push_back(Internals::wrap<Lazy<ResultOf<Tensor>>>(term));
  return gradients;
}

}  // namespace detail

/// The gradient of `loss` for each operand, as a `Lazy` of its type, shape and pattern: one, a
/// `std::tuple` of several, or a `std::vector` for a `std::vector` of tensors. Throws `Error` if
/// the loss does not read an operand, or reads an evaluated result of one.
template <AnyExpression Loss, class... Operands>
  requires(sizeof...(Operands) > 0)
auto grad(const Loss& loss, const Operands&... operands) {
  static_assert(Loss::kind == detail::Kind::scalar,
                "dsl: grad() needs a scalar loss, such as sum(e); for other shapes use vjp()");
  return detail::gradients_of(detail::Internals::term(loss), nullptr, operands...);
}

/// As `grad` of `dot(detach(cotangent), value)`: the vector-Jacobian product. The two have one
/// shape, and either may be sparse.
template <AnyExpression E, AnyExpression Cotangent, class... Operands>
  requires(sizeof...(Operands) > 0)
auto vjp(const E& value, const Cotangent& cotangent, const Operands&... operands) {
  static_assert(std::is_same_v<typename E::value_type, typename Cotangent::value_type>,
                "dsl: element types such as float and double do not mix; "
                "convert the cotangent with .cast<T>()");
  return detail::gradients_of(detail::Internals::term(value), detail::Internals::term(cotangent),
                              operands...);
}

/// The same values, through which no gradient flows.
template <AnyExpression A>
auto detach(const A& a) {
  return detail::write_op<detail::WrittenOp::detach>({}, a);
}

}  // namespace dsl
