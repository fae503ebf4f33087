// The positions that a sparse matrix stores. A pattern never changes.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "ir/work.hpp"
#include "runtime/patterns/band.hpp"
#include "runtime/patterns/index_array.hpp"

namespace dsl::detail {

/// A pattern's work items: tiles of whole rows, and the pieces of rows too long for one.
struct Tiling {
  struct Rows {
    Index first, last;
  };
  struct Piece {
    Index long_row, first_entry, last_entry;
  };
  struct LongRow {
    Index row, first_piece, last_piece;
  };

  WorkCounts counts() const { return {std::ssize(tiles), std::ssize(long_rows), pieces}; }

  std::vector<Rows> tiles;
  std::vector<LongRow> long_rows;
  Index pieces = 0;  ///< which are not listed, as a large band has very many
};

/// Of a pattern's rows, or of its columns.
struct LineLengths {
  Index longest = 0;     ///< may be only a bound, where columns shared their counts
  Index long_lines = 0;  ///< those that a GPU cuts; `none` if the shared counts cannot tell
  Index pieces = 0;      ///< that it cuts them into
};

/// How many counts to keep for the columns. Where there are far more columns than entries, some
/// share one, and an odd number keeps columns at round strides apart.
inline Index column_counts_for(Index cols, Index entries) { return std::min(cols, entries) | 1; }

/// What the lengths of so many counts tell of the columns.
inline LineLengths of_shared_counts(const LineLengths& lengths, Index counts, Index cols) {
  return counts >= cols || lengths.long_lines == 0 ? lengths
                                                   : LineLengths{lengths.longest, none, none};
}

/// All that the host knows of a pattern that a GPU stores.
struct PatternMeasures {
  Index entries = 0;
  LineLengths rows;
  std::optional<LineLengths> columns = {};
};

/// It is stored on the host or on a GPU, or else its offsets are on the host and a band implies its
/// columns. The host lists what it lacks when it first reads it.
class Pattern {
 public:
  using Storage = std::variant<IndexArray, Band>;

  /// The arrays must be valid: sorted rows with no duplicates. Patterns that are given one
  /// `identity` must be equal.
  Pattern(Index rows, Index cols, IndexArray offsets, Storage columns, std::uint64_t identity = 0);
  /// The same, on any device. The host measures its own patterns' rows again.
  Pattern(Index rows, Index cols, IndexArray offsets, Storage columns,
          const PatternMeasures& measures, std::uint64_t identity = 0);
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern();

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index entries() const { return entries_; }
  bool wide() const { return offsets_.wide(); }
  std::uint64_t identity() const { return identity_; }
  Device device() const { return device_; }
  /// Whether each row has one entry.
  bool is_list() const { return entries_ == rows_ && longest_row() <= 1; }
  const Band* band() const { return std::get_if<Band>(&storage_); }
  /// Whether it needs none of the caller's memory.
  bool owned() const { return offsets_.owned(); }
  /// Of its arrays, once they are listed.
  Index bytes() const { return IndexArray::bytes_for(rows_ + 1 + entries_, wide()); }
  PatternSize size() const;
  const LineLengths& row_lengths() const { return row_lengths_; }
  Index longest_row() const { return row_lengths_.longest; }
  PatternMeasures measures() const;

  // On its own device. A band stores no columns.
  const IndexArray& stored_offsets() const { return offsets_; }
  const IndexArray& stored_columns() const { return std::get<IndexArray>(storage_); }

  // From here to `column`, all is on the host, and so downloads a GPU's pattern.
  /// An equal pattern there, which does not keep this one alive. Only for one on a GPU.
  const std::shared_ptr<const Pattern>& downloaded() const;
  const IndexArray& offsets() const { return device_.is_cpu() ? offsets_ : downloaded()->offsets_; }
  /// Call it before a parallel loop or a run, so that neither has to list anything.
  const IndexArray& columns() const {
    const IndexArray* const listed = host_columns_.load(std::memory_order_acquire);
    return listed != nullptr ? *listed : list_columns();
  }
  bool has_host_columns() const { return host_columns_ != nullptr; }
  const Tiling& tiling() const { return device_.is_cpu() ? tiling_ : downloaded()->tiling_; }
  Tiling::Piece piece(Index index) const;

  Index begin(Index row) const { return offsets()[row]; }
  Index end(Index row) const { return offsets()[row + 1]; }
  Index length(Index row) const { return end(row) - begin(row); }
  Index column(Index entry) const { return columns()[entry]; }

  /// As the left factor of a product.
  bool names_few_rows() const {
    return detail::names_few_rows(static_cast<double>(rows_), static_cast<double>(cols_),
                                  static_cast<double>(entries_));
  }
  /// The first call may take a pass over the entries. Not for a band.
  LineLengths column_lengths() const;
  /// No column has more entries.
  Index longest_column_bound() const;

  /// The first entry of the row whose column is at least `col`.
  Index lower_bound(Index row, Index col) const;
  /// The entry at a position, or -1.
  Index find(Index row, Index col) const;
  bool same_positions(const Pattern& other) const;
  /// Another object with its arrays and its identity, which does not keep this one alive.
  std::shared_ptr<const Pattern> alias() const;

  /// This pattern, or a copy with indices of the other width that lives as long. They must fit.
  const Pattern& with_width(bool wide_indices) const;
  /// An equal pattern with its identity and arrays of its own, on any device. Not for a band.
  std::shared_ptr<const Pattern> sent_to(Device to) const;

  // What GPUs work out from it on first use.
  DeviceCopies gpu_items, gpu_band_columns;

 private:
  friend class PatternMemo;

  const IndexArray& list_columns() const;

  Index rows_, cols_;
  IndexArray offsets_;
  Storage storage_;
  Device device_;
  mutable std::atomic<const IndexArray*> host_columns_;
  mutable IndexArray listed_columns_;
  mutable std::shared_ptr<const Pattern> downloaded_;
  Index entries_;
  std::uint64_t identity_;
  LineLengths row_lengths_;
  mutable std::optional<LineLengths> column_lengths_;
  Tiling tiling_;
  mutable std::atomic<bool> memoized_ = false;
  mutable std::unique_ptr<const Pattern> other_width_;
};

using PatternPtr = std::shared_ptr<const Pattern>;

/// A pattern with more entries has 64-bit indices. It is a little under 2^31, where cuSPARSE starts
/// to fail. Tests lower it.
extern constinit std::atomic<Index> most_narrow_entries;

/// Whether a pattern needs 64-bit indices.
bool needs_wide_indices(Index cols, Index entries);

}  // namespace dsl::detail
