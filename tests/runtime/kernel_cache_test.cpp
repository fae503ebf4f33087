// Kernels across processes: what is compiled again, and what happens with no working compiler.
#include "runtime/kernel_cache.hpp"

#include <chrono>
#include <csignal>

#include "support/sanitizers.hpp"

namespace sparsefuse_test {
namespace {

SPARSEFUSE_CHILD_PROGRAM(square_threes) { expect_threes_squared(); }

SPARSEFUSE_CHILD_PROGRAM(negate_threes) {
  expect_all_equal(eval(jit_lowering, -many_threes()), -3);
}

SPARSEFUSE_CHILD_PROGRAM(square_threes_ignoring_children) {
  std::signal(SIGCHLD, SIG_IGN);
  expect_threes_squared();
  std::signal(SIGCHLD, SIG_DFL);  // the leak check at exit waits for a child of its own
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

// Clang, unlike GCC, cannot wait for its own children if it inherits that.
TEST_F(KernelCache, IsFilledByClangInAProgramThatIgnoresSigchld) {
  if (!is_installed("clang++")) GTEST_SKIP() << "clang++ is not installed";
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a sanitizer belongs to one compiler";
  environment["SPARSEFUSE_CXX"] = "clang++";
  EXPECT_EQ(compiled_by(square_threes_ignoring_children), 1);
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
  install_compiler(R"(compile; printf junk | dd of="$output" bs=1 seek=16 conv=notrunc)");
  expect_one_warning(fall_back_twice, "cannot load");
  expect_one_warning(fall_back_twice, "cannot load");
  EXPECT_EQ(compiler_calls(), 4U);
}

}  // namespace
}  // namespace sparsefuse_test
