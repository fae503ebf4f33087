// `a[...]`, and the operations that take a list of indices.
#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "heads.hpp"
#include "ids.hpp"
#include "operation.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

/// The positions that a slice or a whole number picks.
struct Range {
  Index first, count, step;
};

Range range_of(const Slice& slice, Index extent) {
  const Index step = slice.step.value_or(1);
  if (step == 0) throw Error("the step of a slice cannot be 0");
  const Index lowest = step > 0 ? 0 : -1, highest = lowest + extent;
  const auto place = [&](std::optional<Index> given, Index otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, lowest, highest) : otherwise;
  };
  const Index first = place(slice.start, step > 0 ? lowest : highest),
              span = place(slice.stop, step > 0 ? highest : lowest) - first;
  const Index count =
      span != 0 && (span > 0) == (step > 0) ? (std::abs(span) - 1) / std::abs(step) + 1 : 0;
  return {count == 0 ? 0 : first, count, count > 1 ? step : 1};
}

Range range_of(const Item& index, Index extent, Index axis) {
  if (const auto* slice = index.get_if<Slice>()) return range_of(*slice, extent);
  const Index place = *index.get_if<Index>();
  if (place >= -extent && place < extent) return {place < 0 ? place + extent : place, 1, 1};
  throw IndexError(
      fmt::format("index {} is out of range for axis {}, whose extent is {}", place, axis, extent));
}

/// A subscript, with an index for each axis.
class Subscript {
 public:
  /// The arguments are the array and the parts of the subscript.
  Subscript(const Arguments& arguments, Index rank) {
    for (std::size_t place = 1; place < arguments.size(); ++place) {
      const auto* ids = arguments[place].get_if<Ids>();
      const bool is_number = ids != nullptr && ids->rank() == 0;
      parts.push_back(is_number ? &numbers_.emplace_back(elements_of(*ids).front())
                                : &arguments[place]);
    }
    const Index axes = count<Index>() + count<Slice>() + count<Ids>();
    if (axes + count<None>() + count<Ellipsis>() != std::ssize(parts))
      throw IndexError("an index is a whole number, a slice, an array of integers, None or ...");
    if (count<Ids>() > 1) throw IndexError("only one axis can be indexed by an array");
    if (count<Ellipsis>() > 1) throw IndexError("a subscript can have only one ellipsis");
    if (axes > rank)
      throw IndexError(fmt::format("{} indices are too many for {} dimensions", axes, rank));
    ids_go_first = count<Ids>() == 1 && !picks_side_by_side();

    static const Item whole_axis = Slice{};
    auto rest = std::ranges::find_if(parts, &Item::is<Ellipsis>);
    if (rest != parts.end()) rest = parts.erase(rest);
    parts.insert(rest, static_cast<std::size_t>(rank - axes), &whole_axis);
  }

  template <class T>
  Index count() const {
    return std::ranges::count_if(parts, &Item::is<T>);
  }

  std::vector<const Item*> parts;
  /// NumPy's rule for an array and a number that something stands between.
  bool ids_go_first = false;

 private:
  bool picks_side_by_side() const {
    const auto picks = [](const Item* part) { return part->is<Index>() || part->is<Ids>(); };
    const auto first = std::ranges::find_if(parts, picks);
    return std::all_of(first, first + count<Index>() + count<Ids>(), picks);
  }

  std::list<Item> numbers_;  ///< that came as arrays of no dimensions
};

/// `pick(term, of_columns)` selects `count` rows or columns.
template <class Pick>
Value picked_along(const Value& a, Index axis, Index count, const Pick& pick) {
  Dims dims = a.dims;
  dims[axis] = count;
  const Index from_end = a.rank() - axis;
  if (from_end <= 2) return shaped(pick(a.term, from_end == 1 && a.rank() > 1), dims);
  if (!a.is_sparse()) return shaped(pick(with_rows_along(a, axis), false), dims);

  // The members of a sparse batch differ only in their values.
  const attr::Entries entries{entry_count(a.term)};
  Dims of_values = leading_dims(a);
  of_values.insert(of_values.end(), {entries.count, 1});
  const Value values = shaped(apply({WrittenOp::values, entries}, {a.term}), of_values);
  const TermPtr pattern =
      is_batch(a.term->type.kind) ? apply({WrittenOp::batch_sum}, {a.term}) : a.term;
  return shaped(apply({WrittenOp::with_values, entries},
                      {picked_along(values, axis, count, pick).term, pattern}),
                dims);
}

Value taken_along(const Value& a, Index axis, const Indices& ids) {
  return picked_along(a, axis, ids.size(), [&](const TermPtr& term, bool of_columns) {
    return write_take(of_columns ? WrittenOp::take_cols : WrittenOp::take_rows, term, ids);
  });
}

Value sliced_along(const Value& a, Index axis, const Range& range) {
  if (range.step != 1) {
    std::vector<Index> places(static_cast<std::size_t>(range.count));
    for (Index at = 0; at < range.count; ++at) places[at] = range.first + at * range.step;
    return taken_along(a, axis, list_of(ids_holding(std::move(places))));
  }
  if (range.count == a.dims[axis]) return a;
  if (range.count == 1 && a.rank() == 3 && axis == 0) {
    return shaped(apply({WrittenOp::slice, attr::Member{range.first}}, {a.term}),
                  {1, a.dims[1], a.dims[2]});
  }
  return picked_along(a, axis, range.count, [&](const TermPtr& term, bool of_columns) {
    const Shape& shape = term->type.shape;
    const attr::Block block = of_columns ? attr::Block{0, range.first, shape.rows, range.count}
                                         : attr::Block{range.first, 0, range.count, shape.cols};
    return apply({WrittenOp::block, block}, {term});
  });
}

Value part_of_value(Value a, const Subscript& subscript) {
  Dims dims;
  const Ids* ids = nullptr;
  Index axis = 0, place_of_ids = 0;
  for (const Item* part : subscript.parts) {
    if (part->is<None>()) {
      dims.push_back(1);
      continue;
    }
    if (part->is<Ids>()) {
      ids = part->get_if<Ids>();
      place_of_ids = std::ssize(dims);
      a = taken_along(a, axis, list_within(*ids, a.dims[axis]));
    } else {
      a = sliced_along(a, axis, range_of(*part, a.dims[axis], axis));
    }
    if (!part->is<Index>()) dims.push_back(a.dims[axis]);
    ++axis;
  }
  a = shaped(a.term, dims);
  if (ids == nullptr) return a;
  if (subscript.ids_go_first) a = moved_axis(a, std::exchange(place_of_ids, 0), 0);
  dims = a.dims;
  dims.insert(dims.erase(dims.begin() + place_of_ids), ids->dims.begin(), ids->dims.end());
  return shaped(a.term, dims);
}

/// The axes of `picks` take the place of that one.
Ids taken_along(const Ids& whole, Index axis, const Ids& picks) {
  const std::vector<Index> elements = elements_of(whole), places = elements_of(picks);
  const Index extent = whole.dims[axis], before = count_of(span_of(whole.dims).first(axis)),
              after = count_of(span_of(whole.dims).subspan(axis + 1));
  std::vector<Index> taken;
  for (Index outer = 0; outer < before; ++outer) {
    for (const Index place : places) {
      const Index row = outer * extent + range_of(Item(place), extent, axis).first;
      taken.insert(taken.end(), elements.begin() + row * after,
                   elements.begin() + (row + 1) * after);
    }
  }
  Dims dims = whole.dims;
  dims.insert(dims.erase(dims.begin() + axis), picks.dims.begin(), picks.dims.end());
  return ids_holding(std::move(taken), dims);
}

Ids part_of_ids(const Ids& given, const Subscript& subscript) {
  const Ids whole = in_memory(given);
  const Index size = whole.wide ? 8 : 4;
  Ids part{whole.data, whole.wide, {}, {}, whole.owner};
  const Ids* picks = nullptr;
  Index axis = 0, place_of_picks = 0;
  for (const Item* index : subscript.parts) {
    if (index->is<None>()) {
      part.dims.push_back(1);
      part.strides.push_back(0);
      continue;
    }
    const Index extent = whole.dims[axis], stride = whole.strides[axis];
    const Range range = index->is<Ids>() ? Range{0, extent, 1} : range_of(*index, extent, axis);
    ++axis;
    part.data += range.first * stride * size;
    if (index->is<Index>()) continue;
    if (index->is<Ids>()) {
      picks = index->get_if<Ids>();
      place_of_picks = subscript.ids_go_first ? 0 : part.rank();
    }
    const Index place = index->is<Ids>() ? place_of_picks : part.rank();
    part.dims.insert(part.dims.begin() + place, range.count);
    part.strides.insert(part.strides.begin() + place, range.step * stride);
  }
  return picks != nullptr ? taken_along(part, place_of_picks, *picks) : part;
}

Item subscripted(const Arguments& arguments) {
  if (const auto* ids = arguments[0].get_if<Ids>())
    return part_of_ids(*ids, Subscript(arguments, ids->rank()));
  const Value a = arguments.value(0);
  return part_of_value(a, Subscript(arguments, a.rank()));
}

Item take_along(const Arguments& arguments, Index from_end) {
  const Value a = arguments.array(0, 1);
  const Index axis = std::max<Index>(a.rank() - from_end, 0);
  const auto& ids = arguments.as<Ids>(1, "an array of integers");
  return taken_along(a, axis,
                     ids.rank() == 1 ? list_within(ids, a.dims[axis]) : arguments.indices(1));
}

/// `write` works on rows. The arguments are an array, indices, and last an axis or None.
template <class Write>
Value with_rows_written(const Arguments& arguments, const Write& write) {
  const Value a = arguments.array(0, 1);
  const std::size_t last = arguments.size() - 1;
  const Index usual = std::max<Index>(a.rank() - 2, 0);
  const Index axis = arguments.is_none(last)
                         ? usual
                         : checked_axis(arguments.integer(last), a.rank(), arguments.name);
  const Index listed = arguments.indices(1).size();
  if (arguments.is_none(last) && listed != a.dims[axis] && listed == a.dims[0]) {
    throw ShapeError(
        fmt::format("{}: the rows of the shape {} are its axis {}; for {} indices, give axis=0",
                    arguments.name, dims_text(a.dims), axis, listed));
  }
  if (axis == 0 && has_heads(a)) {
    const Value heads = heads_first(a, a.rank());
    return rows_first(shaped_like(heads, write(heads.term)), a.rank());
  }
  if (axis == usual) return shaped_like(a, write(a.term));
  const TermPtr rows = write(with_rows_along(densified(a), axis));
  Dims dims = a.dims;
  dims[axis] = rows->type.shape.rows;
  return shaped(rows, dims);
}

Item scatter(const Arguments& arguments) {
  const auto how = static_cast<Reduce>(arguments.choice(3, {"sum", "mean", "max", "min"}));
  return with_rows_written(arguments, [&](const TermPtr& rows) {
    return write_scatter(rows, arguments.indices(1), arguments.integer(2), how);
  });
}

Item softmax_in_segments(const Arguments& arguments) {
  return with_rows_written(arguments, [&](const TermPtr& rows) {
    return write_segment_softmax(rows, arguments.indices(1));
  });
}

Item assemble_elements(const Arguments& arguments) {
  const auto dofs = [&](std::size_t place) {
    return list_of(arguments.as<Ids>(place, "an array of integers"));
  };
  return with_leading({},
                      write_assembly(arguments.array(0, 3).term, dofs(1), dofs(2),
                                     arguments.integer(3), arguments.integer(4)),
                      Each::matrix);
}

}  // namespace

Operations indexing_operations() {
  return {{"getitem", subscripted},
          {"take_rows", [](const Arguments& a) { return take_along(a, 2); }},
          {"take_cols", [](const Arguments& a) { return take_along(a, 1); }},
          {"scatter_rows", scatter},
          {"segment_softmax", softmax_in_segments},
          {"assemble", assemble_elements}};
}

}  // namespace dsl::detail::python
