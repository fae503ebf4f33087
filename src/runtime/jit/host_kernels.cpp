#include "runtime/jit/host_kernels.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "runtime/counters.hpp"
#include "runtime/jit/digest.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "runtime/jit/host_compiler.hpp"
#include "runtime/jit/loaded_kernels.hpp"
#include "runtime/jit/translation_units.hpp"
#include "support/log.hpp"
#include "support/never_destroyed.hpp"
#include "support/sanitizers.hpp"
#include "support/scratch.hpp"

namespace dsl::detail {
namespace {

constexpr std::string_view compiler_note = "last-compiler";

using Wanted = LoadedKernels::Wanted;

KernelPtr try_loading(const std::filesystem::path& library, std::string_view key) {
  try {
    return std::make_shared<HostKernel>(library, key);
  } catch (const CompileError& error) {
    log_line(error.what());  // evicted this instant, or in a folder that cannot hold code
    return nullptr;
  }
}

/// A loaded file is mapped, so writing over it, as `cp` does, would crash the process. So a copy
/// is loaded, and removed at once. The loader knows files by name, hence the key in the copy's.
KernelPtr load_copy(const DiskCache& disk, const std::string& key, std::string_view library) {
  for (const std::filesystem::path& place : scratch_places(disk.folder())) {
    const ScratchCopy copy(place, key, library);
    if (!copy.is_written()) continue;
    if (KernelPtr kernel = try_loading(copy.path(), key)) return kernel;
  }
  return nullptr;
}

KernelPtr load_cached(const DiskCache& disk, const std::string& key) {
  const std::optional<std::string> library = disk.read(key);
  if (!library) return nullptr;
  // A sanitizer reads the file again, to name a kernel's functions in its reports.
  if (KernelPtr kernel = sanitizers.empty() ? load_copy(disk, key, *library) : nullptr)
    return kernel;
  const auto entry = disk.find(key);
  return entry ? try_loading(*entry, key) : nullptr;
}

class KernelBuilder {
 public:
  KernelBuilder()
      : configuration_(HostCompiler::configuration()),
        disk_(configuration_ ? DiskCache::from_environment()
                             : DiskCache::absent("/proc/cpuinfo does not describe the processor, "
                                                 "and SPARSEFUSE_CPU_ARCH is not set")),
        compiler_(HostCompiler::find()),
        // With no compiler, what the last one built is still good.
        identity_(compiler_ ? compiler_->identity() : disk_.note(compiler_note)) {}

  void complete(Wanted& wanted) {
    std::vector<NamedSource> missing;
    for (auto& [source, kernel] : wanted) {
      if (kernel) continue;
      std::string key = key_of(source);
      kernel = load_cached(disk_, key);
      if (kernel) {
        ++counters.kernel_cache_hits;
        log_line(fmt::format("loaded kernel {} from {}", key, disk_.folder().string()));
      } else {
        missing.push_back({std::move(key), source});
      }
    }
    if (!missing.empty()) compile(missing, wanted);
  }

 private:
  std::string key_of(std::string_view source) const {
    return digest_of(fmt::format("{}\n{}\n{}", identity_, configuration_.value_or(""), source));
  }

  void compile(const std::vector<NamedSource>& sources, Wanted& wanted) {
    if (!compiler_) throw CompileError(HostCompiler::why_missing());
    const ScratchFolder scratch(disk_.folder());
    const std::vector<TranslationUnit> units = translation_units(sources, num_threads());
    std::vector<std::filesystem::path> stems;
    for (const TranslationUnit& unit : units) {
      stems.push_back(scratch.path() / sources[unit.kernels.front()].key);
      if (!write_file(stems.back().string() + ".cpp", unit.text)) {
        throw CompileError(
            fmt::format("cannot write a kernel's source in {}", scratch.path().string()));
      }
    }
    compiler_->compile(stems);

    for (std::size_t index = 0; index < units.size(); ++index) {
      const std::string library = stems[index].string() + ".so";
      const std::string contents = read_file(library).value_or("");
      for (const std::size_t place : units[index].kernels) {
        const auto& [key, source] = sources[place];
        disk_.store(key, contents);
        wanted[source] = load_compiled(library, key);
      }
    }
    disk_.set_note(compiler_note, identity_);
    disk_.evict();
  }

  KernelPtr load_compiled(const std::string& library, const std::string& key) {
    // Temporary folders often forbid code, so the cache's copy comes first.
    KernelPtr kernel = load_cached(disk_, key);
    if (!kernel) kernel = std::make_shared<HostKernel>(library, key);
    ++counters.kernels_compiled;
    log_line(fmt::format("compiled kernel {}", key));
    return kernel;
  }

  std::optional<std::string> configuration_;
  DiskCache disk_;
  std::optional<HostCompiler> compiler_;
  std::string identity_;
};

}  // namespace

HostKernel::HostKernel(const std::filesystem::path& library, std::string_view key)
    : handle_(dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {
  if (!handle_) throw CompileError(fmt::format("cannot load a kernel: {}", dlerror()));
  void* const entry = dlsym(handle_.get(), entry_name("sweep", key).c_str());
  sweep = reinterpret_cast<decltype(sweep)>(entry);
  strip = reinterpret_cast<decltype(strip)>(entry);
  finish =
      reinterpret_cast<decltype(finish)>(dlsym(handle_.get(), entry_name("finish", key).c_str()));
  if (sweep == nullptr) throw CompileError(fmt::format("{} is not a kernel", library.string()));
}

std::vector<KernelPtr> load_host_kernels(std::span<const std::string> sources) {
  LoadedKernels& loaded = never_destroyed([] { return LoadedKernels(); });
  return loaded.get(sources, [](Wanted& wanted) { KernelBuilder().complete(wanted); });
}

}  // namespace dsl::detail
