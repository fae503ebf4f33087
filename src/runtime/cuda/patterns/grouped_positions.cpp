#include "runtime/cuda/patterns/grouped_positions.hpp"

#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/derivation_kernels.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"

namespace dsl::detail {
namespace {

/// The keys are the rows.
SortedKeys sorted_by_position(const GpuPatternBuilder& builder, prelude::GpuIndices rows,
                              prelude::GpuIndices columns, Index count) {
  const IndexWork& work = builder.work;
  const IndexArray by_column = sort_by_key(work, columns, count, builder.request.cols).order;
  const IndexArray their_rows = gathered(work, rows, work(by_column), count, rows.wide != 0);
  return sort_by_key(work, work(their_rows), count, builder.request.rows, work(by_column));
}

}  // namespace

GroupedPositions group_positions(GpuPatternBuilder& builder, prelude::GpuIndices rows,
                                 prelude::GpuIndices columns, Index count) {
  const IndexWork& work = builder.work;
  const SortedKeys sorted = sorted_by_position(builder, rows, columns, count);
  const IndexArray sorted_columns =
      gathered(work, columns, work(sorted.order), count, columns.wide != 0);
  const IndexArray ranks = work.allocate_up_to(count + 1, count);
  const prelude::SortedPositions positions{work(sorted.keys), work(sorted_columns), count,
                                           work(ranks)};
  DerivationKernels::for_each(work.queue, count, prelude::MarkDistinct{positions});
  exclusive_scan(work, ranks, count);
  DerivationKernels::for_each(work.queue, builder.request.rows,
                              prelude::CountDistinct{positions, work(builder.offsets)});
  builder.allocate_counted_entries();

  const IndexArray firsts = work.allocate(builder.entries() + 1, sorted.order.wide());
  DerivationKernels::for_each(
      work.queue, count + 1, prelude::ListDistinct{positions, work(builder.columns), work(firsts)});
  return {builder.finished(), sorted.order, firsts};
}

}  // namespace dsl::detail
