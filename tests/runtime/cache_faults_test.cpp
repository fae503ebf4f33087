// The kernel cache where files are damaged, processes die, and folders are not what one would wish.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "runtime/kernel_cache.hpp"
#include "runtime/pretend_system.hpp"
#include "support/sanitizers.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_CHILD_PROGRAM(need_one_kernel) { expect_threes_squared(); }

SPARSEFUSE_CHILD_PROGRAM(need_one_kernel_ignoring_children) {
  std::signal(SIGCHLD, SIG_IGN);
  expect_all_equal(square(many_threes()), 9);
  std::signal(SIGCHLD, SIG_DFL);  // the leak check at exit waits for a child of its own
}

SPARSEFUSE_CHILD_PROGRAM(cut_the_file_of_a_loaded_kernel) {
  expect_threes_squared();
  for (const auto& file : std::filesystem::directory_iterator(std::getenv("SPARSEFUSE_CACHE_DIR")))
    resize_file(file, 0);
  expect_threes_squared();
}

struct DamagedCache : KernelCache {
  template <class Damage>
  void expect_rebuilt_after(const Damage& damage) const {
    ASSERT_EQ(compiled_by(need_one_kernel), 1);
    const Path entry = entries().at(0);
    std::string bytes = dsl::detail::read_file(entry).value_or("");
    damage(bytes);
    ASSERT_TRUE(dsl::detail::write_file(entry, bytes));
    expect_compiled_once_more();
  }

  void expect_compiled_once_more() const {
    EXPECT_EQ(compiled_by(need_one_kernel), 1);
    EXPECT_EQ(compiled_by(need_one_kernel), 0) << "the entry is whole now";
  }
};

TEST_F(DamagedCache, ATruncatedEntryIsRebuilt) {
  expect_rebuilt_after([](std::string& bytes) { bytes.resize(100); });
}

TEST_F(DamagedCache, AnEntryWithAFlippedBitIsRebuilt) {
  expect_rebuilt_after([](std::string& bytes) { bytes.at(bytes.size() / 2) ^= 1; });
}

TEST_F(DamagedCache, DoesNotHarmAProcessThatHasLoadedTheEntry) {
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "sanitized kernels are loaded in place";
  EXPECT_EQ(compiled_by(cut_the_file_of_a_loaded_kernel), 1);
}

/// To the writer, a limit on the size of files is a disk that fills up.
void limit_file_size(rlim_t bytes) {
  rlimit limit = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &limit), 0);
  limit.rlim_cur = bytes;
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

constexpr rlim_t room_for_a_source = 1'000'000, room_for_a_message = 2000;

/// A compiler that is free of the limit, and pads its output past it.
constexpr const char* compile_a_large_library =
    R"sh(ulimit -S -f "$(ulimit -H -f)"; compile; truncate -s 1100000 "$output")sh";

SPARSEFUSE_CHILD_PROGRAM(die_while_storing_a_kernel) {
  const rlimit no_core_file = {};
  ASSERT_EQ(setrlimit(RLIMIT_CORE, &no_core_file), 0);
  std::signal(SIGXFSZ, SIG_DFL);
  limit_file_size(room_for_a_source);
  expect_threes_squared();
}

struct KilledProcess : DamagedCache {
  KilledProcess() { environment["TMPDIR"] = folder.path(); }

  /// The same compiler works from its second call on, so the kernel's key does not change.
  void install_compiler_that_once_kills(const std::string& victim) const {
    install_compiler(R"(compile; mkdir "$0.killed" 2>/dev/null || exit 0; )"
                     R"(truncate -s 3000 "$output"; kill -KILL )" +
                     victim);
  }
};

TEST_F(KilledProcess, WhileCompilingSpoilsNothing) {
  install_compiler_that_once_kills("$PPID");
  EXPECT_FALSE(need_one_kernel.run(environment).succeeded);
  EXPECT_EQ(compiler_calls(), 1U);
  expect_compiled_once_more();
}

TEST_F(KilledProcess, LeavesAFolderOnlyUntilTheNextCompile) {
  const auto scratch_folders = [&] {
    return std::ranges::count_if(
        std::filesystem::directory_iterator(folder.path()), [](const Path& path) {
          return path.filename().string().starts_with(dsl::detail::scratch_prefix);
        });
  };
  install_compiler_that_once_kills("$PPID");
  EXPECT_FALSE(need_one_kernel.run(environment).succeeded);
  EXPECT_EQ(scratch_folders(), 1);
  EXPECT_EQ(compiled_by(need_one_kernel), 1);
  EXPECT_EQ(scratch_folders(), 0);
}

TEST_F(KilledProcess, IsToldFromOneThatIsStillCompiling) {
  const Path outer = folder.path().parent_path();
  last_write_time(outer, last_write_time(outer) - std::chrono::hours(48));
  dsl::detail::remove_abandoned_scratch(outer.parent_path());
  EXPECT_TRUE(exists(compiler));
}

TEST_F(KilledProcess, WhileStoringSpoilsNothing) {
  install_compiler(compile_a_large_library);
  EXPECT_FALSE(die_while_storing_a_kernel.run(environment).succeeded);
  EXPECT_FALSE(is_empty(cache)) << "it left a draft";
  EXPECT_TRUE(entries().empty());
  expect_compiled_once_more();
}

TEST_F(KilledProcess, ThatWasTheCompilerIsNoticedWithoutItsStatus) {
  install_compiler_that_once_kills("$$");
  expect_one_warning(need_one_kernel_ignoring_children, "failed to compile");
  expect_compiled_once_more();
}

/// Root may write anywhere, unless it gives that up.
SPARSEFUSE_CHILD_PROGRAM(need_one_kernel_obeying_permissions) {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> capabilities = {};
  ASSERT_EQ(syscall(SYS_capget, &header, capabilities.data()), 0);
  capabilities[0].effective &= ~(1U << CAP_DAC_OVERRIDE);
  ASSERT_EQ(syscall(SYS_capset, &header, capabilities.data()), 0);
  expect_threes_squared();
}

SPARSEFUSE_CHILD_PROGRAM(need_one_kernel_with_little_room) {
  std::signal(SIGXFSZ, SIG_IGN);
  limit_file_size(room_for_a_source);
  expect_threes_squared();
}

SPARSEFUSE_CHILD_PROGRAM(want_one_kernel_with_no_room) {
  std::signal(SIGXFSZ, SIG_IGN);
  limit_file_size(room_for_a_message);
  expect_all_equal(square(many_threes()), 9);
}

struct CacheFolder : KernelCache {
  using Permissions = std::filesystem::perms;

  void make_read_only() const {
    permissions(cache, Permissions::owner_read | Permissions::owner_exec);
  }
  void TearDown() override {
    if (exists(cache)) permissions(cache, Permissions::owner_all);
  }
};

TEST_F(CacheFolder, ThatIsReadOnlyCostsOnlyAWarning) {
  create_directory(cache);
  make_read_only();
  expect_one_warning(need_one_kernel_obeying_permissions, "cannot write");
  EXPECT_TRUE(is_empty(cache));
}

TEST_F(CacheFolder, ThatIsReadOnlyServesWhatItHas) {
  EXPECT_EQ(compiled_by(need_one_kernel), 1);
  make_read_only();
  EXPECT_EQ(compiled_by(need_one_kernel_obeying_permissions), 0);
}

TEST_F(CacheFolder, ThatIsFullCostsOnlyAWarning) {
  install_compiler(compile_a_large_library);
  expect_one_warning(need_one_kernel_with_little_room, "cannot write");
  for (const Path& file : std::filesystem::directory_iterator(cache))
    EXPECT_EQ(file.filename(), "last-compiler") << "no part of the kernel is left";
}

TEST_F(CacheFolder, OnADiskWithNoRoomToCompileServesWhatItHas) {
  expect_one_warning(want_one_kernel_with_no_room, "built-in kernels");
  EXPECT_EQ(compiled_by(need_one_kernel), 1);
  EXPECT_EQ(final_stats(want_one_kernel_with_no_room.run(environment)).kernel_cache_hits, 1);
}

TEST_F(CacheFolder, ThatCannotBeMadeCostsOnlyAWarning) {
  environment["SPARSEFUSE_CACHE_DIR"] = compiler / "under a file";
  expect_one_warning(need_one_kernel, "cannot create");
}

SPARSEFUSE_CHILD_PROGRAM(need_one_kernel_with_no_home) {
  for (const char* name : {"SPARSEFUSE_CACHE_DIR", "XDG_CACHE_HOME", "HOME"}) unsetenv(name);
  expect_threes_squared();
}

TEST_F(CacheFolder, IsDoneWithoutWhenThereIsNoHome) {
  expect_one_warning(need_one_kernel_with_no_home, "nor HOME is set");
}

TEST_F(CacheFolder, AndEveryOtherPathMayHoldSpacesAndQuotes) {
  const Path awkward = folder.path() / R"(-it's "a b" $HOME `id`; \ %s {})";
  create_directory(awkward);
  copy_file(compiler, awkward / "c++ 'too'");
  environment = {{"SPARSEFUSE_CACHE_DIR", ""},
                 {"XDG_CACHE_HOME", ""},
                 {"HOME", awkward},
                 {"TMPDIR", awkward},
                 {"SPARSEFUSE_CXX", awkward / "c++ 'too'"}};
  EXPECT_EQ(compiled_by(need_one_kernel), 1);
  EXPECT_EQ(compiled_by(need_one_kernel), 0);
  EXPECT_FALSE(is_empty(awkward / ".cache" / "sparsefuse" / "kernels"));
}

TEST_F(CacheFolder, IsFilledWhenTmpdirIsMissing) {
  install_compiler(R"(mktemp > /dev/null && compile)");  // as Clang makes its own temporary files
  environment["TMPDIR"] = folder.path() / "missing";
  EXPECT_EQ(compiled_by(need_one_kernel), 1);
}

TEST_F(CacheFolder, ThatOthersCanWriteIsNeitherReadNorWritten) {
  EXPECT_EQ(compiled_by(need_one_kernel), 1);
  permissions(cache, Permissions::owner_all | Permissions::others_write);
  expect_one_warning(need_one_kernel, "other users can write");
  EXPECT_EQ(compiler_calls(), 2U);

  remove(entries().at(0));
  permissions(cache, Permissions::owner_all | Permissions::group_write);
  expect_one_warning(need_one_kernel, "other users can write");
  EXPECT_TRUE(entries().empty());
}

TEST_F(CacheFolder, OrEntryOfAnotherUserIsNotLoadedFrom) {
  constexpr uid_t stranger = 54321;
  EXPECT_EQ(compiled_by(need_one_kernel), 1);
  if (chown(entries().at(0).c_str(), stranger, getgid()) != 0)
    GTEST_SKIP() << "only root can give a file away";
  EXPECT_EQ(compiled_by(need_one_kernel), 1);
  ASSERT_EQ(chown(cache.c_str(), stranger, getgid()), 0);
  expect_one_warning(need_one_kernel, "other users can write");
  EXPECT_EQ(compiler_calls(), 3U);
}

SPARSEFUSE_CHILD_PROGRAM(need_one_kernel_elsewhere) {
  PretendSystem::enter();
  expect_threes_squared();
}

struct CacheOfManyProcessors : KernelCache {
  CacheOfManyProcessors() {
    environment[PretendSystem::variable] = system.root();
    environment["SPARSEFUSE_CPU_ARCH"] = "";
  }

  std::int64_t compiled_on(const std::string& processor) const {
    system.write("/proc/cpuinfo", "processor : 0\n" + processor);
    return compiled_by(need_one_kernel_elsewhere);
  }

  PretendSystem system;
};

TEST_F(CacheOfManyProcessors, KeepsAKernelForEach) {
  EXPECT_EQ(compiled_on("model : 85\ncpu MHz : 2000\nflags : avx2 avx512f\n"), 1);
  EXPECT_EQ(compiled_on("model : 85\ncpu MHz : 2000\nflags : avx2\n"), 1);
  EXPECT_EQ(compiled_on("model : 85\ncpu MHz : 3100\nflags : avx2 avx512f\n"), 0);
}

TEST_F(CacheOfManyProcessors, IsNotUsedOnOneThatIsUnknown) {
  expect_one_warning(need_one_kernel_elsewhere, "does not describe the processor");
  EXPECT_FALSE(exists(cache));
}

#ifdef __x86_64__
TEST_F(CacheOfManyProcessors, SharesKernelsOfAChosenInstructionSet) {
  environment["SPARSEFUSE_CPU_ARCH"] = "x86-64";
  EXPECT_EQ(compiled_on("flags : avx2 avx512f\n"), 1);
  EXPECT_EQ(compiled_on("flags : avx2\n"), 0);
}
#endif

}  // namespace
}  // namespace sparsefuse_test
