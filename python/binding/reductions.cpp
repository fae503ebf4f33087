// Work along axes: sums, extremes, norms and softmax.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "api/untyped.hpp"
#include "heads.hpp"
#include "operation.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

using Writer = TermPtr (*)(const TermPtr&);

template <WrittenOp Op>
TermPtr written(const TermPtr& a) {
  return apply({Op}, {a});
}

template <Writer OfRows>
TermPtr of_transpose(const TermPtr& a) {
  return Untyped{OfRows(Untyped{a}.t().term)}.t().term;
}

struct Reduction {
  Writer of_all;  ///< null if it goes along each axis in turn
  Writer of_rows, of_columns;
  bool is_extreme = false;
};

/// A sparse batch has one pattern, so this is the reduction of each stored value.
TermPtr across_sparse_batch(const Reduction& reduction, const TermPtr& term) {
  const Untyped a{term};
  const attr::Entries entries{entry_count(term)};
  const TermPtr reduced =
      reduction.of_columns(a.op({WrittenOp::values, entries}).op(WrittenOp::flatten).term);
  return Untyped{in_shape(reduced, Kind::vector, {1, entries.count, 1})}
      .op({WrittenOp::with_values, entries}, a.op(WrittenOp::batch_sum))
      .term;
}

/// The axis stays, with an extent of 1.
Value reduced_along(const Reduction& reduction, const Value& a, Index axis) {
  Dims dims = a.dims;
  dims[axis] = 1;
  const Index from_end = a.rank() - axis;
  if (a.rank() == 1) return shaped(reduction.of_rows(as_row(a).term), dims);
  if (from_end == 1) return shaped(reduction.of_rows(a.term), dims);
  if (from_end == 2) return shaped(reduction.of_columns(a.term), dims);
  const bool spans_batch = (a.rank() == 3 || a.dims[1 - axis] == 1) && is_batch(a.term->type.kind);
  if (spans_batch && reduction.of_all == written<WrittenOp::sum>)
    return shaped(apply({WrittenOp::batch_sum}, {a.term}), dims);
  if (spans_batch && a.is_sparse()) return shaped(across_sparse_batch(reduction, a.term), dims);
  return shaped(reduction.of_columns(with_rows_along(a, axis)), dims);
}

Value reduced_keeping_heads(const Reduction& reduction, const Value& a, Index axis) {
  if (a.rank() != 3 || !has_heads(a)) return reduced_along(reduction, a, axis);
  return rows_first(reduced_along(reduction, heads_first(a, 3), axis == 2 ? 2 : 1 - axis), 3);
}

/// Last first.
Dims axes_in(const Arguments& arguments, std::size_t place, Index rank) {
  Dims axes(static_cast<std::size_t>(rank));
  std::iota(axes.begin(), axes.end(), 0);
  if (!arguments.is_none(place)) axes = arguments.integers(place);
  for (Index& axis : axes) axis = checked_axis(axis, rank, arguments.name);
  std::ranges::sort(axes, std::greater());
  if (std::ranges::adjacent_find(axes) != axes.end())
    throw AxisError(fmt::format("{}: an axis is repeated", arguments.name));
  return axes;
}

/// The arguments are an array, its axes or None, and whether they stay.
Item reduced(const Reduction& reduction, const Arguments& arguments) {
  const Value a = arguments.value(0);
  const Dims axes = axes_in(arguments, 1, a.rank());
  const bool keeps_axes = arguments.flag(2);
  Dims dims = a.dims;
  for (const Index axis : axes) {
    if (reduction.is_extreme && dims[axis] == 0) {
      throw ShapeError(fmt::format("{}: there is none along axis {} of the shape {}",
                                   arguments.name, axis, dims_text(a.dims)));
    }
    keeps_axes ? void(dims[axis] = 1) : void(dims.erase(dims.begin() + axis));
  }
  if (std::ssize(axes) == a.rank() && reduction.of_all != nullptr)
    return shaped(reduction.of_all(a.term), dims);
  Value result = a;
  if (axes.empty() && reduction.of_all == written<WrittenOp::norm>)
    result.term = Untyped{a.term}.map(Function::abs).term;
  for (const Index axis : axes) result = reduced_keeping_heads(reduction, result, axis);
  return shaped(result.term, dims);
}

Operation reduction_operation(const Reduction& reduction) {
  return [reduction](const Arguments& arguments) { return reduced(reduction, arguments); };
}

/// `write` works on each row. The second argument is the axis.
template <class Write>
Item along_axis(const Arguments& arguments, const Write& write) {
  const Value a = arguments.array(0, 1);
  const Index axis = checked_axis(arguments.integer(1), a.rank(), arguments.name);
  const Value rows = moved_axis(a, axis, a.rank() - 1);
  return moved_axis(shaped(write(as_row(rows).term), rows.dims), a.rank() - 1, axis);
}

Item normalize_layer(const Arguments& arguments) {
  return along_axis(
      arguments, [&](const TermPtr& rows) { return write_layer_norm(rows, arguments.number(2)); });
}

}  // namespace

Operations reduction_operations() {
  using Op = WrittenOp;
  return {
      {"sum", reduction_operation({written<Op::sum>, written<Op::row_sum>, written<Op::col_sum>})},
      {"mean", reduction_operation({written<Op::mean>, write_row_mean, write_col_mean})},
      {"max", reduction_operation({written<Op::max>, written<Op::row_max>, write_col_max, true})},
      {"min", reduction_operation({written<Op::min>, write_row_min, write_col_min, true})},
      {"norm", reduction_operation({written<Op::norm>, written<Op::row_norm>,
                                    of_transpose<written<Op::row_norm>>})},
      {"logsumexp",
       reduction_operation({nullptr, write_row_logsumexp, of_transpose<write_row_logsumexp>})},
      {"softmax", [](const Arguments& a) { return along_axis(a, written<Op::softmax>); }},
      {"log_softmax", [](const Arguments& a) { return along_axis(a, written<Op::log_softmax>); }},
      {"layer_norm", normalize_layer},
      {"cross_entropy", [](const Arguments& a) -> Item {
         return Value{write_cross_entropy(a.array(0, 2).term, a.indices(1)), {}};
       }}};
}

}  // namespace dsl::detail::python
