// Making a pattern: its rows are counted, the total is checked, and only then is it allocated.
#pragma once

#include <exception>
#include <vector>

#include "runtime/backend.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {

/// A pattern that was planned with 32-bit indices has too many entries for them.
struct IndicesTooNarrow : std::exception {};

struct PatternRequest {
  /// Where the pattern is to be built and stored.
  Device device() const { return queue != nullptr ? queue->device() : cpu(); }

  // Each throws `MemoryError`, and the check also `IndicesTooNarrow`.
  IndexArray new_offsets(Device on, Contents contents = Contents::any) const;
  void check_entries(Index entries, Device on) const;
  IndexArray new_columns(Index entries, Device on) const;

  Index rows = 0;
  Index cols = 0;
  bool wide = false;
  MemoryLimit limit = MemoryLimit();
  /// Where values on the pattern will live, if any do, and their bytes for each entry.
  const Queue* queue = nullptr;
  Index value_bytes = 0;
};

class PatternBuilder {
 public:
  using Columns = std::vector<Index>;

  explicit PatternBuilder(const PatternRequest& wanted);

  /// `list(i, columns)` appends the columns of row i, in order.
  template <class List>
  PatternPtr from_rows(double work, const List& list) {
    for_listed_rows(work, list,
                    [&](Index row, const Columns& listed) { set_count(row, std::ssize(listed)); });
    allocate_counted_entries();
    for_listed_rows(work, list, [&](Index row, const Columns& listed) {
      Index entry = offsets[row];
      for (const Index col : listed) columns.set(entry++, col);
    });
    return finished();
  }

  // The stages, for those who fill `columns` themselves.
  void set_count(Index row, Index count) const { offsets.set(row + 1, count); }
  /// Turns the counts into offsets, and returns their total.
  Index sum_counts() const;
  /// The same, but throws `MemoryError` with the total, or `IndicesTooNarrow`.
  Index check_counted_entries() const;
  void allocate_entries(Index entries);
  void allocate_counted_entries() { allocate_entries(check_counted_entries()); }
  PatternPtr finished(std::uint64_t identity = 0) const;

  const PatternRequest request;
  IndexArray offsets, columns;

 private:
  template <class List, class Use>
  void for_listed_rows(double work, const List& list, const Use& use) const {
    parallel_for(request.rows, work + static_cast<double>(request.rows),
                 [&](Index first, Index last) {
                   Columns listed;
                   for (Index row = first; row < last; ++row) {
                     listed.clear();
                     list(row, listed);
                     use(row, listed);
                   }
                 });
  }
};

}  // namespace dsl::detail
