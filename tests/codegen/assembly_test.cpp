// The attention kernel uses whole vectors, with each compiler and on each instruction set.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "runtime/jit/host_compiler.hpp"
#include "support/sanitizers.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

struct AssemblyTarget {
  std::string name;
  std::string compiler;
  std::string flag;
  std::string instruction;     ///< how a multiply-add starts
  std::string whole_register;  ///< and what marks one on the widest vectors of floats

  friend std::ostream& operator<<(std::ostream& out, const AssemblyTarget& target) {
    return out << target.name;
  }
};

std::vector<AssemblyTarget> assembly_targets() {
  return {
#ifdef __x86_64__
      {"gcc_avx512", "g++", "-march=skylake-avx512", "vfmadd", "%zmm"},
      {"gcc_avx2", "g++", "-march=haswell", "vfmadd", "%ymm"},
      {"clang_avx512", "clang++", "-march=skylake-avx512", "vfmadd", "%zmm"},
      {"clang_avx2", "clang++", "-march=haswell", "vfmadd", "%ymm"},
#endif
      {"clang_neon", "clang++", "--target=aarch64-linux-gnu", "fmla", ".4s"}};
}

/// The runtime's own flags, so that a change there which loses the vectors shows here.
std::vector<std::string> command_for(const AssemblyTarget& target, const std::string& file) {
  const std::string configuration = dsl::detail::HostCompiler::configuration().value_or("");
  std::istringstream flags(configuration.substr(0, configuration.find('\n')));
  const bool is_x86 = target.flag.starts_with("-march=");
  std::vector<std::string> words = {target.compiler, target.flag, file, "-S", "-o", "-"};
  for (std::string flag; flags >> flag;) {
    if (!flag.starts_with(is_x86 ? "-march=" : "-m")) words.push_back(flag);
  }
  return words;
}

struct KernelAssembly : testing::TestWithParam<AssemblyTarget> {};
INSTANTIATE_TEST_SUITE_P(, KernelAssembly, testing::ValuesIn(assembly_targets()),
                         testing::PrintToStringParamName());

TEST_P(KernelAssembly, AttentionMultipliesAndAddsWholeVectors) {
  const AssemblyTarget& target = GetParam();
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "sanitized kernels are not optimized";
  if (!is_installed(target.compiler)) GTEST_SKIP() << target.compiler << " is not installed";

  const dsl::detail::ScratchFolder folder(SPARSEFUSE_TEST_BINARY_DIR);
  const std::string file = folder.path() / "attention.cpp";
  const dsl::Report report = explain(jit_lowering, NamedOperands(100, 64).attention());
  ASSERT_TRUE(dsl::detail::write_file(file, report.steps().at(0).source));
  const ProcessResult assembly = Process(command_for(target, file)).wait();
  ASSERT_TRUE(succeeded(assembly));

  int packed = 0, narrower = 0;
  std::istringstream lines(assembly.output);
  for (std::string line; std::getline(lines, line);) {
    std::string mnemonic;
    std::istringstream(line) >> mnemonic;
    if (!mnemonic.starts_with(target.instruction) && mnemonic != "fmadd") continue;
    ++(line.find(target.whole_register) != std::string::npos ? packed : narrower);
  }
  EXPECT_GE(packed, 8);
  EXPECT_EQ(narrower, 0);
  EXPECT_EQ(assembly.output.find("fmaf"), std::string::npos) << "a call to libm";
}

}  // namespace
}  // namespace sparsefuse_test
