// Between NumPy's arrays, of up to four dimensions, and the library's batches of matrices.
#pragma once

#include <span>

#include "items.hpp"

namespace dsl::detail::python {

TermPtr number_term(DType dtype, double number);

/// How an array of these extents is held. Throws `ShapeError` for more than four.
Type type_for(DType dtype, const Dims& dims);

/// Rows and columns come and go around reductions, and the planner fuses better without them.
TermPtr beneath_reshapes(TermPtr term);
/// The same elements, in row-major order. A sparse term can only be seen as the matrices it is.
TermPtr in_shape(TermPtr term, Kind kind, const Shape& shape);
Value shaped(TermPtr term, Dims dims);
Value densified(const Value& value);

/// The extents before the last two.
Dims leading_dims(const Value& value);

/// What each matrix of a result stands for.
enum class Each { number, vector, matrix };
Value with_leading(Dims leading, TermPtr term, Each each);
/// A result that has a row for each row of `like`, or is a vector if that is.
Value shaped_like(const Value& like, TermPtr term);

/// One dimension becomes a row, as when NumPy broadcasts it.
Value as_row(const Value& value);

/// The last axis becomes a column: of a vector, or of each member of a batch.
Value as_columns(const Value& value);

/// Casts them all to the type that NumPy would compute in.
void promote(std::span<Value> values);
Value converted(const Value& value, DType dtype);

/// Broadcasts all but the last two dimensions, as far as the library would not, and returns them.
Dims broadcast_leading(std::span<Value> values, std::string_view call);

/// From 0. Throws `AxisError`.
Index checked_axis(Index axis, Index rank, std::string_view call);
Value moved_axis(Value value, Index from, Index to);
/// A dense batch in which the axis is that of the rows.
TermPtr with_rows_along(const Value& value, Index axis);

}  // namespace dsl::detail::python
