#include "values.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "heads.hpp"
#include "ids.hpp"

namespace dsl::detail::python {
namespace {

TermPtr as_kind(const TermPtr& term, Kind kind) {
  const Type& type = term->type;
  if (type.kind == kind) return term;
  if (kind == Kind::batch)
    return apply({WrittenOp::reshape, attr::Reshaping{type.shape, 1}}, {term});
  if (type.kind == Kind::batch)
    return as_kind(apply({WrittenOp::slice, attr::Member{0}}, {term}), kind);
  return apply({WrittenOp::relabel, kind}, {term});
}

DType promoted(DType a, DType b) {
  if (a == b) return a;
  return a == DType::f64 || b == DType::f64 ? DType::f64 : DType::f32;
}

/// The batch of an array whose first two extents are `from`, as one whose are `to`.
TermPtr broadcast_batch(const TermPtr& term, const Dims& from, const Dims& to) {
  const auto& [batch, rows, cols] = term->type.shape;
  if (batch == 1 || batch == to[0] * to[1]) return term;
  if (from[1] == 1) return write_repeat(term, to[1]);
  std::vector<Index> members(static_cast<std::size_t>(to[0] * to[1]));
  for (std::size_t k = 0; k < members.size(); ++k) members[k] = static_cast<Index>(k) % to[1];
  const TermPtr dense = apply({WrittenOp::dense}, {term});
  const TermPtr taken = write_take(WrittenOp::take_rows, apply({WrittenOp::flatten}, {dense}),
                                   list_of(ids_holding(std::move(members))));
  TermPtr tiled = apply({WrittenOp::unflatten, attr::Matrices{rows, cols}}, {taken});
  if (!is_sparse(term->type.kind)) return tiled;
  return apply({WrittenOp::mask}, {tiled, apply({WrittenOp::slice, attr::Member{0}}, {term})});
}

Value swapped_with_next(const Value& value, Index axis) {
  Dims dims = value.dims;
  const Index first = dims[axis], second = dims[axis + 1];
  std::swap(dims[axis], dims[axis + 1]);
  if (axis + 2 == value.rank()) return shaped(apply({WrittenOp::transpose}, {value.term}), dims);
  if (has_heads(value)) return heads_first(value, 3);
  if (count_of(span_of(dims)) == 0 || first == 1 || second == 1) return shaped(value.term, dims);
  const Index before = count_of(span_of(dims).first(axis)),
              after = count_of(span_of(dims).subspan(axis + 2));
  const TermPtr rows = in_shape(value.term, Kind::matrix, {1, before * first, second * after});
  return shaped(apply({WrittenOp::split_heads, attr::Sequences{before, second}}, {rows}), dims);
}

}  // namespace

TermPtr number_term(DType dtype, double number) {
  return make_argument(dtype, {.identity = new_identity(), .number = number});
}

Type type_for(DType dtype, const Dims& dims) {
  switch (dims.size()) {
    case 0: return {dtype, Kind::scalar, {}};
    case 1: return {dtype, Kind::vector, {1, dims[0], 1}};
    case 2: return {dtype, Kind::matrix, {1, dims[0], dims[1]}};
    case 3: return {dtype, Kind::batch, {dims[0], dims[1], dims[2]}};
    case 4: return {dtype, Kind::batch, {count_of(span_of(dims).first(2)), dims[2], dims[3]}};
    default:
      throw ShapeError(
          fmt::format("an array has at most 4 dimensions, and not the shape {}", dims_text(dims)));
  }
}

TermPtr beneath_reshapes(TermPtr term) {
  const auto is_reshape = [](WrittenOp op) {
    return op == WrittenOp::reshape || op == WrittenOp::relabel;
  };
  while (is_reshape(term->operation.op) && term->name.empty()) term = term->operands.front();
  return term;
}

TermPtr in_shape(TermPtr term, Kind kind, const Shape& shape) {
  if (is_sparse(term->type.kind) && kind >= Kind::matrix) {
    if (term->type.shape != shape) {
      throw ShapeError(
          "the matrices of a sparse array cannot change their shape; use .dense() first");
    }
    const bool drops_batch = kind != Kind::batch && is_batch(term->type.kind);
    return drops_batch ? apply({WrittenOp::slice, attr::Member{0}}, {term}) : term;
  }
  if (term->type.kind == kind && term->type.shape == shape) return term;
  term = is_sparse(term->type.kind) ? apply({WrittenOp::dense}, {term}) : beneath_reshapes(term);
  const auto& [batch, rows, cols] = term->type.shape;
  if (term->type.shape == shape) return as_kind(term, kind);
  if (Shape{batch, cols, rows} == shape && (rows == 1 || cols == 1))
    return as_kind(apply({WrittenOp::transpose}, {term}), kind);
  return as_kind(
      apply({WrittenOp::reshape, attr::Reshaping{shape, kind == Kind::batch ? 1 : 0}}, {term}),
      kind);
}

Value shaped(TermPtr term, Dims dims) {
  const Type type = type_for(term->type.dtype, dims);
  return {in_shape(std::move(term), type.kind, type.shape), std::move(dims)};
}

Value densified(const Value& value) {
  if (!value.is_sparse()) return value;
  return shaped(apply({WrittenOp::dense}, {value.term}), value.dims);
}

Dims leading_dims(const Value& value) {
  return {value.dims.begin(), value.dims.end() - std::min<Index>(value.rank(), 2)};
}

Value with_leading(Dims leading, TermPtr term, Each each) {
  const Shape& shape = term->type.shape;
  if (each == Each::vector) leading.push_back(shape.rows * shape.cols);
  if (each == Each::matrix) leading.insert(leading.end(), {shape.rows, shape.cols});
  return shaped(std::move(term), std::move(leading));
}

Value shaped_like(const Value& like, TermPtr term) {
  const Each each = like.rank() == 0   ? Each::number
                    : like.rank() == 1 ? Each::vector
                                       : Each::matrix;
  return with_leading(leading_dims(like), std::move(term), each);
}

Value as_row(const Value& value) {
  if (value.rank() != 1) return value;
  return {apply({WrittenOp::transpose}, {value.term}), {1, value.dims[0]}, value.is_weak};
}

Value as_columns(const Value& value) {
  if (value.rank() <= 1) return value;
  Dims dims = value.dims;
  dims.push_back(1);
  return shaped(value.term, dims);
}

Value converted(const Value& value, DType dtype) {
  if (value.dtype() == dtype) return {value.term, value.dims};
  const Term& term = *value.term;
  const bool is_number = value.is_weak && term.operation.op == WrittenOp::number;
  return {is_number ? number_term(dtype, term.argument.number)
                    : apply({WrittenOp::cast, dtype}, {value.term}),
          value.dims};
}

void promote(std::span<Value> values) {
  std::optional<DType> common;
  for (const Value& value : values) {
    if (!value.is_weak) common = promoted(common.value_or(value.dtype()), value.dtype());
  }
  for (Value& value : values) value = converted(value, common.value_or(DType::f64));
}

Dims broadcast_leading(std::span<Value> values, std::string_view call) {
  const auto padded = [](const Value& value) {
    Dims two = leading_dims(value);
    two.insert(two.begin(), 2 - two.size(), 1);
    return two;
  };
  Dims common = {1, 1};
  const Value* deepest = values.data();
  for (const Value& value : values) {
    const Dims own = padded(value);
    for (const std::size_t axis : {0, 1}) {
      if (own[axis] != 1 && common[axis] != 1 && own[axis] != common[axis]) {
        throw ShapeError(fmt::format("{}: the shapes {} and {} cannot be broadcast together", call,
                                     dims_text(deepest->dims), dims_text(value.dims)));
      }
      if (own[axis] != 1) common[axis] = own[axis];
    }
    if (value.rank() > deepest->rank()) deepest = &value;
  }
  for (Value& value : values) value.term = broadcast_batch(value.term, padded(value), common);
  return {common.end() - std::ssize(leading_dims(*deepest)), common.end()};
}

Index checked_axis(Index axis, Index rank, std::string_view call) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  throw AxisError(
      fmt::format("{}: axis {} is out of bounds for an array of {} dimensions", call, axis, rank));
}

Value moved_axis(Value value, Index from, Index to) {
  for (; from < to; ++from) value = swapped_with_next(value, from);
  for (; from > to; --from) value = swapped_with_next(value, from - 1);
  return value;
}

TermPtr with_rows_along(const Value& value, Index axis) {
  const std::span<const Index> dims = span_of(value.dims);
  const Shape shape{count_of(dims.first(axis)), dims[axis], count_of(dims.subspan(axis + 1))};
  return in_shape(value.term, shape.batch == 1 ? Kind::matrix : Kind::batch, shape);
}

}  // namespace dsl::detail::python
