#include "runtime/cpu/host_kernels.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "runtime/cpu/host_compiler.hpp"
#include "runtime/diagnostics.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/loaded_kernels.hpp"

namespace dsl::detail {
namespace {

constexpr std::string_view compiler_note = "last-compiler";

using Wanted = LoadedKernels::Wanted;

KernelPtr load_cached(const DiskCache& disk, const std::string& key) {
  const auto path = disk.find(key);
  if (!path) return nullptr;
  try {
    return std::make_shared<HostKernel>(*path);
  } catch (const CompileError& error) {
    log_line(error.what());  // evicted this instant, or on a folder that cannot hold code
    return nullptr;
  }
}

class KernelBuilder {
 public:
  KernelBuilder()
      : disk_(DiskCache::from_environment()),
        compiler_(HostCompiler::find()),
        // With no compiler, what the last one built is still good.
        identity_(compiler_ ? compiler_->identity() : disk_.note(compiler_note)),
        configuration_(HostCompiler::configuration()) {}

  void complete(Wanted& wanted) {
    std::vector<Wanted::value_type*> missing;
    for (auto& each : wanted) {
      if (each.second) continue;
      each.second = load_cached(disk_, key_of(each.first));
      if (each.second) {
        ++counters.kernel_cache_hits;
        log_line(
            fmt::format("loaded kernel {} from {}", key_of(each.first), disk_.folder().string()));
      } else {
        missing.push_back(&each);
      }
    }
    if (!missing.empty()) compile(missing);
  }

 private:
  std::string key_of(std::string_view source) const {
    return digest_of(fmt::format("{}\n{}\n{}", identity_, configuration_, source));
  }

  void compile(const std::vector<Wanted::value_type*>& missing) {
    if (!compiler_) throw CompileError(HostCompiler::why_missing());
    const ScratchFolder scratch(disk_.folder());
    std::vector<std::filesystem::path> stems;
    for (const auto* each : missing) {
      stems.push_back(scratch.path() / key_of(each->first));
      if (!write_file(stems.back().string() + ".cpp", each->first)) {
        throw CompileError(
            fmt::format("cannot write a kernel's source in {}", scratch.path().string()));
      }
    }
    compiler_->compile(stems);

    for (std::size_t index = 0; index < stems.size(); ++index) {
      const std::string key = stems[index].filename(), library = stems[index].string() + ".so";
      disk_.store(key, read_file(library).value_or(""));
      // Temporary folders often forbid code, so the cache's copy comes first.
      KernelPtr& kernel = missing[index]->second;
      kernel = load_cached(disk_, key);
      if (!kernel) kernel = std::make_shared<HostKernel>(library);
      ++counters.kernels_compiled;
      log_line(fmt::format("compiled kernel {}", key));
    }
    disk_.set_note(compiler_note, identity_);
    disk_.evict();
  }

  DiskCache disk_;
  std::optional<HostCompiler> compiler_;
  std::string identity_;
  std::string configuration_;
};

}  // namespace

HostKernel::HostKernel(const std::filesystem::path& library)
    : handle_(dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {
  if (!handle_) throw CompileError(fmt::format("cannot load a kernel: {}", dlerror()));
  sweep = reinterpret_cast<decltype(sweep)>(dlsym(handle_.get(), "sweep"));
  finish = reinterpret_cast<decltype(finish)>(dlsym(handle_.get(), "finish"));
  if (sweep == nullptr) throw CompileError(fmt::format("{} is not a kernel", library.string()));
}

std::vector<KernelPtr> load_host_kernels(std::span<const std::string> sources) {
  static auto& loaded = *new LoadedKernels;  // never unloaded at exit
  return loaded.get(sources, [](Wanted& wanted) { KernelBuilder().complete(wanted); });
}

}  // namespace dsl::detail
