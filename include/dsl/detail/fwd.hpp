// Declarations and concepts that the front end's headers need of each other.
#pragma once

#include <array>
#include <type_traits>

#include "dsl/detail/operation.hpp"
#include "dsl/floats16.hpp"

namespace dsl {

template <class T>
class Scalar;
template <class T>
class Vector;
template <class T>
class Matrix;
template <class T>
class Batch;
template <class T>
class Sparse;
template <class T>
class SparseBatch;
template <class Tensor>
class Lazy;

namespace detail {

struct ExpressionTag {};

template <class T, Kind K>
constexpr auto tensor_for() {
  if constexpr (K == Kind::scalar) return std::type_identity<Scalar<T>>{};
  if constexpr (K == Kind::vector) return std::type_identity<Vector<T>>{};
  if constexpr (K == Kind::matrix) return std::type_identity<Matrix<T>>{};
  if constexpr (K == Kind::batch) return std::type_identity<Batch<T>>{};
  if constexpr (K == Kind::sparse) return std::type_identity<Sparse<T>>{};
  if constexpr (K == Kind::sparse_batch) return std::type_identity<SparseBatch<T>>{};
}

template <class T, Kind K>
using TensorFor = typename decltype(tensor_for<T, K>())::type;

template <WrittenOp O, Function F = Function::copy>
struct Apply;
template <WrittenOp O, class T, Kind K>
struct ApplyAs;

template <class How, class... Operands>
auto make_expr(const WrittenAttributes& attributes, const Operands&... operands);

/// `make_expr` for operands of one element type, among which may be C++ numbers.
template <WrittenOp O, Function F = Function::copy, class... Operands>
auto write_op(const WrittenAttributes& attributes, const Operands&... operands);

}  // namespace detail

/// A tensor, a `Lazy` or anything written from them.
template <class E>
concept AnyExpression = std::is_base_of_v<detail::ExpressionTag, E>;

/// The tensor type that an expression evaluates to.
template <AnyExpression E>
using ResultOf = detail::TensorFor<typename E::value_type, E::kind>;

namespace detail {

template <class E, class T, Kind K>
concept ExpressionOf =
    AnyExpression<E> && std::is_same_v<typename E::value_type, T> && E::kind == K;

/// Converts to kind `K` explicitly, after a check of its shape.
template <class E, class T, Kind K>
concept RelabelsTo = AnyExpression<E> && std::is_same_v<typename E::value_type, T> &&
                     E::kind != K && E::kind <= Kind::matrix && K <= Kind::matrix;

/// Expressions and C++ numbers, with at least one expression.
template <class... Es>
concept Mixable =
    ((AnyExpression<Es> || std::is_arithmetic_v<Es>) && ...) && (AnyExpression<Es> || ...);

template <class E>
concept ScalarLike = std::is_arithmetic_v<E> || E::kind == Kind::scalar;

}  // namespace detail
}  // namespace dsl
