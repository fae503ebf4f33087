// The emulated driver's modules and launches.
#include "emulator/modules.hpp"

#include <algorithm>
#include <limits>

#include "emulator/device_memory.hpp"
#include "emulator/exports.hpp"
#include "emulator/graphs.hpp"
#include "emulator/grid.hpp"
#include "emulator/host_module.hpp"
#include "emulator/image.hpp"
#include "emulator/streams.hpp"

namespace sparsefuse_test::emulator {
namespace {

/// Optimizing runs a kernel up to three times as fast, and compiles it up to four times as slowly.
constexpr double threads_worth_optimizing = 1 << 18;
/// A thread of a tile kernel goes through whole rows.
constexpr double tile_threads_worth_optimizing = 1 << 11;

struct Module {
  int device;
  std::string source;
  std::map<std::string, CUfunction> functions;
  Resource resource = 0;
};

struct ModuleFunction {
  Module* owner;
  std::string name;
  /// Null until the first launch: many kernels are loaded and never run.
  const KernelEntry* entry = nullptr;
  bool optimized = false;
};

auto& modules() { return immortal<Registry<CUmodule, Module>>(); }
auto& module_functions() { return immortal<Registry<CUfunction, ModuleFunction>>(); }

Module& current_module(CUmodule handle) {
  Module& found = modules().at(handle, "the module");
  require_current(found.device, "the module");
  return found;
}

void require_extent(const char* what, Dim3 size, Dim3 most) {
  require(size.x > 0 && size.y > 0 && size.z > 0, "the {} is empty", what);
  require(size.x <= most.x && size.y <= most.y && size.z <= most.z,
          "a {} of {} x {} x {} is too large", what, size.x, size.y, size.z);
}

CUresult cuModuleLoadData(CUmodule* handle, const void* bytes) {
  Module loaded{current_device(), {}, {}};
  require_host_pointer(bytes, "the image");
  require_unsafe_calls_allowed();
  std::optional<Image> image = Image::decode(bytes);
  if (!image) return CUDA_ERROR_INVALID_IMAGE;
  if (!image->runs_on(state().machine.major, state().machine.minor)) {
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  loaded.source = std::move(image->source);
  loaded.resource = new_resource();
  *handle = modules().add(std::move(loaded));
  Module& owner = current_module(*handle);
  for (const KernelDeclaration& kernel : kernels_in(owner.source)) {
    owner.functions[kernel.name] = module_functions().add({&owner, kernel.name});
  }
  ++state().live.modules;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule handle) {
  require_unsafe_calls_allowed();
  const bool idle = retire(current_module(handle).resource);
  for (const auto& [name, function] : current_module(handle).functions) {
    module_functions().remove(function, "the function");
  }
  modules().remove(handle, "the module");
  --state().live.modules;
  require(idle, "one of its kernels may still be running");
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  const auto& functions = current_module(handle).functions;
  const auto found = functions.find(name);
  if (found == functions.end()) return CUDA_ERROR_NOT_FOUND;
  *function = found->second;
  return CUDA_SUCCESS;
}

using KernelArguments = std::vector<std::vector<std::byte>>;

KernelArguments copy_arguments(const KernelEntry& kernel, void** parameters) {
  require(kernel.parameters == 0 || parameters != nullptr, "there are no arguments");
  KernelArguments copies(kernel.parameters);
  for (int n = 0; n < kernel.parameters; ++n) {
    const auto* first = static_cast<const std::byte*>(parameters[n]);
    copies[n].assign(first, first + kernel.parameter_sizes[n]);
    require_no_foreign_pointers(copies[n]);
  }
  return copies;
}

void run_kernel(const ModuleFunction& function, Dim3 grid, Dim3 block, KernelArguments& copies) {
  std::vector<void*> arguments;
  for (std::vector<std::byte>& copy : copies) arguments.push_back(copy.data());
  function.entry->view->set_conditional = set_condition;
  const DeviceAccess access;
  const auto [fault, barrier_seen] =
      run_grid({function.entry, arguments.data(), grid, block, state().order, state().launches++});
  state().barrier_seen |= barrier_seen;
  require(fault.empty(), "in {}, {}", function.name, fault);
  require_intact_guards();
}

/// Compiles it for the host, if a launch of so many threads needs that.
void load_for(ModuleFunction& function, double threads) {
  const bool large = threads >= (function.name == "tiles" ? tile_threads_worth_optimizing
                                                          : threads_worth_optimizing);
  if (function.entry != nullptr && (!large || function.optimized)) return;
  function.entry = &load_kernel(function.owner->source, function.name, large);
  function.optimized = large;
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  submit(stream_of(stream), kernel_work({handle, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                         shared_bytes, parameters, extra, nullptr, nullptr}));
  return CUDA_SUCCESS;
}

}  // namespace

Work kernel_work(const CUDA_KERNEL_NODE_PARAMS& launch) {
  ModuleFunction& function = module_functions().at(launch.func, "the function");
  require_current(function.owner->device, "the function");
  note_use(function.owner->resource);
  const Dim3 grid{launch.gridDimX, launch.gridDimY, launch.gridDimZ};
  const Dim3 block{launch.blockDimX, launch.blockDimY, launch.blockDimZ};
  require_extent("grid", grid, {std::numeric_limits<int>::max(), 65535, 65535});
  require_extent("block", block, {most_threads_in_block, most_threads_in_block, 64});
  require(launch.sharedMemBytes == 0 && launch.extra == nullptr,
          "the emulator has no dynamic shared memory and no extra options");

  const unsigned threads = block.x * block.y * block.z;
  load_for(function, 1.0 * threads * grid.x * grid.y * grid.z);
  const unsigned most = std::min<unsigned>(function.entry->most_threads, most_threads_in_block);
  require(threads <= most, "a block of {} threads is too large; {} allows {}", threads,
          function.name, most);
  // The function lives as long as its module, without which the work does not run.
  auto run = [&function, grid, block,
              arguments = copy_arguments(*function.entry, launch.kernelParams)]() mutable {
    run_kernel(function, grid, block, arguments);
  };
  return {WorkKind::kernel, std::move(run), Capturable::anywhere, {.launches = 1}};
}

Exports module_exports() {
  return {SPARSEFUSE_EMULATED(cuModuleLoadData), SPARSEFUSE_EMULATED(cuModuleUnload),
          SPARSEFUSE_EMULATED(cuModuleGetFunction), SPARSEFUSE_EMULATED(cuLaunchKernel)};
}

}  // namespace sparsefuse_test::emulator
