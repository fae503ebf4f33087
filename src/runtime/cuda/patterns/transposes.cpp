// Transposing a pattern on a GPU, which is also how a list is sorted.
#include "dsl/errors.hpp"
#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/derivation_kernels.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"
#include "support/log.hpp"

namespace dsl::detail {
namespace {

/// Fewer entries do not repay loading the library, and it fails near 2^31.
constexpr Index fewest_for_csr2csc = Index{1} << 15, most_for_csr2csc = Index{1} << 30;

bool suits_csr2csc(const Pattern& a, bool wide_result) {
  if (a.wide() || wide_result || a.entries() < fewest_for_csr2csc ||
      std::max({a.entries(), a.rows(), a.cols()}) > most_for_csr2csc)
    return false;
  try {
    cuda_api::cusparse();
    return true;
  } catch (const DeviceError& error) {
    log_line(error.what());
    return false;
  }
}

/// cuSPARSE does not promise sorted rows. The host waits to see the first result, and returns false
/// if that is not. The GPU checks each later one by itself, and would mend it.
bool settle_row_order(const IndexWork& work, prelude::VendorTranspose result,
                      std::atomic<VendorRows>& seen) {
  const Readback<Index> is_unsorted(work.queue);
  result.is_unsorted = is_unsorted.on_gpu();
  const Index entries = result.to.entries;
  DerivationKernels::for_each(work.queue, entries, prelude::CheckTransposedRows{result});
  if (seen == VendorRows::unseen) {
    const bool is_sorted = is_unsorted.read() == 0;
    if (!is_sorted) log_line("cusparseCsr2cscEx2 gave unsorted rows, so it is not used again");
    seen = is_sorted ? VendorRows::sorted : VendorRows::unsorted;
    return is_sorted;
  }
  DerivationKernels::for_each(work.queue, entries, prelude::RankTransposedRows{result});
  DerivationKernels::for_each(work.queue, entries, prelude::RelistTransposedRows{result});
  return true;
}

// Both fill in the transpose, and return the entry of `a` that each of its own came from.

/// The entries' numbers stand in for values, which it only moves. It returns no array if its
/// workspace would pass the limit, or its rows are not sorted.
IndexArray transpose_with_csr2csc(const IndexWork& work, const Pattern& a,
                                  const prelude::GpuCsr& to, std::atomic<VendorRows>& seen) {
  const IndexArray numbers = gathered(work, {}, {}, a.entries(), false);
  IndexArray sources = work.allocate(a.entries(), false);
  const prelude::GpuCsr from = work(a);
  const auto call = [&](auto routine, auto last) {
    work.queue.with_cusparse([&](const cuda_api::Cusparse& calls, cusparseHandle_t handle) {
      (calls.*routine)(
          handle, static_cast<int>(a.rows()), static_cast<int>(a.cols()),
          static_cast<int>(a.entries()), numbers.data(), static_cast<const int*>(from.offsets.data),
          static_cast<const int*>(from.columns.data), sources.writable_data(),
          static_cast<int*>(to.offsets.data), static_cast<int*>(to.columns.data), CUDA_R_32F,
          CUSPARSE_ACTION_NUMERIC, CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_CSR2CSC_ALG1, last);
    });
  };
  std::size_t bytes = 0;
  call(&cuda_api::Cusparse::cusparseCsr2cscEx2_bufferSize, &bytes);
  if (!work.limit.allows(static_cast<Index>(bytes))) return {};
  const std::shared_ptr<void> buffer =
      work.queue.allocate(static_cast<Index>(bytes), Contents::any);
  call(&cuda_api::Cusparse::cusparseCsr2cscEx2, buffer.get());
  if (!settle_row_order(work, {from, to, work(sources), work(numbers), nullptr}, seen)) return {};
  return sources;
}

IndexArray transpose_by_sorting(const IndexWork& work, const Pattern& a,
                                const prelude::GpuCsr& to) {
  const SortedKeys sorted = sort_by_key(work, work.columns(a), a.entries(), a.cols());
  DerivationKernels::for_each(work.queue, to.rows + 1,
                              prelude::FindSegments{work(sorted.keys), a.entries(), to.offsets});
  const IndexArray rows =
      a.is_list() ? IndexArray() : rows_of_entries(work, a, to.columns.wide != 0);
  ArrayKernels::for_each(work.queue, a.entries(),
                         prelude::GatherIndices{work(rows), work(sorted.order), to.columns, 0});
  return sorted.order;
}

}  // namespace

Derived GpuPatterns::transposition(const PatternRequest& request, const Pattern& a,
                                   bool with_sources) const {
  const IndexWork work(queue_, request.limit);
  const Index entries = a.entries();
  const IndexArray offsets = request.new_offsets(work.device());
  request.check_entries(entries, work.device());
  const IndexArray columns = request.new_columns(entries, work.device());
  const prelude::GpuCsr to{work(offsets), work(columns), request.rows, entries};

  IndexArray sources;
  if (vendor_rows_ != VendorRows::unsorted && suits_csr2csc(a, request.wide))
    sources = transpose_with_csr2csc(work, a, to, vendor_rows_);
  if (sources.data() == nullptr) sources = transpose_by_sorting(work, a, to);
  if (with_sources && sources.wide() != a.wide()) sources = sources.copy(entries, a.wide());

  const std::optional<LineLengths> known = a.measures().columns;
  const LineLengths rows = known && known->pieces != none
                               ? *known
                               : read_row_lengths(work, offsets, request.rows, entries);
  return {std::make_shared<const Pattern>(request.rows, request.cols, offsets, columns,
                                          PatternMeasures{entries, rows, a.row_lengths()}),
          {with_sources ? std::make_shared<const IndexArray>(sources) : nullptr}};
}

}  // namespace dsl::detail
