// An expression with its operands' types erased.
#pragma once

#include <utility>

#include "dsl/detail/expr.hpp"
#include "dsl/detail/tensor_calls.hpp"

namespace dsl {

/// Holds any expression or tensor of type `Tensor` without running it: for loops, containers,
/// and functions that are not templates.
template <class Tensor>
class Lazy : public Expression<Lazy<Tensor>, typename Tensor::value_type, Tensor::kind> {
  using T = typename Tensor::value_type;

 public:
  /// Holds an empty tensor.
  Lazy() : term_(detail::default_tensor(detail::dtype_of<T>, Tensor::kind)) {}

  /// Holds `expression`, and keeps its operands alive.
  template <detail::ExpressionOf<T, Tensor::kind> E>
  Lazy(const E& expression) : term_(detail::Internals::term(expression)) {}

  /// Converts among scalar, vector and matrix, if the shape allows.
  template <detail::RelabelsTo<T, Tensor::kind> E>
  explicit Lazy(const E& expression)
      : Lazy(detail::make_expr<detail::ApplyAs<detail::WrittenOp::relabel, T, Tensor::kind>>(
            Tensor::kind, expression)) {}

  Lazy(const Lazy&) = default;  // no move: a handle is never empty
  Lazy& operator=(const Lazy&) & = default;

 private:
  friend struct detail::Internals;

  explicit Lazy(detail::TermPtr term) : term_(std::move(term)) {}

  const detail::TermPtr& term() const { return term_; }
  detail::Signature signature() const {
    return {Tensor::kind, term_->type.shape, term_->name, term_->distribution};
  }

  detail::TermPtr term_;
};

/// What `take_rows` gives of a dense tensor: a `Lazy` that can also be the target of `assign`.
template <class Tensor>
class RowsOf : public Lazy<Tensor> {
  friend struct detail::Internals;
  explicit RowsOf(const detail::TermPtr& term)
      : Lazy<Tensor>(detail::Internals::wrap<Lazy<Tensor>>(term)) {}
};

/// `Lazy y = e;` takes the type that `e` would run into.
template <AnyExpression E>
Lazy(const E&) -> Lazy<ResultOf<E>>;

}  // namespace dsl
