// Operations that join matrices, or give their elements another shape.
#pragma once

#include <array>
#include <vector>

#include "dsl/detail/expr.hpp"
#include "dsl/lazy.hpp"

namespace dsl {
namespace detail {

/// `op` is `hstack` or `vstack`.
TermPtr write_stack(WrittenOp op, std::vector<TermPtr> parts);
TermPtr write_kron(const TermPtr& a, const TermPtr& b);
TermPtr write_repeat(const TermPtr& a, Index times);

/// What an operation on these operands gives.
template <WrittenOp O, class... Operands>
struct Joined {
  using T = ElementType<Operands...>;
  static_assert((std::is_same_v<typename Operands::value_type, T> && ...),
                "dsl: element types such as float and double do not mix; "
                "convert one operand with .cast<T>()");
  static_assert(O == WrittenOp::kron || (is_sparse(Operands::kind) && ...) ||
                    (!is_sparse(Operands::kind) && ...),
                "dsl: the parts of a stack are all dense or all sparse; use .dense()");
  using type = Lazy<TensorFor<T, Apply<O>::template kind<Operands...>>>;
};

template <WrittenOp O, class... Parts>
auto stack_of(const Parts&... parts) {
  return Internals::wrap<typename Joined<O, Parts...>::type>(
      write_stack(O, {TermPtr(Internals::term(parts))...}));
}

template <WrittenOp O, class Part>
auto stack_of(const std::vector<Part>& parts) {
  std::vector<TermPtr> terms;
  terms.reserve(parts.size());
  for (const Part& part : parts) terms.push_back(Internals::term(part));
  return Internals::wrap<typename Joined<O, Part>::type>(write_stack(O, std::move(terms)));
}

template <Kind K, class A>
auto reshaped(const A& a, const Shape& shape) {
  static_assert(!is_sparse(A::kind), "dsl: reshape() needs a dense operand");
  return make_expr<ApplyAs<WrittenOp::reshape, typename A::value_type, K>>(
      attr::Reshaping{shape, is_batch(K) ? 1 : 0}, a);
}

}  // namespace detail

/// The parts side by side. They are all dense or all sparse.
template <AnyExpression First, AnyExpression... More>
auto hstack(const First& first, const More&... more) {
  return detail::stack_of<detail::WrittenOp::hstack>(first, more...);
}

/// The same, for a list of them.
template <AnyExpression Part>
auto hstack(const std::vector<Part>& parts, detail::YieldsToUsers auto...) {
  return detail::stack_of<detail::WrittenOp::hstack>(parts);
}

/// The parts one above another. Vectors and scalars make a vector.
template <AnyExpression First, AnyExpression... More>
auto vstack(const First& first, const More&... more) {
  return detail::stack_of<detail::WrittenOp::vstack>(first, more...);
}

/// The same, for a list of them.
template <AnyExpression Part>
auto vstack(const std::vector<Part>& parts, detail::YieldsToUsers auto...) {
  return detail::stack_of<detail::WrittenOp::vstack>(parts);
}

/// The Kronecker product. It is sparse if either factor is, and its pattern is then found at once.
template <AnyExpression A, AnyExpression B>
auto kron(const A& a, const B& b, detail::YieldsToUsers auto...) {
  using namespace detail;
  static_assert(A::kind != Kind::scalar && B::kind != Kind::scalar,
                "dsl: kron() needs vectors or matrices");
  return Internals::wrap<typename Joined<WrittenOp::kron, A, B>::type>(
      write_kron(Internals::term(a), Internals::term(b)));
}

/// The elements of a dense operand, in row-major order, as an `m` x `n` matrix.
template <AnyExpression A>
auto reshape(const A& a, Index m, Index n, detail::YieldsToUsers auto...) {
  return detail::reshaped<detail::Kind::matrix>(a, {1, m, n});
}

/// The same, as a batch of `b`.
template <AnyExpression A>
auto reshape(const A& a, Index b, Index m, Index n, detail::YieldsToUsers auto...) {
  return detail::reshaped<detail::Kind::batch>(a, {b, m, n});
}

/// A batch with a matrix for each head of each sequence, the head varying fastest. The sequences
/// share the rows of `a` equally, and the heads its columns.
template <AnyExpression A>
auto split_heads(const A& a, Index sequences, Index heads, detail::YieldsToUsers auto...) {
  static_assert(A::kind == detail::Kind::matrix, "dsl: split_heads() needs a dense matrix");
  return detail::write_op<detail::WrittenOp::split_heads>(detail::attr::Sequences{sequences, heads},
                                                          a);
}

/// The inverse of `split_heads`.
template <AnyExpression A>
auto merge_heads(const A& a, Index heads, detail::YieldsToUsers auto...) {
  static_assert(A::kind == detail::Kind::batch, "dsl: merge_heads() needs a dense batch");
  return detail::write_op<detail::WrittenOp::merge_heads>(detail::attr::Heads{heads}, a);
}

/// Each matrix of a batch, so many times in a row.
template <AnyExpression A>
auto repeat(const A& a, Index times, detail::YieldsToUsers auto...) {
  static_assert(detail::is_batch(A::kind), "dsl: repeat() needs a batch");
  return detail::Internals::wrap<Lazy<ResultOf<A>>>(
      detail::write_repeat(detail::Internals::term(a), times));
}

}  // namespace dsl
