// `Indices`, and the lists that a pattern has.
#include "api/indices.hpp"

#include <fmt/format.h>

#include "api/tensors/tensors.hpp"
#include "runtime/patterns/lists.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl {
namespace detail {
namespace {

template <class I>
PatternPtr checked_list(std::span<const I> ids) {
  I lowest = 0, highest = -1;
  for (const I id : ids) lowest = std::min(lowest, id), highest = std::max(highest, id);
  if (lowest < 0 || highest == max_index) {
    const auto bad = std::ranges::find_if(ids, [](Index id) { return id < 0 || id == max_index; });
    throw IndexError(fmt::format("Indices: index {}, at position {}, is {}", *bad,
                                 bad - ids.begin(), *bad < 0 ? "negative" : "past every extent"));
  }
  const Index length = std::ssize(ids), extent = Index{highest} + 1;
  const IndexArray given = IndexArray::borrowed(ids.data(), sizeof(I) == 8);
  return new_list(given.copy(length, needs_wide_indices(extent, length)), length, extent);
}

PatternPtr list_in(const Pattern& pattern, CsrArray array) {
  const Index entries = pattern.entries(), rows = pattern.rows();
  if (array == CsrArray::row_offsets)
    return new_list(pattern.offsets().copy(rows + 1, needs_wide_indices(entries + 1, rows + 1)),
                    rows + 1, entries + 1);
  if (array == CsrArray::col_indices)
    return new_list(pattern.columns().copy(entries, needs_wide_indices(pattern.cols(), entries)),
                    entries, pattern.cols());
  const bool wide = needs_wide_indices(rows, entries);
  MemoryLimit().check(IndexArray::bytes_for(entries, wide), [] { return "row_indices"; });
  const IndexArray ids(entries, wide);
  ids.visit_writable([&]<class I>(I* listed) {
    for (Index i = 0; i < rows; ++i)
      std::fill(listed + pattern.begin(i), listed + pattern.end(i), static_cast<I>(i));
  });
  return new_list(ids, entries, rows);
}

}  // namespace

Indices csr_array(const TermPtr& sparse, CsrArray array) {
  const PatternPtr pattern = pattern_of(sparse);
  const PatternMemo::Key key{
      PatternMemo::Key::Kind::csr_array, {pattern.get()}, {static_cast<Index>(array)}};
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
  // The list's own extent is a bound on its indices.
  for (Index e = 0; extent < list->cols() && e < list->rows(); ++e) {
    if (list->column(e) >= extent) {
      throw IndexError(fmt::format("{}: index {}, at position {}, is out of range for {} {}", call,
                                   list->column(e), e, extent, things));
    }
  }
  return list_within(list, extent);
}

}  // namespace detail

Indices::Indices() { copy_from({}); }

Indices::Indices(std::initializer_list<Index> ids, Device device) : device_(device) {
  copy_from(ids);
}

void Indices::copy_from(detail::IndexList ids) {
  using namespace detail;
  backend_for(device_);
  list_ = ids.wide ? checked_list(std::span(static_cast<const std::int64_t*>(ids.data), ids.size))
                   : checked_list(std::span(static_cast<const std::int32_t*>(ids.data), ids.size));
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
  return {list_, device};
}

}  // namespace dsl
