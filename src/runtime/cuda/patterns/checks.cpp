// Questions about patterns on a GPU. Each takes one wait.
#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"

namespace dsl::detail {

LineLengths GpuPatterns::column_lengths(const Pattern& pattern) const {
  const IndexWork work(queue_);
  const Index size = column_counts_for(pattern.cols(), pattern.entries());
  const IndexArray counts = work.allocate(size, true, Contents::zeros);
  ArrayKernels::for_each(
      queue_, pattern.entries(),
      prelude::CountColumns{work.columns(pattern), {counts.writable<Index>(), size}});
  const Readback<LineLengths> lengths(queue_);
  measure_lines(work, counts, size, lengths.on_gpu());
  return of_shared_counts(lengths.read(), size, pattern.cols());
}

bool GpuPatterns::same_positions(const Pattern& a, const Pattern& b) const {
  const IndexWork work(queue_);
  const Readback<Index> fault(queue_);
  ArrayKernels::for_each(
      queue_, a.rows(),
      prelude::CompareIndices{work.offsets(a), work.offsets(b), {fault.on_gpu()}});
  ArrayKernels::for_each(
      queue_, a.entries(),
      prelude::CompareIndices{work.columns(a), work.columns(b), {fault.on_gpu()}});
  return fault.read() == 0;
}

}  // namespace dsl::detail
