// Lists of indices on a GPU.
#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/derivation_kernels.hpp"
#include "runtime/cuda/patterns/gpu_pattern_builder.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"

namespace dsl::detail {

void GpuPatterns::list_rows(const Pattern& pattern, const IndexArray& rows) const {
  const IndexWork work(queue_);
  ArrayKernels::for_each(queue_, pattern.entries(),
                         prelude::ListRows{work(pattern), work(rows), 0});
}

void GpuPatterns::list_by_formula(const PatternFormula& formula, const IndexArray& ids) const {
  DerivationKernels::for_each(
      queue_, ids.size(),
      prelude::ListByFormula{formula.op == PatternOp::repeating ? 1 : 0, formula.arguments[0],
                             formula.arguments[1], formula.cols, IndexWork(queue_)(ids)});
}

void GpuPatterns::list_first_places(const Pattern& list, const IndexArray& places) const {
  const IndexWork work(queue_);
  const SortedKeys sorted = sort_by_key(work, work.columns(list), list.rows(), list.cols());
  DerivationKernels::for_each(
      queue_, list.rows(),
      prelude::FindFirstPlaces{work(sorted.keys), work(sorted.order), work(places)});
}

void GpuPatterns::list_ranks(const Pattern& first_places, const IndexArray& ranks) const {
  const IndexWork work(queue_);
  const Index length = first_places.rows();
  const IndexArray firsts_before = work.allocate(length + 1, ranks.wide());
  DerivationKernels::for_each(
      queue_, length, prelude::MarkFirstUses{work.columns(first_places), work(firsts_before)});
  exclusive_scan(work, firsts_before, length);
  ArrayKernels::for_each(
      queue_, length,
      prelude::GatherIndices{work(firsts_before), work.columns(first_places), work(ranks), 0});
}

PatternPtr GpuPatterns::first_uses_in(const PatternRequest& request, const Pattern& list,
                                      const Pattern& places) const {
  GpuPatternBuilder builder(queue_, request);
  const IndexWork& work = builder.work;
  DerivationKernels::for_each(queue_, request.rows,
                              prelude::MarkFirstUses{work.columns(places), work(builder.offsets)});
  builder.allocate_counted_entries();
  DerivationKernels::for_each(queue_, request.rows,
                              prelude::ListFirstUses{work.columns(list), builder.csr()});
  return builder.finished();
}

}  // namespace dsl::detail
