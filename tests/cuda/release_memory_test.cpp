// What `release_memory` gives back to the driver.
#include "cuda/on_a_gpu.hpp"
#include "emulator/emulator.hpp"

namespace sparsefuse_test {
namespace {

TEST(GpuEmulatedReleaseMemory, FreesThePoolAndTheCopiesOfCachedPatterns) {
  const dsl::Sparse<float> S = ring_graph(50, 3).to(the_gpu);
  eval(library_lowering, row_sum(S));
  dsl::release_memory();
  const long in_use = emulator::live().allocations;
  eval(library_lowering, row_sum(triu(S, 1)));
  EXPECT_GT(emulator::live().allocations, in_use);
  dsl::release_memory();
  EXPECT_EQ(emulator::live().allocations, in_use);
}

}  // namespace
}  // namespace sparsefuse_test
