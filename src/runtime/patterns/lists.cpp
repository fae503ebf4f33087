#include "runtime/patterns/lists.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ir/operand.hpp"
#include "runtime/patterns/device_patterns.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "runtime/patterns/products/bits.hpp"

namespace dsl::detail {
namespace {

IndexArray room_for_list(Index length, bool wide, Device device,
                         const MemoryLimit& limit = MemoryLimit()) {
  limit.on(queue_for(device)).check(IndexArray::bytes_for(length, wide), [&] {
    return fmt::format("a list of {} indices", length);
  });
  return {length, wide, device};
}

/// Asking a GPU takes a wait, so that is done once.
template <class Ask>
bool answer_on(Device device, const PatternMemo::Key& question, const Ask& ask) {
  if (device.is_cpu()) return ask();
  return *PatternMemo::get<bool>(question, [&] { return std::make_shared<const bool>(ask()); });
}

bool repeats_an_index(const Pattern& list) {
  const Index length = list.rows();
  const PatternPtr places = first_places_in(list, list.wide(), list.device());
  if (list.device().is_cuda()) {
    return !places->same_positions(
        *new_list(IndexArray::counting(length, list.wide(), list.device()), length, length));
  }
  for (Index e = 0; e < length; ++e) {
    if (places->column(e) != e) return true;
  }
  return false;
}

}  // namespace

PatternPtr new_list(const IndexArray& ids, Index length, Index extent,
                    const std::optional<LineLengths>& repeats) {
  return std::make_shared<const Pattern>(
      length, extent, IndexArray::counting(length + 1, ids.wide(), ids.device()), ids,
      PatternMeasures{length, {std::min<Index>(length, 1)}, repeats});
}

PatternPtr list_of_rows(const Pattern& pattern) {
  const Index entries = pattern.entries(), rows = pattern.rows();
  const IndexArray ids =
      room_for_list(entries, needs_wide_indices(rows, entries), pattern.device());
  if (const DevicePatterns* gpu = patterns_on(pattern.device())) {
    gpu->list_rows(pattern, ids);
  } else {
    ids.visit_writable([&]<class I>(I* listed) {
      for (Index i = 0; i < rows; ++i)
        std::fill(listed + pattern.begin(i), listed + pattern.end(i), static_cast<I>(i));
    });
  }
  return new_list(ids, entries, rows, pattern.row_lengths());
}

bool indices_are_below(const Pattern& list, Index extent) {
  if (list.cols() <= extent) return true;
  return answer_on(list.device(), {PatternMemo::Key::Kind::list_range, {&list}, {extent}}, [&] {
    if (const DevicePatterns* gpu = patterns_on(list.device()))
      return gpu->indices_are_below(list, extent);
    return list.columns().visit([&](const auto* ids) {
      return std::all_of(ids, ids + list.rows(), [&](Index id) { return id < extent; });
    });
  });
}

bool has_repeats(const Pattern& list) {
  return answer_on(list.device(), {PatternMemo::Key::Kind::list_repeats, {&list}},
                   [&] { return repeats_an_index(list); });
}

bool share_an_index(const Pattern& a, const Pattern& b) {
  const Device device = gpu_among(a.device(), b.device());
  return answer_on(device, {PatternMemo::Key::Kind::list_repeats, {&a, &b}}, [&] {
    const Index length = a.rows() + b.rows();
    const PatternRequest both{length, a.cols(), needs_wide_indices(a.cols(), length), MemoryLimit(),
                              &queue_for(device)};
    return repeats_an_index(
        *stacked_pattern(both, std::array<PlacedPattern, 2>{{{&a, 0, 0}, {&b, a.rows(), 0}}}));
  });
}

PatternPtr list_within(const PatternPtr& list, Index extent) {
  if (extent == list->cols()) return list;
  const PatternMemo::Key key{PatternMemo::Key::Kind::list, {list.get()}, {extent}, list->device()};
  return PatternMemo::get<Pattern>(key, [&] {
    const Pattern& fitted = list->with_width(needs_wide_indices(extent, list->rows()));
    return std::make_shared<const Pattern>(list->rows(), extent, fitted.stored_offsets(),
                                           fitted.stored_columns(), list->measures());
  });
}

PatternPtr list_by_formula(const PatternFormula& formula, const PatternRequest& request) {
  if (needs_wide_indices(request.cols, request.rows) && !request.wide) throw IndicesTooNarrow();
  const IndexArray ids = room_for_list(request.rows, request.wide, request.device(), request.limit);
  if (const DevicePatterns* gpu = patterns_on(request.device())) {
    gpu->list_by_formula(formula, ids);
    return new_list(ids, request.rows, request.cols);
  }
  const Index down = formula.arguments[0], across = formula.arguments[1];
  parallel_for_each(request.rows, 8 * static_cast<double>(request.rows), [&](Index e) {
    if (formula.op == PatternOp::repeating) return ids.set(e, e / down % request.cols);
    const Index within = e % (down * across);
    ids.set(e, e - within + within % down * across + within / down);
  });
  return new_list(ids, request.rows, request.cols);
}

PatternPtr first_places_in(const Pattern& list, bool wide, Device device) {
  const Index length = list.rows();
  const IndexArray places = room_for_list(length, wide, device);
  if (const DevicePatterns* gpu = patterns_on(device)) {
    gpu->list_first_places(list, places);
    return new_list(places, length, length);
  }
  const int log_slots = static_cast<int>(std::bit_width(static_cast<Bits>(length))) + 1;
  const Index slots = Index{1} << log_slots;
  const IndexArray table = room_for_list(slots, places.wide(), cpu());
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
  if (const DevicePatterns* gpu = patterns_on(request.device()))
    return gpu->first_uses_in(request, list, places);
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
  const Device device = list.device();
  return PatternMemo::get<Pattern>({PatternMemo::Key::Kind::list, {&list}, {none}, device}, [&] {
    const PatternPtr places = first_places_in(list, list.wide(), device);
    const IndexArray ranks =
        room_for_list(list.rows(), needs_wide_indices(list.rows(), list.rows()), device);
    if (const DevicePatterns* gpu = patterns_on(device)) {
      gpu->list_ranks(*places, ranks);
    } else {
      for (Index e = 0, next = 0; e < list.rows(); ++e)
        ranks.set(e, places->column(e) == e ? next++ : ranks[places->column(e)]);
    }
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
