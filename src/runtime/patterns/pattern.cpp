#include "runtime/patterns/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <span>

#include "graph/sizes/shapes.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/device_patterns.hpp"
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

void add_line(LineLengths& lengths, Index length) {
  lengths.longest = std::max(lengths.longest, length);
  if (length <= gpu_piece_length) return;
  ++lengths.long_lines;
  lengths.pieces += ceil_div(length, gpu_piece_length);
}

template <class I>
Tiling tiling_of(Index rows, const I* offsets, LineLengths& measured) {
  LineLengths lengths;
  Tiling tiling;
  Index first = 0;
  const auto end_tile = [&](Index last) {
    if (last > first) tiling.tiles.push_back({first, last});
    first = last;
  };
  for (Index row = 0; row < rows; ++row) {
    row = skip_short_rows(offsets, first, row, rows, lengths.longest);
    const Index begin = offsets[row], end = offsets[row + 1];
    add_line(lengths, end - begin);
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
  measured = lengths;
  return tiling;
}

IndexArray listed_band(const Band& band, Index entries, bool wide) {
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

LineLengths count_columns(const Pattern& pattern) {
  std::vector<Index> counts(column_counts_for(pattern.cols(), pattern.entries()));
  const Index size = std::ssize(counts);
  pattern.columns().visit([&](const auto* listed) {
    for (const Index col : std::span(listed, pattern.entries()))
      ++counts[col < size ? col : col % size];
  });
  LineLengths lengths;
  for (const Index count : counts) add_line(lengths, count);
  return of_shared_counts(lengths, size, pattern.cols());
}

}  // namespace

Pattern::Pattern(Index rows, Index cols, IndexArray offsets, Storage columns,
                 std::uint64_t identity)
    : Pattern(rows, cols, std::move(offsets), std::move(columns), PatternMeasures(), identity) {}

Pattern::Pattern(Index rows, Index cols, IndexArray offsets, Storage columns,
                 const PatternMeasures& measures, std::uint64_t identity)
    : rows_(rows),
      cols_(cols),
      offsets_(std::move(offsets)),
      storage_(std::move(columns)),
      device_(offsets_.device()),
      host_columns_(device_.is_cpu() ? std::get_if<IndexArray>(&storage_) : nullptr),
      entries_(device_.is_cpu() ? offsets_[rows] : measures.entries),
      identity_(identity != 0 ? identity : ++last_identity),
      row_lengths_(measures.rows),
      column_lengths_(measures.columns) {
  if (device_.is_cpu())
    tiling_ = offsets_.visit([&](const auto* of) { return tiling_of(rows, of, row_lengths_); });
}

Pattern::~Pattern() {
  if (memoized_) PatternMemo::forget(this);
}

PatternSize Pattern::size() const {
  const auto [longest, long_rows, pieces] = row_lengths_;
  return {entries_, tiling_.counts(), {rows_ - long_rows, long_rows, pieces}};
}

PatternMeasures Pattern::measures() const {
  const auto lock = hold(Lock::patterns);
  return {entries_, row_lengths_, column_lengths_};
}

PatternPtr Pattern::sent_to(Device to) const {
  return std::make_shared<const Pattern>(
      rows_, cols_,
      is_list() ? IndexArray::counting(rows_ + 1, wide(), to) : offsets_.sent_to(to, rows_ + 1),
      stored_columns().sent_to(to, entries_), measures(), identity_);
}

const PatternPtr& Pattern::downloaded() const {
  if (has_host_columns()) return downloaded_;
  const PatternPtr copy = sent_to(cpu());
  const auto lock = hold(Lock::patterns);
  if (!has_host_columns()) {
    downloaded_ = copy;
    host_columns_ = &copy->stored_columns();
  }
  return downloaded_;
}

const IndexArray& Pattern::list_columns() const {
  if (band() == nullptr) return downloaded()->stored_columns();
  IndexArray listed = listed_band(*band(), entries_, wide());
  const auto lock = hold(Lock::patterns);
  if (host_columns_ == nullptr) {
    listed_columns_ = std::move(listed);
    host_columns_ = &listed_columns_;
  }
  return listed_columns_;
}

Tiling::Piece Pattern::piece(Index index) const {
  const std::vector<Tiling::LongRow>& long_rows = tiling().long_rows;
  const auto row = std::ranges::upper_bound(long_rows, index, {}, &Tiling::LongRow::last_piece);
  const Index first = begin(row->row) + (index - row->first_piece) * pattern_piece_length;
  return {row - long_rows.begin(), first, std::min(first + pattern_piece_length, end(row->row))};
}

LineLengths Pattern::column_lengths() const {
  if (const std::optional<LineLengths> known = measures().columns) return *known;
  const DevicePatterns* const gpu = patterns_on(device_);
  const LineLengths lengths = gpu != nullptr ? gpu->column_lengths(*this) : count_columns(*this);
  const auto lock = hold(Lock::patterns);
  column_lengths_ = lengths;
  return lengths;
}

Index Pattern::longest_column_bound() const {
  return band() != nullptr ? band()->longest_column_bound() : column_lengths().longest;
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
  if (const DevicePatterns* gpu = patterns_on(gpu_among(device_, other.device_)))
    return gpu->same_positions(*this, other);
  return offsets_.starts_like(other.offsets_, rows_) &&
         columns().starts_like(other.columns(), entries_);
}

PatternPtr Pattern::alias() const {
  return std::make_shared<Pattern>(rows_, cols_, offsets_, storage_, measures(), identity_);
}

const Pattern& Pattern::with_width(bool wide_indices) const {
  if (wide_indices == wide()) return *this;
  if (const auto lock = hold(Lock::patterns); other_width_) return *other_width_;
  const IndexArray& own_columns = band() != nullptr ? columns() : stored_columns();
  auto copy = std::make_unique<const Pattern>(rows_, cols_, offsets_.copy(rows_ + 1, wide_indices),
                                              own_columns.copy(entries_, wide_indices), measures());
  const auto lock = hold(Lock::patterns);
  if (!other_width_) other_width_ = std::move(copy);
  return *other_width_;
}

constinit std::atomic<Index> most_narrow_entries = (Index{1} << 31) - (Index{1} << 20);

bool needs_wide_indices(Index cols, Index entries) {
  return cols > std::numeric_limits<std::int32_t>::max() || entries > most_narrow_entries;
}

}  // namespace dsl::detail
