// Computers that lack something. Libraries load once, so each case has a process of its own.
#include <filesystem>

#include "cuda/on_a_gpu.hpp"
#include "emulator/emulator.hpp"
#include "fixtures/process.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test {
namespace {

void expect_no_usable_gpu(std::string_view reason) {
  EXPECT_ERROR(dsl::DeviceError, dsl::eval(dsl::Vector<float>::zeros(3, the_gpu) + 1), reason);
  EXPECT_FALSE(dsl::cuda_available());
  EXPECT_EQ(dsl::default_device(), dsl::cpu());
  dsl::synchronize();
  EXPECT_EQ(sum(dsl::Vector<float>{1, 2}).value(), 3);
}

void expect_a_working_gpu() { EXPECT_EQ(sum(dsl::Vector<float>{1, 2}.to(the_gpu)).value(), 3); }

SPARSEFUSE_CHILD_PROGRAM(on_machines_without_a_gpu) {
  const std::vector<std::pair<emulator::Machine, std::string>> machines = {
      {{.driver_installed = false}, "there is no NVIDIA driver: libcuda.so.1"},
      {{.stub_driver = true}, "stub driver"},
      {{.driver_version = 12080}, "driver is too old: it runs CUDA 12.8"},
      {{.devices = 0}, "finds no GPU"},
      {{.has_nvrtc = false}, "NVRTC is missing: libnvrtc.so.13"}};
  for (const auto& [machine, reason] : machines) {
    emulator::set_machine(machine);
    expect_no_usable_gpu(reason);
  }
  emulator::set_machine({});
  expect_a_working_gpu();
}

TEST(GpuEmulatedMachines, EachReasonForHavingNoGpuIsToldApart) {
  EXPECT_TRUE(succeeded(on_machines_without_a_gpu.run()));
}

SPARSEFUSE_CHILD_PROGRAM(without_vendor_libraries) {
  emulator::set_machine({.has_cusparse = false, .has_cublas = false});
  const NamedOperands in = operands_on_the_gpu();
  EXPECT_ERROR(dsl::DeviceError, eval(library_lowering, in.S * in.U), "cuSPARSE is missing",
               "libcusparse.so.12");
  EXPECT_ERROR(dsl::DeviceError, compile(assign(in.Z.block(0, 0, 16, 16), in.U.t() * in.V)),
               "cuBLAS is missing", "libcublas.so.13");
  EXPECT_TRUE(holds(eval(jit_lowering, in.S * in.U), contents(in.S) * contents(in.U)));

  // cuSPARSE would transpose one as large as this.
  constexpr dsl::Index length = dsl::Index{1} << 15;
  const auto row = dsl::Sparse<float>::from_dense(dsl::Matrix<float>::full(1, length, 1), the_gpu);
  EXPECT_EQ(row.t().col_indices().to_vector(), std::vector<dsl::Index>(length, 0));
}

TEST(GpuEmulatedMachines, ALibraryIsNeededOnlyByItsOwnSteps) {
  EXPECT_TRUE(succeeded(without_vendor_libraries.run()));
}

SPARSEFUSE_CHILD_PROGRAM(on_a_volta) {
  emulator::set_machine({.major = 7, .minor = 0});
  expect_no_usable_gpu("the GPU is too old: it is sm_70");
}

TEST(GpuEmulatedMachines, AGpuOlderThanNvrtcIsRefused) { EXPECT_TRUE(succeeded(on_a_volta.run())); }

SPARSEFUSE_CHILD_PROGRAM(on_a_future_gpu) {
  emulator::set_machine({.major = 15, .minor = 0});
  expect_a_working_gpu();
  const auto A = dsl::Batch<float>::full(3, 16, 16, 1, the_gpu);
  EXPECT_TRUE(holds(dsl::eval(A * A[0]), oracle::full({3, 16, 16}, 16)));
  EXPECT_EQ(std::ranges::count(emulator::calls(), "cublasSgemmStridedBatched"), 0)
      << "with a batch stride of 0";
}

TEST(GpuEmulatedMachines, AGpuNewerThanNvrtcGetsPtx) {
  EXPECT_TRUE(succeeded(on_a_future_gpu.run()));
}

SPARSEFUSE_CHILD_PROGRAM(with_the_toolkits_stub) { expect_no_usable_gpu("stub driver"); }

TEST(GpuEmulatedMachines, TheToolkitsRealStubIsRecognised) {
  const std::filesystem::path stub = SPARSEFUSE_TOOLKIT_LIBRARIES "/stubs/libcuda.so";
  if (!exists(stub)) GTEST_SKIP() << "this toolkit has no stub";
  const dsl::detail::ScratchFolder folder({});
  create_symlink(stub, folder.path() / "libcuda.so.1");
  EXPECT_TRUE(succeeded(with_the_toolkits_stub.run(
      {{"SPARSEFUSE_TEST_GPU", "real"}, {"LD_LIBRARY_PATH", folder.path()}})));
}

SPARSEFUSE_CHILD_PROGRAM(on_a_small_gpu) {
  constexpr Index mebibyte_of_floats = 1 << 18;
  emulator::set_machine({.memory = std::size_t{32} << 20});
  const auto allocate = [](Index mebibytes) {
    return dsl::Vector<float>::zeros(mebibytes * mebibyte_of_floats, the_gpu);
  };
  allocate(3);  // which the pool then keeps
  {
    const dsl::Vector<float> nearly_all = allocate(31);
    EXPECT_ERROR(dsl::MemoryError, allocate(2), "cuda:0", "2097152 bytes", "1048576 bytes");
  }
  expect_a_working_gpu();
}

TEST(GpuEmulatedMachines, AFullGpuEmptiesThePoolAndThenSaysWhatIsFree) {
  EXPECT_TRUE(succeeded(on_a_small_gpu.run()));
}

SPARSEFUSE_CHILD_PROGRAM(attend_on_the_gpu) {
  NamedOperands in = operands_on_the_gpu();
  in.W = dsl::Matrix<float>::full(40, 16, 2).to(the_gpu);
  EXPECT_TRUE(holds(eval(jit_lowering, in.attention()), oracle::full({1, 40, 16}, 2).within(1e-5)));
}

TEST(GpuEmulatedMachines, KernelsAreCachedOnDiskAndRebuiltIfDamaged) {
  const dsl::detail::ScratchFolder folder({});
  const Environment cache = {{"SPARSEFUSE_CACHE_DIR", folder.path() / "kernels"}};
  EXPECT_EQ(final_stats(attend_on_the_gpu.run(cache)).kernels_compiled, 1);
  EXPECT_EQ(final_stats(attend_on_the_gpu.run(cache)).kernels_compiled, 0);
  for (const auto& entry : std::filesystem::directory_iterator(folder.path() / "kernels")) {
    if (entry.is_regular_file()) resize_file(entry.path(), 100);
  }
  EXPECT_EQ(final_stats(attend_on_the_gpu.run(cache)).kernels_compiled, 1);
}

TEST(GpuEmulatedMachines, ASecondGpuHasItsOwnMemoryAndKernels) {
  const auto first = dsl::Vector<float>{1, 2}.to(the_gpu), second = first.to(dsl::cuda(1));
  const auto A = dsl::Sparse<float>::identity(2, the_gpu);
  for (const dsl::Options& options : {jit_lowering, library_lowering}) {
    EXPECT_TRUE(holds(eval(options, A * first), oracle::vector({1, 2})));
    const dsl::Vector<float> product = eval(options, A.to(dsl::cuda(1)) * second);
    EXPECT_EQ(product.device(), dsl::cuda(1));
    EXPECT_TRUE(holds(product, oracle::vector({1, 2})));
  }
  EXPECT_ERROR(dsl::DeviceError, dsl::eval(first + second), "cuda:1", "cuda:0");
  EXPECT_ERROR(dsl::DeviceError, dsl::Vector<float>::view(first.data(), 2, 1, dsl::cuda(1)),
               "on cuda:0, not on cuda:1");
}

}  // namespace
}  // namespace sparsefuse_test
