// Expressions for the library's own algorithms, which serve every kind and element type at once.
#pragma once

#include <vector>

#include "dsl/detail/term.hpp"

namespace dsl::detail {

/// A term with the arithmetic of an expression.
struct Untyped {
  const Type& type() const { return term->type; }
  const Shape& shape() const { return term->type.shape; }

  /// In the element type of this term.
  Untyped number(double value) const {
    return {make_argument(type().dtype, {.identity = new_identity(), .number = value})};
  }

  template <class... Others>
  Untyped op(const WrittenOperation& operation, const Others&... others) const {
    return {apply(operation, {term, operand(others).term...})};
  }
  template <class... Others>
  Untyped map(Function function, const Others&... others) const {
    return op({WrittenOp::map, function}, others...);
  }

  Untyped as(DType dtype) const {
    return dtype == type().dtype ? *this : op({WrittenOp::cast, dtype});
  }
  Untyped t() const { return op(WrittenOp::transpose); }
  Untyped block(Index i, Index j, Index m, Index n) const {
    return op({WrittenOp::block, attr::Block{i, j, m, n}});
  }

  /// The matrix product, unless either is a scalar.
  Untyped operator*(const Untyped& b) const {
    const bool scales = type().kind == Kind::scalar || b.type().kind == Kind::scalar;
    return scales ? map(Function::multiply, b) : op(WrittenOp::product, b);
  }
  Untyped operator*(double b) const { return map(Function::multiply, b); }
  Untyped operator+(const auto& b) const { return map(Function::add, b); }
  Untyped operator-(const auto& b) const { return map(Function::subtract, b); }
  Untyped operator/(const auto& b) const { return map(Function::divide, b); }
  Untyped operator>(const auto& b) const { return map(Function::greater, b); }
  Untyped operator>=(const auto& b) const { return map(Function::greater_equal, b); }

  friend Untyped hadamard(const Untyped& a, const Untyped& b) {
    return a.map(Function::multiply, b);
  }
  friend Untyped where(const Untyped& condition, const auto& chosen, const auto& otherwise) {
    return condition.map(Function::where, chosen, otherwise);
  }

  TermPtr term;

 private:
  static Untyped operand(const Untyped& given) { return given; }
  Untyped operand(double value) const { return number(value); }
};

}  // namespace dsl::detail
