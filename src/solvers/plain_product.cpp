#include "solvers/plain_product.hpp"

#include <optional>

namespace dsl::detail {
namespace {

class Distributor {
 public:
  /// `a * x`, or `a.t() * x`.
  Untyped times(const Untyped& a, bool transposed, const Untyped& x) {
    if (terms_left_-- > 0) {
      if (const std::optional<Untyped> product = distributed(a, transposed, x)) return *product;
    }
    return oriented(a, transposed) * x;
  }

 private:
  static Untyped oriented(const Untyped& a, bool transposed) { return transposed ? a.t() : a; }
  static Untyped operand(const Untyped& a, std::size_t position) {
    return {a.term->operands[position]};
  }
  static bool is_line(const Untyped& a) {
    return !is_sparse(a.type().kind) && (a.shape().rows == 1 || a.shape().cols == 1);
  }

  std::optional<Untyped> distributed(const Untyped& a, bool transposed, const Untyped& x) {
    const WrittenOp op = a.term->operation.op;
    if (op == WrittenOp::transpose) return times(operand(a, 0), !transposed, x);
    if (op == WrittenOp::dense || op == WrittenOp::detach)
      return times(operand(a, 0), transposed, x);
    if (op == WrittenOp::product) {
      const Untyped inner = times(operand(a, transposed ? 0 : 1), transposed, x);
      return times(operand(a, transposed ? 1 : 0), transposed, inner);
    }
    if (op != WrittenOp::map || is_line(a)) return {};

    const Function function = a.term->operation.function;
    if (function == Function::negate) return times(operand(a, 0), transposed, x).map(function);
    if (function == Function::add || function == Function::subtract) {
      const Untyped first = of_summand(operand(a, 0), transposed, x);
      return first.map(function, of_summand(operand(a, 1), transposed, x));
    }
    if (function != Function::multiply && function != Function::divide) return {};
    const std::size_t scales = is_line(operand(a, 1)) ? 1 : 0;
    if (!is_line(operand(a, scales)) || is_line(operand(a, 1 - scales)) ||
        (function == Function::divide && scales == 0))
      return {};
    const Untyped matrix = operand(a, 1 - scales), line = oriented(operand(a, scales), transposed);
    return line.shape().cols == 1 ? times(matrix, transposed, x).map(function, line)
                                  : times(matrix, transposed, x.map(function, line.t()));
  }

  /// A summand may be a row, a column or a number, which is broadcast.
  Untyped of_summand(const Untyped& a, bool transposed, const Untyped& x) {
    if (!is_line(a)) return times(a, transposed, x);
    const Untyped line = oriented(a, transposed);
    return line.shape().cols == 1 ? hadamard(line, x.op(WrittenOp::col_sum)) : line * x;
  }

  /// Shared terms would otherwise multiply without bound, and long sums fill the stack.
  int terms_left_ = 64;
};

}  // namespace

Untyped plain_product(const Untyped& matrix, const Untyped& x) {
  return Distributor().times(matrix, false, x);
}

}  // namespace dsl::detail
