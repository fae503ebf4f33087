// The positions that a sparse matrix stores. A pattern never changes.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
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
  Index longest_row = 0;
  WorkCounts gpu_counts;
  DeviceCopies gpu_items;
};

/// The caller's CSR arrays on a GPU.
struct GpuIndices {
  int ordinal;
  const void *offsets, *columns;
  Index longest_column_bound;
  std::function<IndexArray()> download_columns;
};

/// Its row offsets are always on the host, which divides the work by them. Its columns are on the
/// host, on a GPU, or implied by a band; in the last two cases the host lists them on first use.
class Pattern {
 public:
  using Storage = std::variant<IndexArray, GpuIndices, Band>;

  /// The arrays must be valid: sorted rows with no duplicates. Patterns that are given one
  /// `identity` must be equal.
  Pattern(Index rows, Index cols, IndexArray offsets, Storage columns, std::uint64_t identity = 0);
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern();

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index entries() const { return entries_; }
  bool wide() const { return offsets_.wide(); }
  std::uint64_t identity() const { return identity_; }
  const IndexArray& offsets() const { return offsets_; }
  /// Call it before a parallel loop or a run, so that neither has to list them.
  const IndexArray& columns() const {
    const IndexArray* const listed = host_columns_.load(std::memory_order_acquire);
    return listed != nullptr ? *listed : list_columns();
  }
  bool has_host_columns() const { return host_columns_ != nullptr; }
  const Band* band() const { return std::get_if<Band>(&storage_); }
  /// Null unless it is stored on that GPU.
  const GpuIndices* on_gpu(int ordinal) const;
  /// Whether it needs none of the caller's memory.
  bool owned() const { return offsets_.owned() && !std::holds_alternative<GpuIndices>(storage_); }
  /// Of its arrays, once they are listed.
  Index bytes() const { return IndexArray::bytes_for(rows_ + 1 + entries_, wide()); }
  const Tiling& tiling() const { return tiling_; }
  Tiling::Piece piece(Index index) const;
  PatternSize size() const { return {entries_, tiling_.counts(), tiling_.gpu_counts}; }

  Index begin(Index row) const { return offsets_[row]; }
  Index end(Index row) const { return offsets_[row + 1]; }
  Index length(Index row) const { return end(row) - begin(row); }
  Index column(Index entry) const { return columns()[entry]; }

  /// As the left factor of a product.
  bool names_few_rows() const {
    return detail::names_few_rows(static_cast<double>(rows_), static_cast<double>(cols_),
                                  static_cast<double>(entries_));
  }
  /// No column has more entries. The first call takes a pass over them.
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

 private:
  friend class PatternMemo;

  const IndexArray& list_columns() const;

  Index rows_, cols_;
  IndexArray offsets_;
  Storage storage_;
  mutable std::atomic<const IndexArray*> host_columns_;
  mutable IndexArray listed_columns_;
  Index entries_;
  std::uint64_t identity_;
  Tiling tiling_;
  mutable std::atomic<Index> longest_column_bound_ = -1;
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
