#include "runtime/patterns/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <span>

#include "graph/sizes/shapes.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl::detail {
namespace {

constinit std::atomic<std::uint64_t> last_identity = 0;

/// The first row from `row` on that may be long, end the tile that starts at `top`, or be the last.
/// Rows are passed over a stretch at a time, in vector instructions.
template <class I>
Index skip_short_rows(const I* offsets, Index top, Index row, Index rows, Index& longest) {
  constexpr Index stretch = 16;
  if ((row - top) % stretch != 0) return row;
  for (; row + stretch < rows &&
         row + stretch - top + offsets[row + stretch] - offsets[top] < pattern_tile_weight;
       row += stretch) {
    I most = 0;
    for (Index at = row; at < row + stretch; ++at)
      most = std::max<I>(most, offsets[at + 1] - offsets[at]);
    if (most > gpu_piece_length) break;
    longest = std::max<Index>(longest, most);
  }
  return row;
}

template <class I>
Tiling tiling_of(Index rows, const I* offsets) {
  Tiling tiling;
  Index first = 0;
  const auto end_tile = [&](Index last) {
    if (last > first) tiling.tiles.push_back({first, last});
    first = last;
  };
  for (Index row = 0; row < rows; ++row) {
    row = skip_short_rows(offsets, first, row, rows, tiling.longest_row);
    const Index begin = offsets[row], end = offsets[row + 1];
    tiling.longest_row = std::max(tiling.longest_row, end - begin);
    if (end - begin > gpu_piece_length) {
      ++tiling.gpu_counts.long_rows;
      tiling.gpu_counts.pieces += ceil_div(end - begin, gpu_piece_length);
    }
    if (end - begin > pattern_piece_length) {
      end_tile(row);
      first = row + 1;
      const Index first_piece = tiling.pieces;
      tiling.pieces += ceil_div(end - begin, pattern_piece_length);
      tiling.long_rows.push_back({row, first_piece, tiling.pieces});
    } else if ((row + 1 - first) + (end - offsets[first]) >= pattern_tile_weight) {
      end_tile(row + 1);
    }
  }
  end_tile(rows);
  tiling.gpu_counts.tiles = rows - tiling.gpu_counts.long_rows;
  return tiling;
}

IndexArray columns_of(const Band& band, Index entries, bool wide) {
  MemoryLimit().check(IndexArray::bytes_for(entries, wide), [&] {
    return fmt::format("listing the {} entries of a {}x{} band", entries, band.rows, band.cols);
  });
  IndexArray columns(entries, wide);
  for (Index row = 0, entry = 0; row < band.rows; ++row) {
    for (Index col = band.first(row), last = band.last(row); col < last; ++col)
      columns.set(entry++, col);
  }
  return columns;
}

}  // namespace

Pattern::Pattern(Index rows, Index cols, IndexArray offsets, Storage columns,
                 std::uint64_t identity)
    : rows_(rows),
      cols_(cols),
      offsets_(std::move(offsets)),
      storage_(std::move(columns)),
      host_columns_(std::get_if<IndexArray>(&storage_)),
      entries_(offsets_[rows]),
      identity_(identity != 0 ? identity : ++last_identity),
      tiling_(offsets_.visit([&](const auto* listed) { return tiling_of(rows, listed); })) {}

Pattern::~Pattern() {
  if (memoized_) PatternMemo::forget(this);
}

const GpuIndices* Pattern::on_gpu(int ordinal) const {
  const auto* indices = std::get_if<GpuIndices>(&storage_);
  return indices != nullptr && indices->ordinal == ordinal ? indices : nullptr;
}

const IndexArray& Pattern::list_columns() const {
  IndexArray listed = band() != nullptr ? columns_of(*band(), entries_, wide())
                                        : std::get<GpuIndices>(storage_).download_columns();
  const auto lock = hold(Lock::patterns);
  if (host_columns_ == nullptr) {
    listed_columns_ = std::move(listed);
    host_columns_ = &listed_columns_;
  }
  return listed_columns_;
}

Tiling::Piece Pattern::piece(Index index) const {
  const auto row =
      std::ranges::upper_bound(tiling_.long_rows, index, {}, &Tiling::LongRow::last_piece);
  const Index first = begin(row->row) + (index - row->first_piece) * pattern_piece_length;
  return {row - tiling_.long_rows.begin(), first,
          std::min(first + pattern_piece_length, end(row->row))};
}

Index Pattern::longest_column_bound() const {
  if (band() != nullptr) return band()->longest_column_bound();
  if (const auto* indices = std::get_if<GpuIndices>(&storage_))
    return indices->longest_column_bound;
  if (const Index known = longest_column_bound_; known >= 0) return known;
  // Where there are far more columns than entries, some share a count. An odd number of counts
  // keeps columns at round strides apart.
  std::vector<Index> counts(std::min(cols_, entries_) | 1);
  const Index size = std::ssize(counts);
  columns().visit([&](const auto* listed) {
    for (const Index col : std::span(listed, entries_)) ++counts[col < size ? col : col % size];
  });
  return longest_column_bound_ = std::ranges::max(counts);
}

Index Pattern::lower_bound(Index row, Index col) const {
  return columns().visit([&](const auto* listed) -> Index {
    return std::lower_bound(listed + begin(row), listed + end(row), col) - listed;
  });
}

Index Pattern::find(Index row, Index col) const {
  if (row < 0 || row >= rows_) return -1;
  const Index entry = lower_bound(row, col);
  return entry < end(row) && column(entry) == col ? entry : -1;
}

bool Pattern::same_positions(const Pattern& other) const {
  if (identity_ == other.identity_) return true;
  if (rows_ != other.rows_ || cols_ != other.cols_ || entries_ != other.entries_) return false;
  if (band() != nullptr && other.band() != nullptr && *band() == *other.band()) return true;
  return offsets_.starts_like(other.offsets_, rows_) &&
         columns().starts_like(other.columns(), entries_);
}

PatternPtr Pattern::alias() const {
  return std::make_shared<Pattern>(rows_, cols_, offsets_, storage_, identity_);
}

const Pattern& Pattern::with_width(bool wide_indices) const {
  if (wide_indices == wide()) return *this;
  if (const auto lock = hold(Lock::patterns); other_width_) return *other_width_;
  auto copy = std::make_unique<const Pattern>(rows_, cols_, offsets_.copy(rows_ + 1, wide_indices),
                                              columns().copy(entries_, wide_indices));
  const auto lock = hold(Lock::patterns);
  if (!other_width_) other_width_ = std::move(copy);
  return *other_width_;
}

constinit std::atomic<Index> most_narrow_entries = (Index{1} << 31) - (Index{1} << 20);

bool needs_wide_indices(Index cols, Index entries) {
  return cols > std::numeric_limits<std::int32_t>::max() || entries > most_narrow_entries;
}

}  // namespace dsl::detail
