// Questions about patterns on a GPU. Each takes one wait.
#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"

namespace dsl::detail {
namespace {

/// How many indices lie between an address and the end of its allocation: none, unless that is the
/// GPU's own. A kernel that read on would end all of the process's work there.
Index readable_indices_at(const GpuContext& context, const void* data, bool wide) {
  const Index each = IndexArray::bytes_for(1, wide);
  const CUdeviceptr address = device_address(data);
  if (address == 0 || address % each != 0) return 0;
  int owner = none;
  CUdeviceptr start = address;
  std::size_t bytes = 0;
  context.within([&] {
    const auto ask = [&](void* answer, CUpointer_attribute attribute) {
      const CUresult status =
          context.driver.cuPointerGetAttribute.unchecked(answer, attribute, address);
      if (status != CUDA_ERROR_INVALID_VALUE) cuda_api::check(status, "cuPointerGetAttribute");
      return status == CUDA_SUCCESS;
    };
    if (ask(&owner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) && owner == context.ordinal() &&
        ask(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR))
      ask(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
  });
  return std::max<Index>(static_cast<Index>(start + bytes - address), 0) / each;
}

struct CsrVerdict {
  Index bad_offsets, bad_columns, entries;
  LineLengths rows, columns;
};

}  // namespace

std::optional<PatternMeasures> GpuPatterns::check_csr(Index rows, Index cols, const void* offsets,
                                                      const void* columns, bool wide) const {
  // The entries are not yet counted, so these stand in for them in sizing the work.
  constexpr Index most_threads = Index{1} << 18, affordable_counts = Index{1} << 22;
  if (readable_indices_at(queue_.context, offsets, wide) <= rows) return {};
  const Index most_entries =
      std::min(readable_indices_at(queue_.context, columns, wide), saturating_product(rows, cols));
  const Index threads = std::min(most_entries, most_threads);
  const Index size = column_counts_for(cols, std::min(most_entries, affordable_counts + 2 * rows));

  const IndexWork work(queue_);
  const prelude::GpuCsr a{{const_cast<void*>(offsets), wide ? 1 : 0},
                          {most_entries > 0 ? const_cast<void*>(columns) : nullptr, wide ? 1 : 0},
                          rows,
                          most_entries};
  const IndexArray lengths = work.allocate(rows, wide);
  const IndexArray counts = work.allocate(size, true, Contents::zeros);
  const Readback<CsrVerdict> verdict(queue_);
  ArrayKernels::for_each(
      queue_, rows + 1,
      prelude::CheckOffsets{a, work(lengths), &verdict->entries, &verdict->bad_offsets});
  ArrayKernels::for_each(queue_, threads,
                         prelude::CheckColumns{a,
                                               cols,
                                               threads,
                                               {counts.writable<Index>(), size},
                                               &verdict->bad_offsets,
                                               &verdict->bad_columns});
  measure_lines(work, lengths, rows, &verdict->rows);
  measure_lines(work, counts, size, &verdict->columns);

  const CsrVerdict found = verdict.read();
  if (found.bad_offsets != 0 || found.bad_columns != 0) return {};
  return PatternMeasures{found.entries, found.rows, of_shared_counts(found.columns, size, cols)};
}

LineLengths GpuPatterns::column_lengths(const Pattern& pattern) const {
  if (pattern.entries() == 0) return {};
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
  const Readback<Index> differs(queue_);
  ArrayKernels::for_each(
      queue_, a.rows(),
      prelude::CompareIndices{work.offsets(a), work.offsets(b), differs.on_gpu()});
  ArrayKernels::for_each(
      queue_, a.entries(),
      prelude::CompareIndices{work.columns(a), work.columns(b), differs.on_gpu()});
  return differs.read() == 0;
}

bool GpuPatterns::indices_are_below(const Pattern& list, Index extent) const {
  const Readback<Index> exceeds(queue_);
  ArrayKernels::for_each(
      queue_, list.rows(),
      prelude::CheckExtent{IndexWork(queue_).columns(list), extent, exceeds.on_gpu()});
  return exceeds.read() == 0;
}

}  // namespace dsl::detail
