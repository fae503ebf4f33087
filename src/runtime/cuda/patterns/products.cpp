// The patterns of sparse products, through the kernels in codegen/prelude/sparse_products.
#include <algorithm>

#include "codegen/cuda/cuda_emitter.hpp"
#include "codegen/prelude/sparse_products/product_abi.hpp"
#include "codegen/prelude/sparse_products/product_pattern_abi.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/cuda/patterns/gpu_patterns.hpp"
#include "runtime/cuda/tensors/marks.hpp"
#include "runtime/patterns/products/product_filter.hpp"

namespace dsl::detail {
namespace {

template <bool Wide>
const FixedKernels& product_pattern_kernels() {
  return never_destroyed([] { return FixedKernels(emit_cuda_product_pattern(Wide).text); });
}

prelude::GpuCsr mask_or_none(const IndexWork& work, const Pattern* mask) {
  return mask != nullptr ? work(*mask) : prelude::GpuCsr{};
}

/// Room for the rows that need a block. The host never learns how many there are, but only bounds.
class HeavyRowLists {
 public:
  HeavyRowLists(const IndexWork& work, const Pattern& a, const Pattern& b) {
    const Index surely_light_terms =
        Index{32} * prelude::hashed_bytes_per_thread / IndexArray::bytes_for(1, b.wide());
    const Index row_terms =
        std::min(saturating_product(a.longest_row(), b.longest_row()), b.entries());
    if (a.longest_row() <= prelude::most_light_sources && row_terms <= surely_light_terms) return;

    const Index rows = std::min(a.rows(), a.entries());
    const Index parts = room_for_parts(work.limit, a, b);
    rows_ = work.allocate(rows, true);
    parts_ = work.queue.allocate(parts * Index{sizeof(prelude::RowPart)}, Contents::any);
    on_gpu = {tallies_.emplace(work.queue).on_gpu(), rows_.writable<Index>(),
              static_cast<prelude::RowPart*>(parts_.get()), parts};
    blocks = std::min(rows + parts, blocks_to_fill_a_gpu);
  }

  prelude::HeavyRows on_gpu = {};
  Index blocks = 0;

 private:
  static constexpr Index blocks_to_fill_a_gpu = 1280;

  /// Cutting rows only balances the load, so a tight limit, or a GPU that is busy anyway, does with
  /// less of it.
  static Index room_for_parts(const MemoryLimit& limit, const Pattern& a, const Pattern& b) {
    constexpr Index most_listed_parts = 1 << 16, share_of_limit = 8;
    const Index terms = saturating_product(a.entries(), saturating_sum(b.longest_row(), 1));
    Index parts = std::min(terms / prelude::terms_per_part, most_listed_parts);
    while (parts > 0 && !limit.allows(share_of_limit * parts * Index{sizeof(prelude::RowPart)}))
      parts /= 2;
    return parts;
  }

  std::optional<Readback<prelude::HeavyTallies>> tallies_;
  IndexArray rows_;
  std::shared_ptr<void> parts_;
};

}  // namespace

PatternPtr GpuPatterns::product_by_rows(const PatternRequest& request, const Pattern& a,
                                        const Pattern& b, const ProductFilter& filter) const {
  GpuPatternBuilder builder(queue_, request, Contents::zeros);
  const IndexWork& work = builder.work;
  const HeavyRowLists heavy(work, a, b);
  prelude::ProductPatternArguments arguments{work(a),
                                             work(b),
                                             mask_or_none(work, filter.keep),
                                             mask_or_none(work, filter.drop),
                                             request.cols,
                                             filter.lowest,
                                             filter.highest,
                                             {},
                                             heavy.on_gpu};
  const auto launch = [&](const char* light_rows, const char* heavy_rows) {
    const FixedKernels& kernels =
        b.wide() ? product_pattern_kernels<true>() : product_pattern_kernels<false>();
    arguments.result = builder.csr();
    kernels.launch(queue_, light_rows,
                   blocks_for_warps(ceil_div(a.rows(), prelude::octets_per_warp)), &arguments);
    kernels.launch(queue_, heavy_rows, heavy.blocks, &arguments);
  };
  if (a.entries() > 0 && b.entries() > 0) launch("count_light_rows", "count_heavy_rows");
  builder.allocate_counted_entries();
  if (builder.entries() > 0) launch("list_light_rows", "list_heavy_rows");
  return builder.finished();
}

PatternPtr GpuPatterns::product_by_dots(const PatternRequest& request, const Pattern& a,
                                        const Pattern& x, const ProductFilter& filter) const {
  constexpr Index threads_per_entry = 32 / prelude::octets_per_warp;
  GpuPatternBuilder builder(queue_, request);
  const IndexWork& work = builder.work;
  const prelude::GpuMatrix keep{work(*filter.keep), request.cols, {}, 1, 0, 0};
  const Index entries = filter.keep->entries();
  const RankedMarks marks(work, entries, Contents::zeros);
  SelectionKernels::for_each(
      queue_, entries * threads_per_entry,
      prelude::MarkMeetings{work(a), work(x), keep.pattern, mask_or_none(work, filter.drop),
                            filter.lowest, filter.highest, marks.on_gpu()});
  marks.rank();
  SelectionKernels::for_each(queue_, request.rows,
                             prelude::CountMarked{keep, marks.on_gpu(), work(builder.offsets)});
  builder.allocate_counted_entries();
  SelectionKernels::for_each(queue_, entries,
                             prelude::ListMarked{keep, marks.on_gpu(), work(builder.columns), {}});
  return builder.finished();
}

}  // namespace dsl::detail
