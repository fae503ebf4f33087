// The training loop of examples/graphsage.cpp, in which no two batches have the same patterns.
#include <gtest/gtest.h>
#include <malloc.h>

#include <cstdint>
#include <dsl/dsl.hpp>

#include "fixtures/process.hpp"
#include "graphsage.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_CHILD_PROGRAM(train_on_ten_thousand_batches) {
  const citations::Graph graph = citations::generate(citations::small_sizes);
  const classification::GraphSage model(graph, 1);
  sampling::NeighbourSampler sampler(graph, 1);
  int batches = 0;
  const auto heap_after = [&](int least_batches) {
    while (batches < least_batches) {
      for (const sampling::MiniBatch& batch : sampler.epoch()) {
        dsl::run(model.step(batch));
        ++batches;
      }
    }
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd);
  };

  heap_after(1);
  const std::int64_t of_first_epoch = dsl::stats().kernels_compiled;
  const double with_full_caches = heap_after(2000);
  EXPECT_LT(heap_after(10'000) - with_full_caches, 1 << 20) << "a rare size has its own plan";
  EXPECT_GT(of_first_epoch, 0);
  EXPECT_EQ(dsl::stats().kernels_compiled, of_first_epoch);
  EXPECT_LT(model.loss.value(), 0.01);
}

TEST(MiniBatchesAtScale, NeedNoMoreKernelsOrMemoryThanTheFirst) {
  const dsl::detail::ScratchFolder empty_cache(SPARSEFUSE_TEST_BINARY_DIR);
  EXPECT_TRUE(
      succeeded(train_on_ten_thousand_batches.run({{"SPARSEFUSE_CACHE_DIR", empty_cache.path()}})));
}

}  // namespace
}  // namespace sparsefuse_test
