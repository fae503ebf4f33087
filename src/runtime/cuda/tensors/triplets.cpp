// `from_coo` on a GPU: the triplets are checked, sorted and summed there, with one wait.
#include <bit>

#include "runtime/cuda/patterns/grouped_positions.hpp"
#include "runtime/cuda/tensors/gpu_tensors.hpp"
#include "runtime/cuda/tensors/marks.hpp"

namespace dsl::detail {
namespace {

/// What comes back with the count of entries. With the columns' lengths, no plan has to ask for
/// them.
struct TripletNotes {
  Index from_first_stray;
  LineLengths columns;
  std::array<Index, 4> unused;
};

Index downloaded_index(const IndexWork& work, const IndexArray& indices, Index at) {
  const IndexArray one(1, indices.wide());
  const auto* const all = static_cast<const std::byte*>(work(indices).data);
  work.queue.copy_to_host(one.writable_data(), all + at * one.bytes(), one.bytes());
  return one[0];
}

void refuse_triplet(const IndexWork& work, const Triplets& triplets, Index entry) {
  triplets.refuse(entry, downloaded_index(work, triplets.rows, entry),
                  downloaded_index(work, triplets.cols, entry));
}

GroupedPositions check_and_group(GpuPatternBuilder& builder, const Triplets& triplets,
                                 Index column_counts) {
  const IndexWork& work = builder.work;
  const Index count = triplets.values.shape.rows, m = builder.request.rows,
              n = builder.request.cols;
  const IndexArray rows = work.allocate_up_to(count, m), cols = work.allocate_up_to(count, n);
  const IndexArray lengths = work.allocate(column_counts, true, Contents::zeros);
  auto* const notes = reinterpret_cast<TripletNotes*>(builder.notes_on_gpu());
  SelectionKernels::for_each(work.queue, count,
                             prelude::CheckTriplets{work(triplets.rows),
                                                    work(triplets.cols),
                                                    work(rows),
                                                    work(cols),
                                                    count,
                                                    m,
                                                    n,
                                                    {lengths.writable<Index>(), column_counts},
                                                    &notes->from_first_stray});
  measure_lines(work, lengths, column_counts, &notes->columns);
  return group_positions(builder, work(rows), work(cols), count);
}

}  // namespace

SparseArrays GpuTensors::from_triplets(const Shape& shape, DType dtype,
                                       const Triplets& triplets) const {
  const IndexWork work(queue_);
  const BoundOperand& given = triplets.values;
  const Index count = given.shape.rows, column_counts = column_counts_for(shape.cols, count);
  if (shape.empty() && count > 0) refuse_triplet(work, triplets, 0);

  GroupedPositions groups;
  const NewSparseMatrix result(queue_, shape, dtype, [&](GpuPatternBuilder& builder) {
    groups = check_and_group(builder, triplets, column_counts);
  });
  const auto notes = std::bit_cast<TripletNotes>(result.builder().notes());
  if (notes.from_first_stray > 0) refuse_triplet(work, triplets, count - notes.from_first_stray);

  const Index entries = result.builder().entries();
  SelectionKernels::for_each(
      queue_, entries,
      prelude::SumTriplets{work(groups.order), work(groups.firsts),
                           gpu_values(given.data, given.dtype), given.layout.row, result.values()});
  if (entries < count) return result.finished();  // the columns' counts include duplicates
  return result.finished(of_shared_counts(notes.columns, column_counts, shape.cols));
}

}  // namespace dsl::detail
