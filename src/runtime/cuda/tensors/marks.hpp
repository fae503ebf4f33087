// Choosing some of many items on a GPU, in three bits for each.
#pragma once

#include "runtime/cuda/patterns/scan_and_sort.hpp"
#include "runtime/cuda/tensors/tensor_work.hpp"

namespace dsl::detail {

using SelectionKernels =
    ItemKernelsIn<TensorPrelude<prelude_text::duplicate_sum, prelude_text::gpu_selections>,
                  prelude::MarkNonzeros, prelude::MarkMeetings, prelude::CountMarked,
                  prelude::ListMarked, prelude::CheckTriplets, prelude::SumTriplets>;

class RankedMarks {
 public:
  RankedMarks(const IndexWork& work, Index items, Contents contents = Contents::any)
      : work_(work),
        items_(items),
        words_(work.allocate(word_count(), false, contents)),
        ranks_(work.allocate(word_count() + 1, true, contents)) {}

  prelude::GpuMarks on_gpu() const {
    return {words_.writable<unsigned>(), ranks_.writable<Index>(), items_};
  }
  Index bits() const { return word_count() * prelude::GpuMarks::word_bits; }

  /// Once a kernel has set them.
  void rank() const { exclusive_scan(work_, ranks_, word_count()); }

 private:
  Index word_count() const { return items_ / prelude::GpuMarks::word_bits + 1; }

  const IndexWork& work_;
  Index items_;
  IndexArray words_, ranks_;
};

}  // namespace dsl::detail
