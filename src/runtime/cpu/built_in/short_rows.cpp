// A sparse matrix of very short rows times a column, as assembly is. A branch at the end of each
// row would be mispredicted, and keep few gathers in flight, so one loop takes a tile's entries.
#include <algorithm>
#include <array>
#include <bit>

#include "runtime/cpu/built_in/sparse_products.hpp"
#include "runtime/cpu/loops.hpp"
#include "runtime/patterns/csr.hpp"

namespace dsl::detail {
namespace {

/// Gathered elements are asked for this many entries ahead.
constexpr Index short_row_lead = 192;
/// A tile ends with the row that brings it to its weight.
constexpr Index most_in_tile = pattern_tile_weight + pattern_piece_length;

// In a vector register, a sum can be cleared by a mask with no delay.
using SumLanes [[gnu::vector_size(16)]] = double;
using MaskLanes [[gnu::vector_size(16)]] = std::int64_t;

/// Stands for weights that are all 1.
struct UnitWeights {
  double operator[](Index /*entry*/) const { return 1; }
};

template <class T, class I, class Weights, class Column>
void sum_tile(const Csr<I> a, const Weights weights, const Column x, const Column out, Index top,
              Index bottom) {
  const Index begin = a.offsets[top], count = a.offsets[bottom] - begin;
  const I* const columns = a.columns + begin;
  const I* const later =
      begin + count + short_row_lead <= a.offsets[a.rows] ? columns + short_row_lead : columns;
  // For each entry that starts a row, that row of the tile, counted from 1.
  std::array<std::int16_t, most_in_tile + 1> starts;
  std::fill_n(starts.begin(), count, 0);
  for (Index i = top; i < bottom; ++i) {
    starts[a.offsets[i] - begin] = static_cast<std::int16_t>(i - top + 1);
    if (a.length(i) == 0) out[i] = 0;
  }

  SumLanes sum = {};
  for (Index at = 0, row = 0; at < count; ++at) {
    __builtin_prefetch(&x[later[at]]);
    const Index start = starts[at], goes_on = (start - 1) >> 63;
    const double term = double{weights[begin + at]} * x[columns[at]];
    sum = std::bit_cast<SumLanes>(std::bit_cast<MaskLanes>(sum) & MaskLanes{goes_on, 0}) +
          SumLanes{term, 0};
    row = std::max(row, start);
    out[top + row - 1] = static_cast<T>(sum[0]);
  }
}

template <class T, class I>
void sum_short_rows(const Csr<I> csr, Operands operands, Index batch) {
  const Tiling& tiling = operands[0].pattern->tiling();
  const EntryValues<T> weights(operands[0], batch), x(operands[1], batch), out(operands[2], batch);
  const bool only_adds = operands[0].pattern->entries() > 0 && weights.stride == 0 &&
                         weights[0] == 1 && x.stride == 1 && out.stride == 1;
  parallel_for_each(std::ssize(tiling.tiles), 4 * work_in(operands[0]), [&](Index tile) {
    const auto [top, bottom] = tiling.tiles[tile];
    if (only_adds) return sum_tile<T>(csr, UnitWeights(), x.data, out.data, top, bottom);
    sum_tile<T>(csr, weights, x, out, top, bottom);
  });
  for (const auto& hub : tiling.long_rows) {
    const Index begin = csr.offsets[hub.row];
    out[hub.row] = blocked_sum<T>(csr.length(hub.row), [&](Index at) {
      return weights[begin + at] * x[csr.columns[begin + at]];
    });
  }
}

}  // namespace

void multiply_short_rows(Operands operands) {
  with_compute_type(operands[2].dtype, [&]<class T>(T) {
    visit_csr(*operands[0].pattern, [&](const auto& csr) {
      for (Index batch = 0; batch < operands[2].shape.batch; ++batch)
        sum_short_rows<T>(csr, operands, batch);
    });
  });
}

}  // namespace dsl::detail
