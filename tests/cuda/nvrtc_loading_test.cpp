// The real NVRTC in a folder that the loader does not search, as in NVIDIA's wheels.
#include <dlfcn.h>
#include <sys/auxv.h>

#include <bit>
#include <filesystem>
#include <string>

#include "cuda/on_a_gpu.hpp"
#include "fixtures/process.hpp"
#include "runtime/cuda/driver/api.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

std::filesystem::path library_holding(const void* address) {
  Dl_info found = {};
  EXPECT_NE(dladdr(address, &found), 0);
  return found.dli_fname;
}

std::filesystem::path installed_nvrtc() {
  namespace api = dsl::detail::cuda_api;
  EXPECT_EQ(api::installed_libraries().open(api::Library::nvrtc), "");
  return library_holding(api::installed_libraries().find(api::Library::nvrtc, "nvrtcVersion"));
}

int registers_of_a_new_kernel() {
  const dsl::Options options = {.lowering = dsl::Lowering::jit, .target = "sm_90"};
  return explain(options, dsl::Scalar<float>(1) + 1).steps().front().registers;
}

SPARSEFUSE_CHILD_PROGRAM(compile_with_nvrtc) { EXPECT_GT(registers_of_a_new_kernel(), 0); }

SPARSEFUSE_CHILD_PROGRAM(compile_without_builtins) {
  EXPECT_ERROR(dsl::DeviceError, registers_of_a_new_kernel(),
               "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE", "failed to open libnvrtc-builtins");
}

struct GpuExplainOffThePath : testing::Test {
  /// With an empty kernel cache, and a loader that knows of no toolkit.
  ProcessResult run(const ChildProgram& program,
                    const std::filesystem::path& library_path = {}) const {
    const std::filesystem::path loader = library_holding(std::bit_cast<void*>(getauxval(AT_BASE)));
    const Environment environment = {{"SPARSEFUSE_CACHE_DIR", scratch.path() / "kernels"}};
    return program.start(environment, {loader, "--inhibit-cache", "--library-path", library_path})
        ->wait();
  }

  const dsl::detail::ScratchFolder scratch{std::filesystem::path()};
};

TEST_F(GpuExplainOffThePath, NvrtcOpenedByItsPathFindsItsBuiltins) {
  if (!std::filesystem::exists(SPARSEFUSE_TOOLKIT_LIBRARIES "/libnvrtc.so.13"))
    GTEST_SKIP() << "the toolkit of the build is not on this machine";
  EXPECT_TRUE(succeeded(run(compile_with_nvrtc)));
}

TEST_F(GpuExplainOffThePath, SoDoesNvrtcBehindALink) {
  create_symlink(installed_nvrtc(), scratch.path() / "libnvrtc.so.13");
  EXPECT_TRUE(succeeded(run(compile_with_nvrtc, scratch.path())));
}

TEST_F(GpuExplainOffThePath, WithoutThemTheErrorHoldsItsLog) {
  copy_file(installed_nvrtc(), scratch.path() / "libnvrtc.so.13");
  EXPECT_TRUE(succeeded(run(compile_without_builtins, scratch.path())));
}

}  // namespace
}  // namespace sparsefuse_test
