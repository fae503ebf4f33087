// Operations that give the same elements another shape or order, or join arrays.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "ids.hpp"
#include "operation.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

/// Of the first argument, which may hold integers.
Dims dims_in(const Arguments& arguments) {
  const auto* ids = arguments[0].get_if<Ids>();
  return ids != nullptr ? ids->dims : arguments.value(0).dims;
}

Item reshape_to(const Arguments& arguments) {
  const Dims given = dims_in(arguments);
  const Dims asked = arguments.integers(1);
  Dims dims = asked;
  const Index size = count_of(span_of(given));
  if (const auto unknown = std::ranges::find(dims, -1); unknown != dims.end()) {
    *unknown = 1;
    const Index rest = std::ranges::min(dims) > 0 ? count_of(span_of(dims)) : 0;
    *unknown = rest > 0 ? size / rest : -1;
  }
  if (std::ranges::any_of(dims, [](Index extent) { return extent < 0; }) ||
      count_of(span_of(dims)) != size) {
    throw ShapeError(fmt::format("reshape: an array of shape {} cannot take the shape {}",
                                 dims_text(given), dims_text(asked)));
  }
  if (const auto* ids = arguments[0].get_if<Ids>()) return ids_holding(elements_of(*ids), dims);
  return shaped(arguments.value(0).term, dims);
}

Value permuted(Value a, const Dims& order) {
  Dims now(order.size());
  std::iota(now.begin(), now.end(), 0);
  for (Index to = 0; to < a.rank(); ++to) {
    const auto from = std::ranges::find(now, order[to]);
    a = moved_axis(a, from - now.begin(), to);
    std::rotate(now.begin() + to, from, from + 1);
  }
  return a;
}

Dims axes_in_order(const Value& a) {
  Dims axes(a.dims.size());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Ids with_axes_reversed(const Ids& given) {
  const Ids ids = in_memory(given);
  return {ids.data,
          ids.wide,
          {ids.dims.rbegin(), ids.dims.rend()},
          {ids.strides.rbegin(), ids.strides.rend()},
          ids.owner};
}

Item transpose_axes(const Arguments& arguments) {
  const auto* ids = arguments[0].get_if<Ids>();
  if (ids != nullptr && arguments.is_none(1)) return with_axes_reversed(*ids);
  const Value a = arguments.value(0);
  const Dims all = axes_in_order(a);
  if (arguments.is_none(1)) return permuted(a, {all.rbegin(), all.rend()});
  Dims order = arguments.integers(1);
  for (Index& axis : order) axis = checked_axis(axis, a.rank(), arguments.name);
  if (!std::ranges::is_permutation(order, all)) {
    throw AxisError(fmt::format("transpose: {} does not list each of {} axes once",
                                dims_text(order), a.rank()));
  }
  return permuted(a, order);
}

Item swap_axes(const Arguments& arguments) {
  const Value a = arguments.value(0);
  Dims order = axes_in_order(a);
  std::swap(order[checked_axis(arguments.integer(1), a.rank(), arguments.name)],
            order[checked_axis(arguments.integer(2), a.rank(), arguments.name)]);
  return permuted(a, order);
}

/// They are sparse only if all are.
Value concatenated(std::vector<Value> parts, Index axis, std::string_view call) {
  promote(parts);
  if (!std::ranges::all_of(parts, &Value::is_sparse))
    std::ranges::transform(parts, parts.begin(), densified);
  const Index rank = parts.front().rank();
  axis = checked_axis(axis, rank, call);
  Dims dims = parts.front().dims;
  Index joined = 0;
  std::vector<TermPtr> terms;
  for (const Value& part : parts) {
    if (part.rank() == rank) dims[axis] = part.dims[axis];
    if (part.dims != dims) {
      throw ShapeError(fmt::format("{}: the shapes {} and {} differ off axis {}", call,
                                   dims_text(parts.front().dims), dims_text(part.dims), axis));
    }
    joined += dims[axis];
    terms.push_back(rank - axis > 2 ? with_rows_along(part, axis) : part.term);
  }
  dims[axis] = joined;
  const bool side_by_side = rank > 1 && axis == rank - 1;
  return shaped(write_stack(side_by_side ? WrittenOp::hstack : WrittenOp::vstack, terms), dims);
}

/// Those from `first` on, each with 1s before its extents until it has `least_rank`.
std::vector<Value> parts_in(const Arguments& arguments, std::size_t first, Index least_rank) {
  if (first == arguments.size())
    throw ShapeError(fmt::format("{}: there are no parts", arguments.name));
  std::vector<Value> parts;
  for (std::size_t place = first; place < arguments.size(); ++place) {
    Value& part = parts.emplace_back(arguments.value(place));
    if (part.rank() >= least_rank) continue;
    part.dims.insert(part.dims.begin(), least_rank - part.rank(), 1);
    part.term = shaped(part.term, part.dims).term;
  }
  return parts;
}

Item stack_across(const Arguments& arguments) {
  const std::vector<Value> parts = parts_in(arguments, 0, 1);
  return concatenated(parts, parts.front().rank() == 1 ? 0 : 1, arguments.name);
}

/// The arguments are the new axis and the parts.
Item stack_along(const Arguments& arguments) {
  std::vector<Value> parts = parts_in(arguments, 1, 0);
  const Index axis = checked_axis(arguments.integer(0), parts.front().rank() + 1, arguments.name);
  for (Value& part : parts) {
    part.dims.insert(part.dims.begin() + std::min(axis, part.rank()), 1);
    part.term = shaped(apply({WrittenOp::dense}, {part.term}), part.dims).term;
  }
  return concatenated(parts, axis, arguments.name);
}

Item squeeze_axes(const Arguments& arguments) {
  const Value a = arguments.value(0);
  Dims axes = arguments.is_none(1) ? axes_in_order(a) : arguments.integers(1), dims;
  for (Index& axis : axes) axis = checked_axis(axis, a.rank(), arguments.name);
  for (Index axis = 0; axis < a.rank(); ++axis) {
    const bool is_named = std::ranges::count(axes, axis) > 0;
    if (is_named && a.dims[axis] != 1 && !arguments.is_none(1))
      throw ShapeError(fmt::format("squeeze: axis {} of {} is not of 1", axis, dims_text(a.dims)));
    if (!is_named || a.dims[axis] != 1) dims.push_back(a.dims[axis]);
  }
  return shaped(a.term, dims);
}

Item length_of(const Arguments& arguments) {
  const Dims dims = dims_in(arguments);
  if (dims.empty()) throw TypeError("an array of no dimensions has no length");
  return dims.front();
}

Item repeat_members(const Arguments& arguments) {
  const Value a = arguments.array(0, 3);
  const TermPtr repeated = write_repeat(a.term, arguments.integer(1));
  Dims dims = a.dims;
  dims[a.rank() - 3] *= arguments.integer(1);
  return shaped(repeated, dims);
}

Value of_rank(const Arguments& arguments, Index least, Index most) {
  Value a = arguments.array(0, least);
  if (a.rank() <= most) return a;
  throw ShapeError(fmt::format("{}: needs at most {} dimensions, and got the shape {}",
                               arguments.name, most, dims_text(a.dims)));
}

/// The result has the extents that the library gives it.
Item regrouped(const WrittenOperation& operation, const Value& a) {
  const TermPtr term = apply(operation, {a.term});
  return with_leading(is_batch(term->type.kind) ? Dims{term->type.shape.batch} : Dims{}, term,
                      Each::matrix);
}

}  // namespace

Operations shape_operations() {
  using Op = WrittenOp;
  using Given = const Arguments&;
  return {{"reshape", reshape_to},
          {"transpose", transpose_axes},
          {"swapaxes", swap_axes},
          {"concatenate",
           [](Given a) -> Item { return concatenated(parts_in(a, 1, 0), a.integer(0), a.name); }},
          {"stack", stack_along},
          {"squeeze", squeeze_axes},
          {"length", length_of},
          {"hstack", stack_across},
          {"vstack", [](Given a) -> Item { return concatenated(parts_in(a, 0, 2), 0, a.name); }},
          {"repeat", repeat_members},
          {"flatten", [](Given a) { return regrouped({Op::flatten}, of_rank(a, 3, 3)); }},
          {"concat_cols", [](Given a) { return regrouped({Op::concat_cols}, of_rank(a, 3, 3)); }},
          {"unflatten",
           [](Given a) {
             return regrouped({Op::unflatten, attr::Matrices{a.integer(1), a.integer(2)}},
                              of_rank(a, 2, 2));
           }},
          {"split_cols",
           [](Given a) {
             return regrouped({Op::split_cols, attr::Heads{a.integer(1)}}, of_rank(a, 2, 2));
           }},
          {"split_heads",
           [](Given a) {
             return regrouped({Op::split_heads, attr::Sequences{a.integer(1), a.integer(2)}},
                              of_rank(a, 2, 2));
           }},
          {"merge_heads", [](Given a) {
             return regrouped({Op::merge_heads, attr::Heads{a.integer(1)}}, of_rank(a, 3, 4));
           }}};
}

}  // namespace dsl::detail::python
