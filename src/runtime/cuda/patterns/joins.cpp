// The patterns of assemblies and Kronecker products on a GPU.
#include "codegen/prelude/patterns/join_kernels.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/cuda/patterns/array_kernels.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"
#include "runtime/cuda/patterns/grouped_positions.hpp"
#include "runtime/cuda/patterns/scan_and_sort.hpp"
#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {
namespace {

using JoinKernels =
    ItemKernels<prelude_text::join_kernels, prelude::PlaceElements, prelude::CountPartElements,
                prelude::PlacePartElements, prelude::CountKronecker, prelude::ListKronecker>;

/// The positions that the elements of an assembly go to.
class ElementPlaces {
 public:
  ElementPlaces(const IndexWork& work, Index height, Index width, Index count)
      : work_(work), request_{height, width, needs_wide_indices(width, count)}, count_(count) {
    check_room_to_assemble(work.limit, count, request_.wide);
    rows = work.allocate_up_to(count, height);
    columns = work.allocate(count, request_.wide);
  }

  /// `elements` says which of `extent` is at each position, if that is not its own number.
  Assembly assembled(const IndexArray& elements, Index extent) const {
    GpuPatternBuilder builder(work_.queue, request_);
    const auto [pattern, order, firsts] =
        group_positions(builder, work_(rows), work_(columns), count_);
    const bool wide = needs_wide_indices(extent, count_);
    const Index entries = pattern->entries();
    const IndexArray offsets = firsts.wide() == wide ? firsts : firsts.copy(entries + 1, wide);
    const IndexArray sources = gathered(work_, work_(elements), work_(order), count_, wide);
    const PatternMeasures measures{count_, read_row_lengths(work_, offsets, entries, count_)};
    return {pattern, std::make_shared<const Pattern>(entries, extent, offsets, sources, measures)};
  }

  IndexArray rows, columns;

 private:
  const IndexWork& work_;
  PatternRequest request_;
  Index count_;
};

prelude::KroneckerSide kronecker_side(const IndexWork& work, const KroneckerFactor& factor) {
  if (factor.pattern == nullptr) return {{}, {}, factor.rows, factor.cols};
  return {work.offsets(*factor.pattern), work.columns(*factor.pattern), factor.rows, factor.cols};
}

}  // namespace

Assembly GpuPatterns::assembly(const Pattern& row_dofs, const Pattern& col_dofs,
                               const Shape& elements) const {
  const IndexWork work(queue_);
  const Index count = element_count(elements);
  const ElementPlaces places(work, row_dofs.cols(), col_dofs.cols(), count);
  JoinKernels::for_each(
      queue_, count,
      prelude::PlaceElements{work.columns(row_dofs), work.columns(col_dofs), elements.rows,
                             elements.cols, work(places.rows), work(places.columns)});
  return places.assembled({}, count);
}

Assembly GpuPatterns::part_of_assembly(const Assembly& whole, const Pattern& list,
                                       bool of_columns) const {
  const IndexWork work(queue_);
  const Pattern &pattern = *whole.pattern, &sources = *whole.sources;
  const PatternPtr transpose = of_columns ? transposed_pattern(list) : nullptr;
  const Index groups = of_columns ? sources.entries() : list.rows();
  const IndexArray starts = work.allocate(groups + 1, true);
  const prelude::AssemblyPart part{
      work(pattern),      work(sources), work(of_columns ? *transpose : list),
      of_columns ? 1 : 0, groups,        work(starts)};
  JoinKernels::for_each(queue_, groups, prelude::CountPartElements{part});
  const Readback<Index> total(queue_);
  exclusive_scan(work, starts, groups, total.on_gpu());
  const Index count = total.read();

  const ElementPlaces places(work, of_columns ? pattern.rows() : list.rows(),
                             of_columns ? list.rows() : pattern.cols(), count);
  const IndexArray elements = work.allocate(count, sources.wide());
  JoinKernels::for_each(
      queue_, count,
      prelude::PlacePartElements{part, work(places.rows), work(places.columns), work(elements)});
  return places.assembled(elements, sources.cols());
}

PatternPtr GpuPatterns::kronecker(const PatternRequest& request, const KroneckerFactor& a,
                                  const KroneckerFactor& b, const IndexArray& from_a,
                                  const IndexArray& from_b) const {
  GpuPatternBuilder builder(queue_, request);
  const IndexWork& work = builder.work;
  const prelude::KroneckerSide left = kronecker_side(work, a), right = kronecker_side(work, b);
  JoinKernels::for_each(queue_, request.rows,
                        prelude::CountKronecker{left, right, work(builder.offsets)});
  builder.allocate_counted_entries();
  JoinKernels::for_each(
      queue_, builder.entries(),
      prelude::ListKronecker{left, right, builder.csr(), work(from_a), work(from_b)});
  return builder.finished();
}

}  // namespace dsl::detail
