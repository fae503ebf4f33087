// Kernels across processes: what is compiled again, and what happens with no working compiler.
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/disk_cache.hpp"
#include "runtime/sanitizers.hpp"
#include "support/errors.hpp"
#include "support/named_operands.hpp"
#include "support/process.hpp"

namespace sparsefuse_test {
namespace {

/// Enough work for `automatic` to want a kernel.
dsl::Matrix<float> many_threes() { return dsl::Matrix<float>::full(10'000, 8, 3); }

void expect_all_equal(const dsl::Matrix<float>& result, float value) {
  EXPECT_EQ(std::count(result.data(), result.data() + 80'000, value), 80'000);
}

SPARSEFUSE_CHILD_PROGRAM(square_threes) {
  expect_all_equal(eval(jit_lowering, square(many_threes())), 9);
}

SPARSEFUSE_CHILD_PROGRAM(negate_threes) {
  expect_all_equal(eval(jit_lowering, -many_threes()), -3);
}

SPARSEFUSE_CHILD_PROGRAM(square_threes_ignoring_children) {
  std::signal(SIGCHLD, SIG_IGN);
  expect_all_equal(eval(jit_lowering, square(many_threes())), 9);
}

SPARSEFUSE_CHILD_PROGRAM(square_threes_automatically) {
  EXPECT_TRUE(explain(square(many_threes())).steps().at(0).generated);
  expect_all_equal(square(many_threes()), 9);
}

SPARSEFUSE_CHILD_PROGRAM(fall_back_twice) {
  expect_all_equal(square(many_threes()), 9);
  expect_all_equal(-many_threes(), -3);
  EXPECT_TRUE(mentions(explain(-many_threes()).text(), {"built-in", "no working compiler"}));
}

SPARSEFUSE_CHILD_PROGRAM(miss_the_compiler) {
  const auto X = many_threes();
  EXPECT_ERROR(dsl::CompileError, compile(jit_lowering, assign(X, -X)).run(), "SPARSEFUSE_CXX");
  expect_all_equal(X, 3);
}

SPARSEFUSE_CHILD_PROGRAM(read_the_compilers_log) {
  EXPECT_ERROR(dsl::CompileError, eval(jit_lowering, -many_threes()), "recording-c++",
               "first complaint\nsecond complaint");
}

/// Gives child programs an empty cache, and a compiler that records each call.
struct KernelCache : testing::Test {
  using Path = std::filesystem::path;

  KernelCache() { install_compiler("exec '" SPARSEFUSE_CXX_COMPILER "' \"$@\""); }

  void install_compiler(const std::string& commands) const {
    dsl::detail::write_file(compiler, "#!/bin/sh\necho >> \"$0.calls\"\n" + commands + '\n');
    permissions(compiler, std::filesystem::perms::owner_all);
  }

  void install_failing_compiler() const {
    install_compiler("echo first complaint; echo second complaint >&2; exit 1");
  }

  std::size_t compiler_calls() const {
    return dsl::detail::read_file(compiler.string() + ".calls").value_or("").size();
  }

  std::vector<Path> entries() const {
    std::vector<Path> paths;
    for (const Path& path : std::filesystem::directory_iterator(cache)) {
      if (path.extension() == ".kernel") paths.push_back(path);
    }
    return paths;
  }

  /// Runs a child that must pass in silence, and returns how many kernels it compiled.
  std::int64_t compiled_by(const ChildProgram& program) const {
    const ProcessResult result = program.run(environment);
    EXPECT_EQ(result.errors, "");
    return final_stats(result).kernels_compiled;
  }

  void expect_one_warning(const ChildProgram& program, std::string_view cause) const {
    const ProcessResult result = program.run(environment);
    EXPECT_GT(final_stats(result).plans_built, 0);
    EXPECT_EQ(std::ranges::count(result.errors, '\n'), 1) << result.errors;
    EXPECT_TRUE(mentions(result.errors, {"sparsefuse: ", cause}));
  }

  template <class Damage>
  void expect_rebuilt_after(const Damage& damage) const {
    ASSERT_EQ(compiled_by(square_threes), 1);
    const Path entry = entries().at(0);
    std::string bytes = dsl::detail::read_file(entry).value_or("");
    damage(bytes);
    ASSERT_TRUE(dsl::detail::write_file(entry, bytes));
    EXPECT_EQ(compiled_by(square_threes), 1);
    EXPECT_EQ(compiled_by(square_threes), 0) << "the entry is whole again";
  }

  const dsl::detail::ScratchFolder folder{SPARSEFUSE_TEST_BINARY_DIR};
  const Path cache = folder.path() / "a cache";
  const Path compiler = folder.path() / "recording-c++";
  Environment environment = {{"SPARSEFUSE_CACHE_DIR", cache}, {"SPARSEFUSE_CXX", compiler}};
};

TEST_F(KernelCache, AWarmCacheStartsNoCompiler) {
  EXPECT_EQ(compiled_by(square_threes), 1);
  EXPECT_EQ(compiler_calls(), 1U);
  const dsl::Stats warm = final_stats(square_threes.run(environment));
  EXPECT_EQ(warm.kernels_compiled, 0);
  EXPECT_EQ(warm.kernel_cache_hits, 1);
  EXPECT_EQ(compiler_calls(), 1U);
}

TEST_F(KernelCache, AnotherSourceIsCompiledAndKeptBesideTheFirst) {
  EXPECT_EQ(compiled_by(square_threes), 1);
  EXPECT_EQ(compiled_by(negate_threes), 1);
  EXPECT_EQ(compiled_by(square_threes), 0);
  EXPECT_EQ(entries().size(), 2U);
}

TEST_F(KernelCache, AnUpgradedCompilerCompilesAgain) {
  EXPECT_EQ(compiled_by(square_threes), 1);
  last_write_time(compiler, last_write_time(compiler) + std::chrono::seconds(1));
  EXPECT_EQ(compiled_by(square_threes), 1);
}

#ifdef __x86_64__
TEST_F(KernelCache, AnotherInstructionSetCompilesAgain) {
  environment["SPARSEFUSE_CPU_ARCH"] = "native";
  EXPECT_EQ(compiled_by(square_threes), 1);
  environment["SPARSEFUSE_CPU_ARCH"] = "x86-64";
  EXPECT_EQ(compiled_by(square_threes), 1);
}
#endif

TEST_F(KernelCache, ATruncatedEntryIsRebuilt) {
  expect_rebuilt_after([](std::string& bytes) { bytes.resize(100); });
}

TEST_F(KernelCache, AnEntryWithAFlippedBitIsRebuilt) {
  expect_rebuilt_after([](std::string& bytes) { bytes.at(bytes.size() / 2) ^= 1; });
}

TEST_F(KernelCache, AFolderThatOthersCanWriteIsNeitherReadNorWritten) {
  EXPECT_EQ(compiled_by(square_threes), 1);
  permissions(cache, std::filesystem::perms::all);
  expect_one_warning(square_threes, "other users can write");
  EXPECT_EQ(compiler_calls(), 2U);
  expect_one_warning(negate_threes, "other users can write");
  EXPECT_EQ(entries().size(), 1U);
}

TEST_F(KernelCache, AFolderThatCannotBeMadeCostsOnlyAWarning) {
  environment["SPARSEFUSE_CACHE_DIR"] = compiler / "under a file";
  expect_one_warning(square_threes, "cannot create");
}

// Clang, unlike GCC, cannot wait for its own children if it inherits that.
TEST_F(KernelCache, IsFilledByClangInAProgramThatIgnoresSigchld) {
  if (!is_installed("clang++")) GTEST_SKIP() << "clang++ is not installed";
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a sanitizer belongs to one compiler";
  environment["SPARSEFUSE_CXX"] = "clang++";
  EXPECT_EQ(compiled_by(square_threes_ignoring_children), 1);
}

TEST_F(KernelCache, TwelveProcessesShareOneEmptyCache) {
  std::vector<std::unique_ptr<Process>> processes(12);
  for (auto& process : processes) process = square_threes.start(environment);
  for (const auto& process : processes) {
    const ProcessResult result = process->wait();
    const dsl::Stats stats = final_stats(result);
    EXPECT_EQ(stats.kernels_compiled + stats.kernel_cache_hits, 1);
    EXPECT_EQ(result.errors, "");
  }
  EXPECT_EQ(entries().size(), 1U);
  EXPECT_EQ(compiled_by(square_threes), 0);
}

TEST_F(KernelCache, CompilingLeavesNoScratchFilesEvenWhenItFails) {
  const Path temporary = folder.path() / "temporary";
  create_directory(temporary);
  environment["TMPDIR"] = temporary;
  EXPECT_EQ(compiled_by(square_threes), 1);
  install_failing_compiler();
  EXPECT_EQ(compiled_by(read_the_compilers_log), 0);
  EXPECT_TRUE(is_empty(temporary));
}

struct MissingCompiler : KernelCache {};

TEST_F(MissingCompiler, JitIsACompileError) {
  remove(compiler);
  EXPECT_EQ(compiled_by(miss_the_compiler), 0);
}

TEST_F(MissingCompiler, AutomaticIsRightAndWarnsOnce) {
  remove(compiler);
  expect_one_warning(fall_back_twice, "was not found");
}

TEST_F(MissingCompiler, AWarmCacheStillServes) {
  EXPECT_EQ(compiled_by(square_threes), 1);
  remove(compiler);
  EXPECT_EQ(compiled_by(square_threes), 0);
  EXPECT_EQ(compiled_by(square_threes_automatically), 0);
}

struct FailingCompiler : KernelCache {
  FailingCompiler() { install_failing_compiler(); }
};

TEST_F(FailingCompiler, ItsLogIsInTheErrorAndNothingIsCached) {
  EXPECT_EQ(compiled_by(read_the_compilers_log), 0);
  EXPECT_TRUE(entries().empty());
}

TEST_F(FailingCompiler, AutomaticIsRightAndWarnsOnce) {
  expect_one_warning(fall_back_twice, "failed to compile");
}

TEST_F(FailingCompiler, OutputThatDoesNotLoadIsNeverServedFromTheCache) {
  install_compiler(R"(while [ "$1" != -o ]; do shift; done; echo junk > "$2")");
  expect_one_warning(fall_back_twice, "cannot load");
  expect_one_warning(fall_back_twice, "cannot load");
  EXPECT_EQ(compiler_calls(), 4U);
}

}  // namespace
}  // namespace sparsefuse_test
