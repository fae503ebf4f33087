// Factors that are made once and solved with many times.
#pragma once

#include <memory>
#include <utility>

#include "dsl/ops/factorizations.hpp"

namespace dsl {
namespace detail {

struct FactorState;

std::shared_ptr<FactorState> new_factor(const TermPtr& matrix, attr::Factoring method);
void update_factor(FactorState& state, const TermPtr& matrix);
TermPtr write_factored_solve(const FactorState& state, const TermPtr& b);
TermPtr write_factored_logdet(const FactorState& state);

/// What a solve with a matrix of kind `K` gives for a `B`.
template <class T, Kind K, class B>
struct Solution {
  static_assert(K >= Kind::matrix, "dsl: a solve needs a square matrix or a batch of them");
  static_assert(!Is16Bit<T>, "dsl: a solve needs float or double; use .cast<float>()");
  static_assert(std::is_same_v<typename B::value_type, T>,
                "dsl: element types such as float and double do not mix; "
                "convert one operand with .cast<T>()");
  static_assert(!is_sparse(B::kind) && B::kind != Kind::scalar,
                "dsl: a right-hand side must be a dense vector, matrix or batch");
  using type = Lazy<TensorFor<T, solution_kind(std::array{K, B::kind})>>;
};

}  // namespace detail

/// The factor of a `Tensor`, which `dsl::factor` makes. Copies share it. Threads may solve with it
/// at once, but not while one updates it.
template <class Tensor>
class Factor {
  static_assert(Tensor::kind >= detail::Kind::matrix,
                "dsl: factor() needs a square matrix or a batch of them");
  static_assert(!detail::Is16Bit<typename Tensor::value_type>,
                "dsl: a factorization needs float or double; use .cast<float>()");

 public:
  Factor(const Factor&) = default;  // no move: a handle is never empty
  Factor& operator=(const Factor&) = default;

  /// Factors new values on the same pattern, at once, for all that solves with this factor. Throws
  /// `IndexError` for another pattern, or `FactorizationError`, and is then as it was.
  template <detail::ExpressionOf<typename Tensor::value_type, Tensor::kind> A>
  void update(const A& a) const {
    detail::update_factor(*state_, detail::Internals::term(a));
  }

 private:
  friend struct detail::Internals;

  explicit Factor(std::shared_ptr<detail::FactorState> state) : state_(std::move(state)) {}

  const detail::FactorState& term() const { return *state_; }

  std::shared_ptr<detail::FactorState> state_;
};

/// Factors `a` at once, by LU with pivoting. Throws `FactorizationError`.
template <AnyExpression A>
auto factor(const A& a, detail::YieldsToUsers auto...) {
  return detail::Internals::make<Factor<ResultOf<A>>>(
      detail::new_factor(detail::Internals::term(a), detail::by_lu));
}

/// The same by Cholesky's method.
template <AnyExpression A>
auto factor(const A& a, Cholesky /*method*/) {
  return detail::Internals::make<Factor<ResultOf<A>>>(
      detail::new_factor(detail::Internals::term(a), detail::by_cholesky));
}

/// X with A X = `b`, for the A that `f` has when this runs. It has a gradient for `b` only.
template <class Tensor, AnyExpression B>
auto solve(const Factor<Tensor>& f, const B& b) {
  using X = typename detail::Solution<typename Tensor::value_type, Tensor::kind, B>::type;
  return detail::Internals::wrap<X>(
      detail::write_factored_solve(detail::Internals::term(f), detail::Internals::term(b)));
}

/// The logarithm of the absolute determinant of that A.
template <class Tensor>
auto logdet(const Factor<Tensor>& f) {
  constexpr auto kind = detail::is_batch(Tensor::kind) ? detail::Kind::batch : detail::Kind::scalar;
  return detail::Internals::wrap<Lazy<detail::TensorFor<typename Tensor::value_type, kind>>>(
      detail::write_factored_logdet(detail::Internals::term(f)));
}

}  // namespace dsl
