// Making a pattern on a GPU: kernels count its rows, the host checks their total in the one wait,
// and only then is it allocated, for kernels to fill.
#pragma once

#include <array>

#include "runtime/cuda/patterns/index_work.hpp"
#include "runtime/patterns/pattern_builder.hpp"

namespace dsl::detail {

class GpuPatternBuilder {
 public:
  using Notes = std::array<Index, 8>;

  /// `counts` says what `offsets` starts with.
  GpuPatternBuilder(const GpuQueue& queue, const PatternRequest& wanted,
                    Contents counts = Contents::any);

  /// Words on the GPU that start as 0, and come back with the total, as `notes()`.
  Index* notes_on_gpu() const { return summary_->notes.data(); }
  const Notes& notes() const { return read_.notes; }

  /// Says what the counts will come to, which spares the wait.
  void foresee(const PatternMeasures& known);

  /// Turns the counts, of which row i has `offsets[i]`, into offsets. Waits for their total.
  Index sum_counts();
  /// Both throw `MemoryError` with the total, or `IndicesTooNarrow`.
  Index check_counted_entries();
  void allocate_counted_entries() { allocate_entries(check_counted_entries()); }
  void allocate_entries(Index entries);

  /// Once the counts are summed.
  Index entries() const { return read_.entries; }
  const LineLengths& row_lengths() const { return read_.rows; }
  prelude::GpuCsr csr() const { return {work(offsets), work(columns), request.rows, entries()}; }
  PatternPtr finished(std::uint64_t identity = 0) const;

  const PatternRequest request;
  const IndexWork work;
  IndexArray offsets, columns;

 private:
  struct Summary {
    Index entries;
    LineLengths rows;
    Notes notes;
  };

  Readback<Summary> summary_;
  Summary read_ = {};
  bool is_foreseen_ = false;
};

}  // namespace dsl::detail
