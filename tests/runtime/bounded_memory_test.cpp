// What a long-running process keeps, and the limit that its container sets.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <memory>
#include <string>
#include <vector>

#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"
#include "runtime/jit/host_kernels.hpp"
#include "runtime/jit/loaded_kernels.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/pretend_system.hpp"
#include "support/sanitizers.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

constexpr dsl::Index mebibyte = 1 << 20;

/// Each number has a graph of its own shape, an expression of its own, and a new pattern derived
/// from a graph that stays.
void evaluate_something_new(const dsl::Sparse<float>& staying, dsl::Index number) {
  const dsl::Index rows = 40 + number % 64, cols = 40 + number / 64;
  const auto S = dsl::Sparse<float>::from_coo(rows, cols, {0, 1}, {1, 0}, {1, 2});
  const auto [total, band] =
      eval(library_lowering, sum(tril(S.t() * S, number)), triu(staying, -number));
  ASSERT_EQ(total.value(), 5);
}

SPARSEFUSE_CHILD_PROGRAM(evaluate_thousands_of_new_things) {
  const auto staying = ring_graph(100, 1);
  const auto growth_over = [&](dsl::Index first, dsl::Index last) {
    const auto before = static_cast<double>(mallinfo2().uordblks);
    for (dsl::Index number = first; number < last; ++number)
      evaluate_something_new(staying, number);
    return static_cast<double>(mallinfo2().uordblks) - before;
  };
  // The allocator's slack in the cached plans takes a few turns of the cache to settle.
  ASSERT_GT(growth_over(0, 6000), mebibyte) << "the caches fill up";
  EXPECT_LT(growth_over(6000, 9000), 3000 * 16) << "less than one smallest allocation for each";
}

TEST(BoundedMemory, StaysFlatOverThousandsOfGraphsAndExpressions) {
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a sanitizer has a heap of its own";
  EXPECT_EQ(final_stats(evaluate_thousands_of_new_things.run()).plans_built, 9000);
}

TEST(BoundedMemory, OnlyTheLatestOfThousandsOfKernelsStayLoaded) {
  dsl::detail::LoadedKernels loaded;
  std::vector<std::weak_ptr<const dsl::detail::Kernel>> kernels;
  for (int number = 0; number < 3000; ++number) {
    const std::string source = std::to_string(number);
    kernels.emplace_back(loaded.get({&source, 1}, [](auto& wanted) {
      wanted.begin()->second = std::make_shared<dsl::detail::Kernel>();
    })[0]);
  }
  EXPECT_EQ(std::ranges::count_if(kernels, [](const auto& each) { return !each.expired(); }), 1024);
  EXPECT_FALSE(kernels.back().expired());
}

TEST(BoundedMemory, ADroppedKernelIsUnmapped) {
  const dsl::detail::ScratchFolder folder(SPARSEFUSE_TEST_BINARY_DIR);
  const std::string source = folder.path() / "empty.cpp", library = folder.path() / "empty.so";
  dsl::detail::write_file(source, R"(extern "C" void sweep_0() {})");
  ASSERT_TRUE(
      succeeded(Process({SPARSEFUSE_CXX_COMPILER, "-shared", source, "-o", library}).wait()));
  const auto is_mapped = [&] {
    return mentions(dsl::detail::read_file("/proc/self/maps").value_or(""), {"/empty.so"});
  };
  {
    const dsl::detail::HostKernel kernel(library, "0");
    ASSERT_TRUE(is_mapped());
  }
  EXPECT_FALSE(is_mapped());
}

/// A process in /jobs/solver, of a machine with much memory free.
struct InAContainer : testing::Test {
  InAContainer() { system.write("/proc/meminfo", "MemTotal: 9 kB\nMemAvailable: 99000000 kB\n"); }

  void set_version_2(const std::string& group, dsl::Index limit, dsl::Index used,
                     dsl::Index droppable = 0) const {
    system.write("/proc/self/cgroup", "0::/jobs/solver\n");
    const std::string folder = "/sys/fs/cgroup" + group;
    system.write(folder + "/memory.max", std::to_string(limit * mebibyte));
    system.write(folder + "/memory.current", std::to_string(used * mebibyte));
    system.write(folder + "/memory.stat",
                 fmt::format("anon 1\nactive_file 2\ninactive_file {}\n", droppable * mebibyte));
  }

  /// The limit and what is free, in MiB.
  std::vector<dsl::Index> bounds() const {
    dsl::detail::system_root = system.root().c_str();
    const dsl::detail::ContainerMemory memory = dsl::detail::container_memory();
    dsl::detail::system_root = "";
    return {memory.limit / mebibyte, memory.free / mebibyte};
  }

  ProcessResult run(const ChildProgram& program) const {
    return program.run({{PretendSystem::variable, system.root()}});
  }

  PretendSystem system;
};

TEST_F(InAContainer, ALimitAtTheTopCountsThoughTheGroupsFolderIsMissing) {
  set_version_2("", 500, 300, 100);
  EXPECT_EQ(bounds(), (std::vector<dsl::Index>{500, 300}));
}

TEST_F(InAContainer, TheTightestOfNestedGroupsCounts) {
  system.write("/sys/fs/cgroup/memory.max", "max\n");
  set_version_2("/jobs/solver", 500, 100);
  set_version_2("/jobs", 900, 700);
  set_version_2("/jobs/other", 10, 0);
  EXPECT_EQ(bounds(), (std::vector<dsl::Index>{500, 200}));
}

TEST_F(InAContainer, AGroupOfVersion1CountsToo) {
  system.write("/proc/self/cgroup", "5:cpu,cpuacct:/other\n4:hugetlb,memory:/job:1\n0::/\n");
  system.write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  system.write("/sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n");
  system.write("/sys/fs/cgroup/memory/job:1/memory.limit_in_bytes", "104857600\n");
  system.write("/sys/fs/cgroup/memory/job:1/memory.usage_in_bytes", "104860000\n");
  EXPECT_EQ(bounds(), (std::vector<dsl::Index>{100, 0}));
}

SPARSEFUSE_CHILD_PROGRAM(need_more_than_20_mebibytes) {
  PretendSystem::enter();
  const auto v = dsl::Vector<float>::full(3000, 1);
  EXPECT_ERROR(dsl::MemoryError, eval(library_lowering, v + v.t()), "3000x3000", "20971520 bytes");
  EXPECT_EQ(eval(library_lowering, v.segment(0, 1000) + v.t())(0, 0), 2);
}

TEST_F(InAContainer, TheDefaultLimitIsWhatItHasFree) {
  set_version_2("/jobs/solver", 128, 108);
  EXPECT_TRUE(succeeded(run(need_more_than_20_mebibytes)));
}

SPARSEFUSE_CHILD_PROGRAM(free_blocks_of_thousands_of_sizes) {
  PretendSystem::enter();
  for (dsl::Index number = 0; number < 3000; ++number) {
    dsl::detail::allocate_host(200'000 + number * 1000).reset();
    ASSERT_LE(dsl::detail::pooled_bytes(), 8 * mebibyte);
  }
  EXPECT_GT(dsl::detail::pooled_bytes(), 0);
}

TEST_F(InAContainer, ThePoolKeepsAnEighthOfItsMemory) {
  if (dsl::detail::allocations_are_exact) GTEST_SKIP() << "a sanitized build has no pool";
  set_version_2("/jobs/solver", 64, 0);
  EXPECT_TRUE(succeeded(run(free_blocks_of_thousands_of_sizes)));
}

SPARSEFUSE_CHILD_PROGRAM(derive_patterns_of_400_kilobytes) {
  PretendSystem::enter();
  const auto S = ring_graph(2000, 49);
  std::vector<std::weak_ptr<const void>> patterns;
  for (dsl::Index k = 1; k <= 12; ++k) {
    const dsl::Sparse<float> band = eval(library_lowering, triu(S, -k));
    patterns.emplace_back(dsl::detail::Internals::term(band)->array.pattern);
  }
  EXPECT_FALSE(patterns.back().expired());
  EXPECT_LE(std::ranges::count_if(patterns, [](const auto& each) { return !each.expired(); }), 5);
}

TEST_F(InAContainer, MemoizedPatternsKeepAQuarterOfItsMemory) {
  set_version_2("/jobs/solver", 8, 0);
  EXPECT_TRUE(succeeded(run(derive_patterns_of_400_kilobytes)));
}

}  // namespace
}  // namespace sparsefuse_test
