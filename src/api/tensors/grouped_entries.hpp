// Entries that are grouped by row, in any order within it, on their way into a sparse tensor.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "api/tensors/tensors.hpp"
#include "codegen/prelude/tensors/duplicate_sum.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {

template <class T>
class GroupedEntries {
 public:
  struct Entry {
    Index col;
    T value;
  };

  explicit GroupedEntries(Index entries) {
    const Index bytes = saturating_product(entries, sizeof(Entry));
    MemoryLimit().check(bytes, [] { return "sorting a sparse matrix's entries"; });
    memory_ = allocate_host(bytes);
  }

  Entry* entries() const { return static_cast<Entry*>(memory_.get()); }

  /// Sorts each row and sums its duplicates, in the order that they were given. Row i starts at
  /// `offsets[i]`.
  TermPtr to_tensor(const Type& type, Device device, std::span<const Index> offsets) const {
    const Index rows = type.shape.rows, given = offsets[rows];
    const double work = 16 * static_cast<double>(given);
    std::vector<Index> kept(rows + 1);
    parallel_for_each(rows, work, [&](Index i) {
      kept[i + 1] = sort_and_sum({entries() + offsets[i], entries() + offsets[i + 1]});
    });
    std::partial_sum(kept.begin(), kept.end(), kept.begin());

    const bool wide = needs_wide_indices(type.shape.cols, kept.back());
    const IndexArray columns(kept.back(), wide);
    const auto pattern = std::make_shared<Pattern>(
        rows, type.shape.cols, IndexArray::borrowed(kept.data(), true).copy(rows + 1, wide),
        columns);
    const TermPtr tensor = new_tensor(type, cpu(), Contents::any, pattern);
    with_storage_type(type.dtype, [&]<class To>(To) {
      To* const values = operand_of(*tensor).as<To>();
      parallel_for_each(rows, work, [&](Index i) {
        const Entry* from = entries() + offsets[i];
        for (Index entry = kept[i]; entry < kept[i + 1]; ++entry, ++from) {
          columns.set(entry, from->col);
          values[entry] = static_cast<To>(from->value);
        }
      });
    });
    return moved_to(tensor, device);
  }

 private:
  /// Returns how many are left, at the front.
  static Index sort_and_sum(std::span<Entry> row) {
    constexpr std::size_t longest_inserted = 64;
    if (row.size() <= longest_inserted) {
      for (std::size_t at = 1; at < row.size(); ++at) {
        const Entry entry = row[at];
        std::size_t place = at;
        for (; place > 0 && row[place - 1].col > entry.col; --place) row[place] = row[place - 1];
        row[place] = entry;
      }
    } else if (!std::ranges::is_sorted(row, {}, &Entry::col)) {
      std::ranges::stable_sort(row, {}, &Entry::col);
    }
    Index kept = 0;
    for (auto entry = row.begin(); entry != row.end();) {
      Entry& first = row[kept++] = *entry++;
      if (entry == row.end() || entry->col != first.col) continue;
      prelude::DuplicateSum sum(first.value);
      for (; entry != row.end() && entry->col == first.col; ++entry) sum.add(entry->value);
      first.value = static_cast<T>(sum.total());
    }
    return kept;
  }

  std::shared_ptr<void> memory_;
};

}  // namespace dsl::detail
