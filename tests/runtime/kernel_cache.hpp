// The fixture of tests that watch the kernel cache from outside the processes that use it.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {

/// Enough work for `automatic` to want a kernel.
inline dsl::Matrix<float> many_threes() { return dsl::Matrix<float>::full(10'000, 8, 3); }

inline void expect_all_equal(const dsl::Matrix<float>& result, float value) {
  EXPECT_EQ(std::count(result.data(), result.data() + 80'000, value), 80'000);
}

/// Needs one kernel.
inline void expect_threes_squared() {
  expect_all_equal(eval(jit_lowering, square(many_threes())), 9);
}

/// Gives child programs an empty cache, and a compiler that records each call.
struct KernelCache : testing::Test {
  using Path = std::filesystem::path;

  KernelCache() { install_compiler("compile"); }

  /// In these shell commands, `compile` runs the real compiler, which writes the file `$output`.
  void install_compiler(const std::string& commands) const {
    dsl::detail::write_file(compiler, R"(#!/bin/bash
echo >> "$0.calls"
arguments=("$@")
while [ "$1" != -o ]; do shift; done
output=$2
compile() { ')" SPARSEFUSE_CXX_COMPILER R"(' "${arguments[@]}"; }
)" + commands + '\n');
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

  const dsl::detail::ScratchFolder folder{SPARSEFUSE_TEST_BINARY_DIR};
  const Path cache = folder.path() / "a cache";
  const Path compiler = folder.path() / "recording-c++";
  Environment environment = {{"SPARSEFUSE_CACHE_DIR", cache}, {"SPARSEFUSE_CXX", compiler}};
};

}  // namespace sparsefuse_test
