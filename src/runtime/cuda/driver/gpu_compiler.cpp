#include "runtime/cuda/driver/gpu_compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "dsl/errors.hpp"
#include "runtime/counters.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/cuda/driver/api.hpp"
#include "runtime/jit/digest.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "support/log.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// A driver may be too old for PTX, so that is only for a GPU that NVRTC does not know.
std::string architecture_option(int architecture) {
  int nearest = 0;
  const std::vector<int> known = compilable_architectures();
  for (const int each : known) {
    if (each <= architecture) nearest = std::max(nearest, each);
  }
  if (nearest == 0) {
    throw DeviceError(fmt::format("the GPU is too old: it is sm_{}, and NVRTC compiles for sm_{}",
                                  architecture, fmt::join(known, ", sm_")));
  }
  return fmt::format("-arch={}_{}", nearest == architecture ? "sm" : "compute", nearest);
}

class NvrtcOptions {
 public:
  explicit NvrtcOptions(int architecture) : architecture_(architecture_option(architecture)) {}

  /// Without `--no-cache`, a hit in NVRTC's own cache would leave the log empty.
  std::vector<const char*> list() const {
    return {architecture_.c_str(), "-std=c++20",         "-default-device",
            "--fmad=false",        "--ptxas-options=-v", "--no-cache"};
  }
  bool makes_cubin() const { return architecture_.starts_with("-arch=sm"); }

 private:
  std::string architecture_;
};

GpuBinary compile_program(nvrtcProgram program, const NvrtcOptions& options) {
  const cuda_api::Nvrtc& nvrtc = cuda_api::nvrtc();
  const auto fetch = [&](const auto& get_size, const auto& get) {
    std::size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    get(program, bytes.data());
    return bytes;
  };
  const std::vector<const char*> words = options.list();
  const nvrtcResult status =
      nvrtc.nvrtcCompileProgram.unchecked(program, static_cast<int>(words.size()), words.data());
  std::string log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (status == NVRTC_ERROR_COMPILATION)
    throw CompileError(fmt::format("NVRTC failed to compile a kernel:\n{}", log));
  try {
    cuda_api::check(status, "nvrtcCompileProgram");
  } catch (const DeviceError& error) {
    if (log.empty()) throw;
    throw DeviceError(fmt::format("{}:\n{}", error.what(), log));
  }
  return {std::move(log), options.makes_cubin()
                              ? fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                              : fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)};
}

GpuBinary compile_source(std::string_view source, const NvrtcOptions& options) {
  const cuda_api::Nvrtc& nvrtc = cuda_api::nvrtc();
  nvrtcProgram program = nullptr;
  nvrtc.nvrtcCreateProgram(&program, std::string(source).c_str(), "kernel.cu", 0, nullptr, nullptr);
  GpuBinary binary;
  try {
    binary = compile_program(program, options);
  } catch (...) {
    nvrtc.nvrtcDestroyProgram.unchecked(&program);
    throw;
  }
  nvrtc.nvrtcDestroyProgram(&program);
  return binary;
}

/// The largest number that stands just before `unit` anywhere in the log.
int most_in_log(std::string_view log, std::string_view unit) {
  int most = 0;
  for (std::size_t end = log.find(unit); end != std::string_view::npos;
       end = log.find(unit, end + 1)) {
    std::size_t begin = end;
    while (begin > 0 && std::isdigit(static_cast<unsigned char>(log[begin - 1])) != 0) --begin;
    int number = 0;
    std::from_chars(&log[begin], &log[end], number);
    most = std::max(most, number);
  }
  return most;
}

}  // namespace

KernelResources GpuBinary::resources() const {
  return {most_in_log(log, " registers"), most_in_log(log, " bytes spill stores"),
          most_in_log(log, " bytes smem")};
}

std::vector<GpuBinary> compile_for_gpu(std::span<const std::string_view> sources,
                                       int architecture) {
  if (sources.empty()) return {};
  const NvrtcOptions options(architecture);
  int major = 0, minor = 0;
  cuda_api::nvrtc().nvrtcVersion(&major, &minor);
  const std::string configuration =
      fmt::format("{} {}.{}\n{}", cuda_api::identity_of(cuda_api::Library::nvrtc), major, minor,
                  fmt::join(options.list(), " "));
  const auto key_of = [&](std::size_t index) {
    return digest_of(fmt::format("{}\n{}", configuration, sources[index]));
  };

  // An entry is the log, a zero byte, and the image.
  const DiskCache disk = DiskCache::from_environment();
  std::vector<GpuBinary> binaries(sources.size());
  std::vector<std::size_t> missing;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (const std::optional<std::string> entry = disk.read(key_of(index))) {
      const std::size_t log_end = entry->find('\0');
      binaries[index] = {entry->substr(0, log_end), entry->substr(log_end + 1)};
      ++counters.kernel_cache_hits;
    } else {
      missing.push_back(index);
    }
  }
  parallel_for_each(std::ssize(missing), threads_pay_from_work, [&](Index place) {
    const std::size_t index = missing[place];
    const GpuBinary& binary = binaries[index] = compile_source(sources[index], options);
    disk.store(key_of(index), binary.log + '\0' + binary.image);
    ++counters.kernels_compiled;
    log_line(fmt::format("compiled kernel {} for sm_{}", key_of(index), architecture));
  });
  if (!missing.empty()) disk.evict();
  return binaries;
}

std::vector<int> compilable_architectures() {
  int count = 0;
  cuda_api::nvrtc().nvrtcGetNumSupportedArchs(&count);
  std::vector<int> architectures(count);
  cuda_api::nvrtc().nvrtcGetSupportedArchs(architectures.data());
  return architectures;
}

std::vector<KernelResources> gpu_resources(std::span<const KernelSource> sources,
                                           int architecture) {
  std::vector<std::string_view> distinct;
  for (const KernelSource& source : sources) {
    if (!source.text.empty()) distinct.push_back(source.text);
  }
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  const std::vector<GpuBinary> binaries = compile_for_gpu(distinct, architecture);

  std::vector<KernelResources> resources(sources.size());
  for (std::size_t index = 0; index < sources.size(); ++index) {
    const std::string_view text = sources[index].text;
    if (!text.empty())
      resources[index] =
          binaries[std::ranges::lower_bound(distinct, text) - distinct.begin()].resources();
  }
  return resources;
}

}  // namespace dsl::detail
