// Memory that is only kept for reuse: how much there may be, and giving it back.
#include <unistd.h>

#include <fstream>

#include "fixtures/backend.hpp"
#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"
#include "runtime/memory/host_memory.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test {
namespace {

Index resident_bytes() {
  Index mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

template <class Tensor>
std::weak_ptr<const void> watch_pattern(const Tensor& tensor) {
  return dsl::detail::Internals::term(tensor)->array.pattern;
}

SPARSEFUSE_CHILD_PROGRAM(drop_hundreds_of_blocks) {
  constexpr Index n = 20'000, degree = 25;
  const Index at_start = resident_bytes();
  const dsl::Sparse<float> S = ring_graph(n, degree);
  // The matrix, and the largest block with its map into the matrix.
  constexpr Index most_in_use = n * degree * (8 + 12);
  for (Index k = 0; k < 300; ++k) {
    const Index rows = n - degree - 60 * k;
    ASSERT_EQ(eval(library_lowering, S.block(0, 0, rows, n)).nnz(), rows * degree);
    ASSERT_LT(resident_bytes() - at_start, 4 * most_in_use) << k;
  }
  const Index before = resident_bytes(), pooled = dsl::detail::pooled_bytes();
  dsl::release_memory();
  EXPECT_GT(before - resident_bytes(), pooled / 2);
}

TEST(KeptMemory, FollowsTheMostThatWasInUse) {
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a sanitizer has a heap of its own";
  EXPECT_TRUE(succeeded(drop_hundreds_of_blocks.run()));
}

SPARSEFUSE_CHILD_PROGRAM(grow_past_a_freed_block) {
  constexpr Index megabyte = 1'000'000;
  dsl::detail::allocate_host(8 * megabyte).reset();
  std::vector<std::shared_ptr<void>> kept;
  const auto grow_to = [&](Index megabytes) {
    while (std::ssize(kept) < megabytes) kept.push_back(dsl::detail::allocate_host(megabyte));
  };
  grow_to(15);
  EXPECT_GE(dsl::detail::pooled_bytes(), 8 * megabyte);
  grow_to(17);
  EXPECT_EQ(dsl::detail::pooled_bytes(), 0);
}

TEST(KeptMemory, GivesWayToARisingPeak) {
  if (dsl::detail::allocations_are_exact) GTEST_SKIP() << "a sanitized build has no pool";
  EXPECT_TRUE(succeeded(grow_past_a_freed_block.run()));
}

SPARSEFUSE_CHILD_PROGRAM(alternate_between_derived_patterns) {
  const dsl::Sparse<float> S = ring_graph(2000, 10), other = ring_graph(2000, 2);
  const auto of_square = watch_pattern(eval(library_lowering, S * S));
  const auto of_band = watch_pattern(eval(library_lowering, triu(other, 1)));
  for (int turn = 0; turn < 20; ++turn) {
    eval(library_lowering, ring_graph(2000, 2).t());
    eval(library_lowering, S * S);
    eval(library_lowering, triu(other, 1));
  }
  EXPECT_FALSE(of_square.expired());
  EXPECT_FALSE(of_band.expired());
}

TEST(KeptMemory, HoldsThePatternsOfALoop) {
  EXPECT_TRUE(succeeded(alternate_between_derived_patterns.run()));
}

SPARSEFUSE_SUITE(ReleaseMemory, backends());

TEST_P(ReleaseMemory, DropsWhatIsCachedAndSparesWhatIsInUse) {
  const dsl::Sparse<float> S = ring_graph(50, 3).to(device());
  const auto x = dsl::Vector<float>::full(50, 2, device()),
             y = dsl::Vector<float>::zeros(50, device());
  const dsl::Plan plan = compile(options(), assign(y, S.t() * x));
  const auto cached = watch_pattern(eval(triu(S, 1)));
  dsl::Vector<float>::zeros(100'000);
  EXPECT_FALSE(cached.expired());

  dsl::release_memory();
  EXPECT_TRUE(cached.expired());
  EXPECT_EQ(dsl::detail::pooled_bytes(), 0);
  plan.run();
  EXPECT_EQ(y.to(dsl::cpu())(49), 6);
  EXPECT_EQ(eval(triu(S, 1)).nnz(), 97);
}

}  // namespace
}  // namespace sparsefuse_test
