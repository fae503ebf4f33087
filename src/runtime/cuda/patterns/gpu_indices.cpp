#include "runtime/cuda/patterns/gpu_indices.hpp"

#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"

namespace dsl::detail {
namespace {

IndexArray band_offsets(const IndexWork& work, const Pattern& band) {
  const IndexArray offsets = work.allocate(band.rows() + 1, band.wide());
  ArrayKernels::for_each(work.queue, band.rows(),
                         prelude::CountBandRows{work.band(*band.band()), work(offsets)});
  exclusive_scan(work, offsets, band.rows());
  return offsets;
}

IndexArray band_columns(const IndexWork& work, const Pattern& band) {
  const IndexArray columns = work.allocate(band.entries(), band.wide());
  const prelude::GpuCsr to{work.offsets(band), work(columns), band.rows(), band.entries()};
  ArrayKernels::for_each(work.queue, band.entries(),
                         prelude::ListBandColumns{work.band(*band.band()), to});
  return columns;
}

}  // namespace

const void* copy_of(const GpuQueue& queue, const IndexArray& indices) {
  const IndexWork work(queue);
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(indices.data()) % vendor_alignment == 0;
  if (indices.device() == work.device() && is_aligned) return indices.data();
  return indices.copies().on(queue.context.ordinal(), [&] {
    return indices.sent_to(work.device(), indices.size()).memory();
  });
}

const void* offsets_of(const GpuQueue& queue, const Pattern& pattern) {
  const IndexWork work(queue);
  const IndexArray& stored = pattern.stored_offsets();
  if (stored.device() == work.device() || (pattern.band() == nullptr && !pattern.is_list()))
    return copy_of(queue, stored);
  return stored.copies().on(queue.context.ordinal(), [&] {
    return (pattern.is_list() ? IndexArray::counting(stored.size(), stored.wide(), work.device())
                              : band_offsets(work, pattern))
        .memory();
  });
}

const void* columns_of(const GpuQueue& queue, const Pattern& pattern) {
  if (pattern.band() == nullptr) return copy_of(queue, pattern.stored_columns());
  return pattern.gpu_band_columns.on(
      queue.context.ordinal(), [&] { return band_columns(IndexWork(queue), pattern).memory(); });
}

}  // namespace dsl::detail
