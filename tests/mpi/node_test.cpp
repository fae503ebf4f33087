// What the ranks on one machine share: its cores, and the kernel cache.
#include <gtest/gtest.h>
#include <sched.h>

#include <climits>
#include <dsl/mpi.hpp>
#include <filesystem>
#include <optional>
#include <set>

#include "mpi/ranks/cores.hpp"
#include "mpi/world.hpp"
#include "runtime/cpu/blas/blas_threads.hpp"
#include "support/scratch.hpp"
#include "support/system_files.hpp"
#include "support/thread_limit.hpp"

namespace sparsefuse_test {
namespace {

using dsl::detail::threads_for_a_rank;

/// Sets or unsets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(before_ ? before_->c_str() : nullptr); }

 private:
  void set(const char* value) const {
    value != nullptr ? setenv(name_, value, 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> before_;
};

TEST(CoreShares, RanksDivideTheCoresThatTheyHaveInCommon) {
  EXPECT_EQ(threads_for_a_rank({std::vector(64, 4), 4, 4, 64}), 16);
  EXPECT_EQ(threads_for_a_rank({std::vector(6, 3), 3, 3, 6}), 2);
  EXPECT_EQ(threads_for_a_rank({std::vector(8, 3), 3, 3, 8}), 2);
  EXPECT_EQ(threads_for_a_rank({std::vector(2, 3), 3, 3, 2}), 1);
  EXPECT_EQ(threads_for_a_rank({std::vector(32, 2), 4, 4, 64}), 16) << "bound to a socket";
  EXPECT_EQ(threads_for_a_rank({std::vector(40, 1), 4, 4, 64}), 40) << "bound to its own";
}

TEST(CoreShares, RanksOutsideTheCommunicatorCount) {
  EXPECT_EQ(threads_for_a_rank({std::vector(64, 2), 2, 8, 64}), 8);
  EXPECT_EQ(threads_for_a_rank({std::vector(32, 1), 1, 8, 64}), 8) << "bound to a socket";
  EXPECT_EQ(threads_for_a_rank({std::vector(4, 1), 1, 8, 64}), 4) << "bound to its own";
}

TEST(CoreShares, AContainersQuotaIsDividedToo) {
  EXPECT_EQ(threads_for_a_rank({std::vector(64, 2), 2, 2, 64, 9.5}), 4);
  EXPECT_EQ(threads_for_a_rank({std::vector(64, 2), 2, 4, 64, 8}), 2);
}

TEST(CoreShares, TheQuotaIsTheTightestOfTheNestedGroups) {
  using Files = std::initializer_list<std::pair<const char*, const char*>>;
  const auto quota_with = [](Files files) {
    const dsl::detail::ScratchFolder root("");
    for (const auto& [name, text] : files) {
      create_directories((root.path() / name).parent_path());
      dsl::detail::write_file(root.path() / name, text);
    }
    dsl::detail::system_root = root.path().c_str();
    const std::optional<double> cores = dsl::detail::container_cores();
    dsl::detail::system_root = "";
    return cores;
  };
  EXPECT_EQ(quota_with({{"sys/fs/cgroup/cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/jobs/mine\n"},
                        {"sys/fs/cgroup/jobs/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/jobs/mine/cpu.max", "200000 50000\n"}}),
            2.5);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/mine\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
                        {"sys/fs/cgroup/cpu/mine/cpu.cfs_quota_us", "300000\n"},
                        {"sys/fs/cgroup/cpu/mine/cpu.cfs_period_us", "100000\n"}}),
            3);
}

/// Each test starts as a process does that has made no partition, and would take 1000 threads.
class RankThreads : public testing::Test {
 protected:
  RankThreads() {
    dsl::detail::most_default_threads = INT_MAX;
    dsl::detail::openmp::set_max_threads(1000);
    dsl::detail::system_root = "/no/container";
  }
  ~RankThreads() override {
    dsl::detail::system_root = "";
    dsl::detail::openmp::set_max_threads(openmp_before_);
    dsl::detail::most_default_threads = most_before_;
  }

  /// The tests' launcher binds no rank.
  static int fair_share() {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    return std::max(1, CPU_COUNT(&cores) / world_size());
  }

  static int threads_after_a_partition_of(MPI_Comm ranks) {
    MPI_Comm fresh = MPI_COMM_NULL;
    MPI_Comm_dup(ranks, &fresh);
    const dsl::Partition rows(fresh, 10);
    MPI_Comm_free(&fresh);
    return dsl::num_threads();
  }

 private:
  ScopedVariable no_choice_{"OMP_NUM_THREADS", nullptr};
  int most_before_ = dsl::detail::most_default_threads;
  int openmp_before_ = dsl::detail::openmp::max_threads();
};

TEST_F(RankThreads, APartitionSharesTheCoresAndBlasFollows) {
  EXPECT_EQ(threads_after_a_partition_of(MPI_COMM_WORLD), fair_share());
  const dsl::detail::BlasTurn large_call;
  EXPECT_LE(dsl::detail::openmp::max_threads(), fair_share());
}

TEST_F(RankThreads, APartOfTheWorldDoesNotMissThat) {
  EXPECT_EQ(threads_after_a_partition_of(MPI_COMM_SELF), fair_share());
}

TEST_F(RankThreads, NorDoesItUndoThatWhereTheLauncherSaysNothing) {
  const ScopedVariable silent("OMPI_COMM_WORLD_LOCAL_SIZE", nullptr);
  threads_after_a_partition_of(MPI_COMM_WORLD);
  EXPECT_EQ(threads_after_a_partition_of(MPI_COMM_SELF), fair_share());
}

TEST_F(RankThreads, TheUsersCountStands) {
  const ScopedVariable choice("OMP_NUM_THREADS", is_last_rank() ? "1000" : nullptr);
  EXPECT_EQ(threads_after_a_partition_of(MPI_COMM_WORLD), is_last_rank() ? 1000 : fair_share());
}

TEST(SharedKernelCache, RanksCompileTheSameKernelIntoItAtOnce) {
  const dsl::detail::ScratchFolder own("");
  std::array<char, PATH_MAX> folder = {};
  (own.path() / "not" / "there" / "yet").string().copy(folder.data(), folder.size() - 1);
  MPI_Bcast(folder.data(), folder.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
  const ScopedVariable cache("SPARSEFUSE_CACHE_DIR", folder.data());

  const dsl::Vector<double> x = {1, 2, 3};
  const dsl::Stats before = dsl::stats();
  const auto y = dsl::eval({.lowering = dsl::Lowering::jit}, sqrt(square(x * 8 - 7)));
  EXPECT_EQ(std::vector(y.data(), y.data() + 3), (std::vector<double>{1, 9, 17}));
  auto compiled = dsl::stats().kernels_compiled - before.kernels_compiled;
  MPI_Allreduce(MPI_IN_PLACE, &compiled, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_GE(compiled, 1);

  std::multiset<std::string> left;
  for (const auto& file : std::filesystem::directory_iterator(folder.data()))
    left.insert(file.path().has_extension() ? file.path().extension() : file.path().filename());
  EXPECT_EQ(left, (std::multiset<std::string>{".kernel", "last-compiler"}));
  MPI_Barrier(MPI_COMM_WORLD);  // before rank 0 removes the folder
}

}  // namespace
}  // namespace sparsefuse_test
