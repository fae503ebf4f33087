// `Indices`, and the lists that a pattern has.
#include "api/indices.hpp"

#include <fmt/format.h>

#include "api/tensors/tensors.hpp"
#include "runtime/patterns/lists.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl {
namespace detail {
namespace {

template <class I>
PatternPtr checked_list(std::span<const I> ids, Device device) {
  I lowest = 0, highest = -1;
  for (const I id : ids) lowest = std::min(lowest, id), highest = std::max(highest, id);
  if (lowest < 0 || highest == max_index) {
    const auto bad = std::ranges::find_if(ids, [](Index id) { return id < 0 || id == max_index; });
    throw IndexError(fmt::format("Indices: index {}, at position {}, is {}", *bad,
                                 bad - ids.begin(), *bad < 0 ? "negative" : "past every extent"));
  }
  const Index length = std::ssize(ids), extent = Index{highest} + 1;
  const IndexArray given = IndexArray::borrowed(ids.data(), sizeof(I) == 8);
  const bool wide = needs_wide_indices(extent, length);
  if (wide == given.wide()) return new_list(given.sent_to(device, length), length, extent);
  const IndexArray fitted = given.copy(length, wide);
  return new_list(device.is_cpu() ? fitted : fitted.sent_to(device, length), length, extent);
}

/// On the pattern's device.
PatternPtr list_in(const Pattern& pattern, CsrArray array) {
  const Index entries = pattern.entries(), rows = pattern.rows();
  if (array == CsrArray::row_indices) return list_of_rows(pattern);
  if (array == CsrArray::row_offsets)
    return new_list(
        pattern.stored_offsets().copy(rows + 1, needs_wide_indices(entries + 1, rows + 1)),
        rows + 1, entries + 1);
  const IndexArray& columns =
      pattern.band() != nullptr ? pattern.columns() : pattern.stored_columns();
  return new_list(columns.copy(entries, needs_wide_indices(pattern.cols(), entries)), entries,
                  pattern.cols(), pattern.measures().columns);
}

}  // namespace

Indices csr_array(const TermPtr& sparse, CsrArray array) {
  const PatternPtr pattern = pattern_of(sparse);
  const PatternMemo::Key key{PatternMemo::Key::Kind::csr_array,
                             {pattern.get()},
                             {static_cast<Index>(array)},
                             pattern->device()};
  return Internals::make<Indices>(
      PatternMemo::get<Pattern>(key, [&] { return list_in(*pattern, array); }), cpu());
}

TermPtr pattern_term(WrittenOp op, DType dtype, PatternPtr pattern, Device device) {
  auto term = std::make_shared<Term>();
  term->operation.op = op;
  term->type = {dtype, Kind::sparse, {1, pattern->rows(), pattern->cols()}};
  term->array.pattern = std::move(pattern);
  term->array.device = device;
  return term;
}

PatternPtr checked_within(std::string_view call, const Indices& ids, Index extent,
                          std::string_view things) {
  if (extent < 0) throw ShapeError(fmt::format("{}: the extent {} is negative", call, extent));
  const PatternPtr& list = Internals::list(ids);
  if (indices_are_below(*list, extent)) return list_within(list, extent);
  Index e = 0;
  while (list->column(e) < extent) ++e;
  throw IndexError(fmt::format("{}: index {}, at position {}, is out of range for {} {}", call,
                               list->column(e), e, extent, things));
}

}  // namespace detail

Indices::Indices() { copy_from({}); }

Indices::Indices(std::initializer_list<Index> ids, Device device) : device_(device) {
  copy_from(ids);
}

void Indices::copy_from(detail::IndexList ids) {
  using namespace detail;
  backend_for(device_);
  list_ =
      ids.wide
          ? checked_list(std::span(static_cast<const std::int64_t*>(ids.data), ids.size), device_)
          : checked_list(std::span(static_cast<const std::int32_t*>(ids.data), ids.size), device_);
}

Index Indices::size() const { return list_->rows(); }

Index Indices::operator[](Index position) const {
  if (position < 0 || position >= size())
    throw IndexError(fmt::format("position {} is out of range for {} indices", position, size()));
  return list_->column(position);
}

std::vector<Index> Indices::to_vector() const {
  return list_->columns().visit(
      [&](const auto* ids) { return std::vector<Index>(ids, ids + size()); });
}

Indices Indices::to(Device device) const {
  detail::backend_for(device);
  return {detail::pattern_on(device, list_), device};
}

}  // namespace dsl
