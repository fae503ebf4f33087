#include "runtime/cpu/sweep_runner.hpp"

#include <algorithm>
#include <array>
#include <boost/container/small_vector.hpp>
#include <cmath>
#include <limits>

#include "graph/sizes/shapes.hpp"
#include "ir/monoids.hpp"
#include "ir/panels.hpp"
#include "runtime/cpu/feature_blocks.hpp"
#include "runtime/jit/host_kernels.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/patterns/shifted_rows.hpp"
#include "support/parallel.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

using prelude::Tile;

constexpr Index rows_to_transpose = 64;

struct Rectangle {
  Tiling::Rows rows;
  Index first_col = 0, last_col = 0;  ///< of a grid
};

/// A pattern's work items, or a grid's, which are computed as they are needed.
class WorkItems {
 public:
  WorkItems(const StepPlan& step, const Pattern* pattern) : rows_(step.sweep().domain.rows) {
    if (step.sweep().domain.on_pattern()) {
      pattern_ = pattern;
      counts = pattern_->tiling().counts();
      entries = static_cast<double>(pattern->entries());
    } else {
      grid_ = grid_work(step, pattern == nullptr ? 0 : pattern->entries());
      counts = grid_.counts;
      entries = static_cast<double>(rows_) * static_cast<double>(grid_.cols);
    }
  }

  Rectangle tile(Index index) const {
    if (pattern_ != nullptr) return {pattern_->tiling().tiles[index]};
    const Index top = index / grid_.tiles_across * grid_.rows_per_tile;
    const Index left = index % grid_.tiles_across * grid_.cols_per_tile;
    return {{top, std::min(rows_, top + grid_.rows_per_tile)},
            left,
            std::min(grid_.cols, left + grid_.cols_per_tile)};
  }

  Tiling::Piece piece(Index index) const {
    if (pattern_ != nullptr) return pattern_->piece(index);
    const Index first = index % grid_.pieces_per_row * grid_piece_length;
    return {index / grid_.pieces_per_row, first, std::min(grid_.cols, first + grid_piece_length)};
  }

  Tiling::LongRow long_row(Index index) const {
    if (pattern_ != nullptr) return pattern_->tiling().long_rows[index];
    return {index, index * grid_.pieces_per_row, (index + 1) * grid_.pieces_per_row};
  }

  WorkCounts counts;
  double entries = 0;

 private:
  Index rows_;
  const Pattern* pattern_ = nullptr;
  GridWork grid_;
};

/// Combines `count` partial results in order, in double so that a long sum keeps its digits.
template <class Term>
double combined(Monoid monoid, Index count, Term term) {
  return with_combiner(monoid, [&]<class Combiner>(Combiner) {
    double result = Combiner::identity;
    for (Index index = 0; index < count; ++index)
      result = Combiner::template combine<double>(result, term(index));
    return result;
  });
}

/// Whether an output is better written past the cache: it is too large to stay there, and each of
/// its rows starts a cache line.
bool streams(const BoundOperand& operand) {
  constexpr Index from_bytes = Index{16} << 20;
  const Index size = size_of(operand.dtype);
  const Index starts = reinterpret_cast<Index>(operand.data) | operand.layout.batch * size |
                       operand.layout.row * size;
  return operand.pattern == nullptr && element_count(operand.shape) >= from_bytes / size &&
         starts % cache_line == 0;
}

/// More than a kernel's frame takes, even if it keeps the longest rows of every value. A product's
/// packed matrix is no larger than a piece of a grid.
std::size_t frame_bound(const Sweep& sweep) {
  static_assert(grid_piece_length >= 4 * std::max(pattern_piece_length, max_features));
  const Index per_value =
      grid_piece_length + (sweep.has_dense_product() ? rows_of_products * sweep.widest() : 0);
  return stack_for_kernel_calls + sweep.values.size() * per_value * size_of(sweep.dtype);
}

/// Room for each thread's panels.
class PanelScratch {
 public:
  PanelScratch() = default;
  PanelScratch(Index bytes_each, int workers)
      : bytes_each_(bytes_each), workers_(workers), memory_(allocate_host(bytes_each * workers)) {}

  int most_workers() const { return workers_; }
  void* of(int worker) const {
    return static_cast<std::byte*>(memory_.get()) + worker * bytes_each_;
  }

 private:
  Index bytes_each_ = 0;
  int workers_ = std::numeric_limits<int>::max();
  std::shared_ptr<void> memory_;
};

template <class T>
class SweepRunner final : public BoundStep {
 public:
  explicit SweepRunner(const StepContext& context)
      : step_(context.step),
        workspace_(context.workspace),
        sweep_(step_.sweep()),
        kernel_(static_cast<const HostKernel&>(*context.kernel)),
        operands_(context.operands),
        items_(context.step, context.pattern),
        counts_(items_.counts),
        piece_width_(record_width(sweep_.piece_partials)),
        tile_width_(record_width(sweep_.tile_partials)),
        piece_records_(reinterpret_cast<T*>(workspace_ + packed_bytes(step_))),
        tile_records_(piece_records_ + partial_counts(sweep_, counts_).of_pieces),
        totals_(tile_width_ > 0 && kernel_.finish != nullptr ? tile_width_ : 0) {
    kernel_operands_.reserve(operands_.size());
    for (const BoundOperand& operand : operands_) {
      const auto& [offset, batch, row, col] = operand.layout;
      const void* map = operand.index_map == nullptr ? nullptr : operand.index_map->data();
      kernel_operands_.push_back({operand.data, map, offset, batch, row, col, streams(operand)});
      batch_interleaves_ |= batch != 0 && std::abs(batch) < std::abs(row);
    }
    for (const FeatureCount& count : sweep_.feature_counts) feature_counts_.push_back(count.value);
    arguments_.operands = kernel_operands_.data();
    arguments_.feature_counts = feature_counts_.data();
    if (context.pattern != nullptr) {
      arguments_.offsets = context.pattern->offsets().data();
      arguments_.columns = context.pattern->columns().data();
      arguments_.entries = context.pattern->entries();
      if (takes_regular_runs(sweep_)) runs_ = regular_runs(*context.pattern);
      if (runs_ && !runs_->empty()) arguments_.runs = runs_->data();
    }
    const auto features = static_cast<double>(sweep_.widest());
    const auto values = static_cast<double>(sweep_.values.size());
    work_ = static_cast<double>(sweep_.domain.batch) *
            (items_.entries * (features + values) +
             static_cast<double>(sweep_.domain.rows) * features * values) /
            4;
    if (sweep_.has_dense_product()) work_ *= 1 + features / 32;
    if (const Index bytes = strips_of(context.step).bytes) scratch_ = {bytes, workers_for(work_)};
  }

  void run() override {
    if (!sweep_.in_blocks) return run_rows();
    const FeatureCount& all = sweep_.feature_counts.front();
    const Index block = features_in_block(step_);
    for (Index first = 0; first < all.value; first += block) {
      feature_counts_.front() = std::min<Index>(block, all.value - first);
      select_features(step_, operands_, first, feature_counts_.front(), workspace_,
                      {kernel_operands_.data(), kernel_operands_.size()});
      run_rows();
    }
  }

 private:
  void run_rows() {
    // A block's result is often stored transposed, which takes many rows to fill a cache line.
    const Index joined = sweep_.in_blocks ? tiles_with_rows(rows_to_transpose) : 1;
    // Pieces come first: they are the largest items, and small ones balance the end better.
    for_items(counts_.pieces + ceil_div(counts_.tiles, joined), work_,
              [&](Index batch, Index item, void* scratch) {
                item < counts_.pieces
                    ? run_piece(batch, item, 1, scratch)
                    : run_tiles(batch, (item - counts_.pieces) * joined, joined, scratch);
              });
    if (counts_.long_rows > 0) run_long_rows();
    for (const ColumnSum& sum : sweep_.column_sums) store_column_sum(sum);
    if (kernel_.finish != nullptr) finish();
  }

  /// How many tiles have that many rows, on average.
  Index tiles_with_rows(Index rows) const {
    return std::max<Index>(rows * counts_.tiles / sweep_.domain.rows, 1);
  }

  template <class Body>
  void for_items(Index items, double work, const Body& body) const {
    const Index matrices = sweep_.domain.batch;
    const int workers = std::min(workers_for(work), scratch_.most_workers());
    parallel_for_workers(
        matrices * items, workers, Dealing::even, [&](int worker, Index first, Index last) {
          with_stack_room(frame_bound(sweep_), [&] {
            void* const scratch = scratch_.of(worker);
            if (batch_interleaves_) {
              for (; first < last; ++first) body(first % matrices, first / matrices, scratch);
            }
            for (Index batch = first / items, item = first % items; first < last; ++first) {
              body(batch, item, scratch);
              if (++item == items) item = 0, ++batch;
            }
          });
        });
  }

  void run_long_rows() const {
    const double merge_work =
        static_cast<double>(sweep_.domain.batch * counts_.pieces * piece_width_);
    for (int phase = 1; phase < sweep_.phases; ++phase) {
      for_items(counts_.long_rows, merge_work,
                [&](Index batch, Index row, void*) { merge(batch, row, phase); });
      for_items(counts_.pieces, work_, [&](Index batch, Index piece, void* scratch) {
        run_piece(batch, piece, phase + 1, scratch);
      });
    }
    if (!sweep_.has_row_results()) return;
    for_items(counts_.long_rows, merge_work, [&](Index batch, Index index, void* scratch) {
      merge(batch, index, sweep_.phases);
      const Index row = items_.long_row(index).row;
      kernel_.sweep(arguments_, Tile{batch, row, row + 1, 0, 0, sweep_.phases + 1, false, true,
                                     nullptr, merged_record(batch, index),
                                     tile_record(batch, counts_.tiles + index), scratch});
    });
  }

  /// Neighbours go as one tile, which only a sweep with no sums over rows may have.
  void run_tiles(Index batch, Index index, Index count, void* scratch) const {
    for (const Index end = std::min(index + count, counts_.tiles); index < end; ++index) {
      auto [rows, first_col, last_col] = items_.tile(index);
      while (index + 1 < end && items_.tile(index + 1).rows.first == rows.last)
        rows.last = items_.tile(++index).rows.last;
      kernel_.sweep(arguments_, Tile{batch, rows.first, rows.last, first_col, last_col, 0, true,
                                     true, nullptr, nullptr, tile_record(batch, index), scratch});
    }
  }

  void run_piece(Index batch, Index index, int phase, void* scratch) const {
    const Tiling::Piece piece = items_.piece(index);
    const Index row = items_.long_row(piece.long_row).row;
    kernel_.sweep(arguments_, Tile{batch, row, row + 1, piece.first_entry, piece.last_entry, phase,
                                   phase == sweep_.phases, false, piece_record(batch, index),
                                   merged_record(batch, piece.long_row), nullptr, scratch});
  }

  void merge(Index batch, Index long_row, int phase) const {
    const Tiling::LongRow row = items_.long_row(long_row);
    const Index pieces = row.last_piece - row.first_piece;
    T* const first = piece_record(batch, row.first_piece);
    T* const merged = merged_record(batch, long_row);
    for (const Partial& partial : sweep_.piece_partials) {
      if (partial.phase != phase) continue;
      if (partial.relative_to != none) {
        const Index maximum = sweep_.piece_partials[partial.relative_to].offset;
        for (Index piece = 0; piece < pieces; ++piece) {
          rescale(first + piece * piece_width_, partial, maximum, merged[maximum]);
        }
      }
      for (Index at = partial.offset; at < partial.offset + partial.width; ++at) {
        merged[at] = static_cast<T>(combined(
            partial.monoid, pieces, [&](Index piece) { return first[piece * piece_width_ + at]; }));
      }
    }
  }

  /// A piece summed exp(x - its own maximum), where the row needs exp(x - the row's).
  static void rescale(T* record, const Partial& sum, Index maximum, T of_row) {
    const T factor = record[maximum] == of_row ? 1 : std::exp(record[maximum] - of_row);
    for (Index at = sum.offset; at < sum.offset + sum.width; ++at) record[at] *= factor;
  }

  void store_column_sum(const ColumnSum& sum) const {
    const BoundOperand& out = operands_[sum.operand];
    const Index offset = sweep_.tile_partials[sum.partial].offset;
    constexpr Index stretch = 64;
    const Index rows = out.shape.rows, cols = out.shape.cols, across = ceil_div(cols, stretch);
    const auto work = static_cast<double>(sweep_.domain.batch * tiles_per_matrix() * rows * cols);
    for_items(rows * across, work, [&](Index batch, Index item, void*) {
      const Index row = item / across, left = item % across * stretch;
      const Index count = std::min(stretch, cols - left);
      std::array<double, stretch> sums = {};
      for (Index tile = 0; tile < tiles_per_matrix(); ++tile) {
        const T* const terms = tile_record(batch, tile) + offset + row * sum.pitch() + left;
        for (Index at = 0; at < count; ++at) sums[at] += terms[at];
      }
      for (Index at = 0; at < count; ++at)
        out.as<T>()[out.layout.at(batch, row, left + at)] = static_cast<T>(sums[at]);
    });
  }

  void finish() {
    for (const Value& value : sweep_.values) {
      if (value.code != Value::Code::total) continue;
      const Index offset = sweep_.tile_partials[value.partial].offset;
      totals_[offset] =
          static_cast<T>(combined(value.monoid, sweep_.domain.batch * tiles_per_matrix(),
                                  [&](Index tile) { return tile_record(0, tile)[offset]; }));
    }
    kernel_.finish(arguments_, totals_.data());
  }

  Index tiles_per_matrix() const { return counts_.tiles + counts_.long_rows; }

  T* tile_record(Index batch, Index tile) const {
    return tile_records_ + (batch * tiles_per_matrix() + tile) * tile_width_;
  }

  T* piece_record(Index batch, Index piece) const {
    return piece_records_ + (batch * (counts_.pieces + counts_.long_rows) + piece) * piece_width_;
  }

  T* merged_record(Index batch, Index long_row) const {
    return piece_record(batch, counts_.pieces + long_row);
  }

  const StepPlan& step_;
  std::byte* workspace_;
  const Sweep& sweep_;
  const HostKernel& kernel_;
  std::span<const BoundOperand> operands_;
  WorkItems items_;
  WorkCounts counts_;
  Index piece_width_, tile_width_;
  T* piece_records_;
  T* tile_records_;
  boost::container::small_vector<T, 4> totals_;
  boost::container::small_vector<prelude::KernelOperand, 4> kernel_operands_;
  boost::container::small_vector<long, 2> feature_counts_;
  std::shared_ptr<const RowMarks> runs_;
  prelude::KernelArguments arguments_ = {};
  double work_ = 0;
  PanelScratch scratch_;
  /// Heads that lie side by side in a row share cache lines, so a tile does all of them in turn.
  bool batch_interleaves_ = false;
};

}  // namespace

std::unique_ptr<BoundStep> bind_sweep(const StepContext& context) {
  return with_compute_type(context.step.sweep().dtype,
                           [&]<class T>(T) -> std::unique_ptr<BoundStep> {
                             return std::make_unique<SweepRunner<T>>(context);
                           });
}

}  // namespace dsl::detail
