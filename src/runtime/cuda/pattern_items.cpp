#include "runtime/cuda/pattern_items.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

using prelude::GpuPiece;

std::vector<GpuPiece> cut_long_rows(const Pattern& pattern) {
  std::vector<GpuPiece> pieces, long_rows;
  for (Index row = 0; row < pattern.rows(); ++row) {
    if (pattern.length(row) <= gpu_piece_length) continue;
    const Index first = std::ssize(pieces),
                last = first + ceil_div(pattern.length(row), gpu_piece_length);
    for (Index begin = pattern.begin(row); begin < pattern.end(row); begin += gpu_piece_length) {
      pieces.push_back(
          {row, first, last, begin, std::min(gpu_piece_length, pattern.end(row) - begin)});
    }
    long_rows.push_back({row, first, last, 0, 0});
  }
  pieces.insert(pieces.end(), long_rows.begin(), long_rows.end());
  return pieces;
}

/// A warp, and a block, lasts as long as its longest row, so rows of like length go together, and
/// the longest start first. Within a power of two they keep their order, and so their locality.
std::vector<long> whole_rows_by_length(const Pattern& pattern) {
  constexpr int classes = std::bit_width(std::uint64_t{gpu_piece_length}) + 1;
  const auto for_whole_rows = [&](const auto& visit) {
    for (Index row = 0; row < pattern.rows(); ++row) {
      const auto length = static_cast<std::uint64_t>(pattern.length(row));
      if (length <= gpu_piece_length) visit(row, classes - 1 - std::bit_width(length));
    }
  };
  std::array<Index, classes> next = {};
  for_whole_rows([&](Index, auto length_class) { ++next[length_class]; });
  std::exclusive_scan(next.begin(), next.end(), next.begin(), Index{0});
  std::vector<long> order(pattern.tiling().gpu_counts.tiles);
  for_whole_rows([&](Index row, auto length_class) { order[next[length_class]++] = row; });
  return order;
}

/// Rows that are all alike need no table.
bool is_regular(const Pattern& pattern) {
  constexpr Index tolerated_factor = 2, short_row = 8;
  const Index typical = std::max(ceil_div(pattern.entries(), pattern.rows()), short_row);
  return pattern.tiling().longest_row <= std::min(tolerated_factor * typical, gpu_piece_length);
}

}  // namespace

prelude::GpuWork work_on(const GpuQueue& queue, const Pattern& pattern) {
  prelude::GpuWork work = {};
  work.offsets = queue.memory.offsets_of(pattern);
  work.columns = queue.memory.columns_of(pattern);
  if (is_regular(pattern)) return work;
  const WorkCounts& counts = pattern.tiling().gpu_counts;
  const Index piece_bytes = (counts.pieces + counts.long_rows) * Index{sizeof(GpuPiece)};
  const Index order_bytes = counts.tiles * Index{sizeof(long)};
  const auto* tables =
      static_cast<const std::byte*>(pattern.tiling().gpu_items.on(queue.context.ordinal(), [&] {
        std::shared_ptr<void> memory = queue.memory.allocate(piece_bytes + order_bytes);
        queue.memory.copy_from_host(memory.get(), cut_long_rows(pattern).data(), piece_bytes);
        queue.memory.copy_from_host(static_cast<std::byte*>(memory.get()) + piece_bytes,
                                    whole_rows_by_length(pattern).data(), order_bytes);
        return memory;
      }));
  work.pieces = counts.pieces;
  work.piece_table = reinterpret_cast<const GpuPiece*>(tables);
  if (order_bytes > 0) work.row_order = reinterpret_cast<const long*>(tables + piece_bytes);
  return work;
}

}  // namespace dsl::detail
