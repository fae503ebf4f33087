#include "runtime/patterns/lists.hpp"

#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "ir/operand.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "runtime/patterns/products/bits.hpp"

namespace dsl::detail {
namespace {

IndexArray room_for_list(Index length, bool wide, const MemoryLimit& limit = MemoryLimit()) {
  limit.check(IndexArray::bytes_for(length, wide),
              [&] { return fmt::format("a list of {} indices", length); });
  return {length, wide};
}

}  // namespace

PatternPtr new_list(const IndexArray& ids, Index length, Index extent) {
  const IndexArray offsets = room_for_list(length + 1, ids.wide());
  offsets.visit_writable([&]<class I>(I* first) { std::iota(first, first + length + 1, I{0}); });
  return std::make_shared<const Pattern>(length, extent, offsets, ids);
}

PatternPtr list_within(const PatternPtr& list, Index extent) {
  if (extent == list->cols()) return list;
  return PatternMemo::get<Pattern>({PatternMemo::Key::Kind::list, {list.get()}, {extent}}, [&] {
    const Pattern& fitted = list->with_width(needs_wide_indices(extent, list->rows()));
    return std::make_shared<const Pattern>(list->rows(), extent, fitted.offsets(),
                                           fitted.columns());
  });
}

PatternPtr list_by_formula(const PatternFormula& formula, const PatternRequest& request) {
  if (needs_wide_indices(request.cols, request.rows) && !request.wide) throw IndicesTooNarrow();
  const IndexArray ids = room_for_list(request.rows, request.wide, request.limit);
  const Index down = formula.arguments[0], across = formula.arguments[1];
  parallel_for_each(request.rows, 8 * static_cast<double>(request.rows), [&](Index e) {
    if (formula.op == PatternOp::repeating) return ids.set(e, e / down % request.cols);
    const Index within = e % (down * across);
    ids.set(e, e - within + within % down * across + within / down);
  });
  return new_list(ids, request.rows, request.cols);
}

PatternPtr first_places_in(const Pattern& list, bool wide) {
  const Index length = list.rows();
  const IndexArray places = room_for_list(length, wide);
  const int log_slots = static_cast<int>(std::bit_width(static_cast<Bits>(length))) + 1;
  const Index slots = Index{1} << log_slots;
  const IndexArray table = room_for_list(slots, places.wide());
  places.visit_writable([&]<class I>(I* first_places) {
    I* const held = table.writable<I>();
    std::fill_n(held, slots, -1);
    list.columns().visit([&](const auto* ids) {
      for (I e = 0; e < length; ++e) {
        Index slot = hashed_slot(ids[e], log_slots);
        while (held[slot] >= 0 && ids[held[slot]] != ids[e]) slot = (slot + 1) & (slots - 1);
        if (held[slot] < 0) held[slot] = e;
        first_places[e] = held[slot];
      }
    });
  });
  return new_list(places, length, length);
}

PatternPtr first_uses_in(const PatternRequest& request, const Pattern& list,
                         const Pattern& places) {
  PatternBuilder builder(request);
  const Index length = request.rows;
  places.columns().visit([&](const auto* first_places) {
    builder.offsets.visit_writable([&]<class I>(I* offsets) {
      for (Index e = 0; e < length; ++e) offsets[e + 1] = first_places[e] == e ? 1 : 0;
      builder.allocate_counted_entries();
      list.columns().visit([&, columns = builder.columns.writable<I>()](const auto* ids) {
        for (Index e = 0; e < length; ++e) {
          if (first_places[e] == e) columns[offsets[e]] = static_cast<I>(ids[e]);
        }
      });
    });
  });
  return builder.finished();
}

PatternPtr ranks_in(const Pattern& list) {
  return PatternMemo::get<Pattern>({PatternMemo::Key::Kind::list, {&list}, {none}}, [&] {
    const PatternPtr places = first_places_in(list, list.wide());
    const IndexArray ranks =
        room_for_list(list.rows(), needs_wide_indices(list.rows(), list.rows()));
    for (Index e = 0, next = 0; e < list.rows(); ++e)
      ranks.set(e, places->column(e) == e ? next++ : ranks[places->column(e)]);
    return new_list(ranks, list.rows(), list.rows());
  });
}

IndexMapPtr indices_by_column(const Pattern& list, const Pattern& pattern,
                              const MemoryLimit& limit) {
  IndexMapPtr map = new_index_map(pattern.entries(), list, limit);
  map->visit_writable([&]<class I>(I* composed) {
    pattern.columns().visit([&, ids = list.columns().as<I>()](const auto* columns) {
      parallel_for_each(pattern.entries(), static_cast<double>(pattern.entries()),
                        [=](Index entry) { composed[entry] = ids[columns[entry]]; });
    });
  });
  return map;
}

}  // namespace dsl::detail
