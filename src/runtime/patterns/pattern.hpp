// The positions that a sparse matrix stores, in CSR form. A pattern never changes.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "ir/work.hpp"
#include "runtime/memory/device_copies.hpp"

namespace dsl::detail {

/// 32- or 64-bit integers.
class IndexArray {
 public:
  IndexArray() = default;
  IndexArray(Index size, bool wide);
  /// The caller's array, which is only ever read.
  static IndexArray borrowed(const void* data, bool wide);

  /// Room for the host's copy of the caller's array on a GPU, which that GPU goes on reading.
  static IndexArray mirroring(const void* on_gpu, int ordinal, Index size, bool wide);

  /// The first `size` indices, in memory of their own.
  IndexArray copy(Index size, bool wide) const;

  static Index bytes_for(Index size, bool wide);

  Index operator[](Index at) const {
    return wide_ ? as<std::int64_t>()[at] : as<std::int32_t>()[at];
  }

  void set(Index at, Index value) const {
    if (wide_) {
      static_cast<std::int64_t*>(writable_data())[at] = value;
    } else {
      static_cast<std::int32_t*>(writable_data())[at] = static_cast<std::int32_t>(value);
    }
  }

  template <class I>
  const I* as() const {
    return static_cast<const I*>(data_);
  }
  /// Calls `body` with a pointer of the array's own width.
  template <class Body>
  decltype(auto) visit(const Body& body) const {
    return wide_ ? body(as<std::int64_t>()) : body(as<std::int32_t>());
  }
  const void* data() const { return data_; }
  bool wide() const { return wide_; }
  /// Whether it needs none of the caller's memory.
  bool owned() const { return std::holds_alternative<Owned>(residence_); }

  /// The caller's own array on that GPU, if kernels can read it there.
  const void* borrowed_on(int ordinal) const;

  // These three are not for a borrowed array.
  void* writable_data() const { return const_cast<void*>(data_); }
  Index bytes() const { return storage_->bytes; }
  const DeviceCopies& copies() const { return storage_->copies; }

 private:
  // Where the indices are stored. The host has a copy of those on a GPU.
  struct Owned {};
  struct BorrowedOnHost {};
  struct BorrowedOnGpu {
    const void* data;
    int ordinal;
  };

  struct Storage {
    std::shared_ptr<void> memory;
    Index bytes = 0;
    DeviceCopies copies;
  };

  std::shared_ptr<const Storage> storage_;
  const void* data_ = nullptr;
  bool wide_ = false;
  std::variant<BorrowedOnHost, BorrowedOnGpu, Owned> residence_;
};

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

  WorkCounts counts() const {
    return {std::ssize(tiles), std::ssize(long_rows), std::ssize(pieces)};
  }

  std::vector<Rows> tiles;
  std::vector<Piece> pieces;
  std::vector<LongRow> long_rows;
  Index longest_row = 0;
  WorkCounts gpu_counts;
  DeviceCopies gpu_items;
};

class Pattern {
 public:
  /// The arrays must be valid: sorted rows with no duplicates. Patterns that are given one
  /// `identity` must be equal.
  Pattern(Index rows, Index cols, IndexArray offsets, IndexArray columns,
          std::uint64_t identity = 0);
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern();

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index entries() const { return entries_; }
  bool wide() const { return offsets_.wide(); }
  std::uint64_t identity() const { return identity_; }
  const IndexArray& offsets() const { return offsets_; }
  const IndexArray& columns() const { return columns_; }
  const Tiling& tiling() const { return tiling_; }
  PatternSize size() const { return {entries_, tiling_.counts(), tiling_.gpu_counts}; }

  Index begin(Index row) const { return offsets_[row]; }
  Index end(Index row) const { return offsets_[row + 1]; }
  Index length(Index row) const { return end(row) - begin(row); }
  Index column(Index entry) const { return columns_[entry]; }

  /// No column has more entries. The first call takes a pass over them.
  Index longest_column_bound() const;

  /// The first entry of the row whose column is at least `col`.
  Index lower_bound(Index row, Index col) const;
  /// The entry at a position, or -1.
  Index find(Index row, Index col) const;
  bool same_positions(const Pattern& other) const;

  /// This pattern, or a copy with indices of the other width that lives as long. They must fit.
  const Pattern& with_width(bool wide_indices) const;

 private:
  friend class PatternMemo;

  Index rows_, cols_;
  IndexArray offsets_, columns_;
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
