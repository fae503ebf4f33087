// Operations that are written in the others, and so are planned, fused and differentiated as those
// are.
#include <limits>

#include "api/untyped.hpp"
#include "dsl/ops/derived_reductions.hpp"
#include "dsl/ops/shapes.hpp"
#include "dsl/training.hpp"

namespace dsl::detail {
namespace {

Untyped negated(const Untyped& a) { return a.map(Function::negate); }

Untyped mean_of_rows(const Untyped& a) {
  return a.op(WrittenOp::row_sum) / static_cast<double>(a.shape().cols);
}

Untyped max_of_columns(const Untyped& a) { return a.t().op(WrittenOp::row_max).t(); }

}  // namespace

TermPtr write_row_mean(const TermPtr& a) { return mean_of_rows({a}).term; }

TermPtr write_col_mean(const TermPtr& a) {
  return (Untyped{a}.op(WrittenOp::col_sum) / static_cast<double>(a->type.shape.rows)).term;
}

TermPtr write_row_min(const TermPtr& a) {
  return negated(negated({a}).op(WrittenOp::row_max)).term;
}

TermPtr write_col_max(const TermPtr& a) { return max_of_columns({a}).term; }

TermPtr write_col_min(const TermPtr& a) { return negated(max_of_columns(negated({a}))).term; }

TermPtr write_row_logsumexp(const TermPtr& term) {
  const Untyped a{term};
  const Untyped shift = a.op(WrittenOp::detach).op(WrittenOp::row_max).map(Function::finite_part);
  const Untyped powers = (a - shift).map(Function::exp);
  const Untyped total =
      (is_sparse(a.type().kind) ? powers.op(WrittenOp::mask, a) : powers).op(WrittenOp::row_sum);
  // The `where` gives a row with no terms a gradient of 0, as its softmax is.
  return where(total, total.map(Function::log) + shift, -std::numeric_limits<double>::infinity())
      .term;
}

TermPtr write_trace(const TermPtr& a) {
  const Untyped diagonal = Untyped{a}.op(WrittenOp::diagonal);
  return diagonal.op(is_batch(a->type.kind) ? WrittenOp::col_sum : WrittenOp::sum).term;
}

TermPtr write_layer_norm(const TermPtr& term, double epsilon) {
  const Untyped a{term}, rough = a - mean_of_rows(a);
  // The second mean is what rounding left of the first, which matters beside a large offset.
  const Untyped centred = rough - mean_of_rows(rough).op(WrittenOp::detach);
  const Untyped variance = mean_of_rows(centred.map(Function::square));
  return hadamard(centred, (variance + epsilon).map(Function::rsqrt)).term;
}

TermPtr write_repeat(const TermPtr& term, Index times) {
  const Untyped a{term};
  const WrittenOperation repeat{WrittenOp::repeat, attr::Repeats{times}};
  if (!is_sparse(a.type().kind)) return a.op(repeat).term;
  const attr::Entries entries{entry_count(term)};
  return a.op({WrittenOp::values, entries})
      .op(repeat)
      .op({WrittenOp::with_values, entries}, a.op(WrittenOp::batch_sum))
      .term;
}

}  // namespace dsl::detail
