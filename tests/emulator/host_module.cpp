#include "emulator/host_module.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <tuple>

#include "emulator/fingerprint.hpp"
#include "emulator/inline_ptx.hpp"
#include "emulator/state.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "support/child_process.hpp"
#include "support/sanitizers.hpp"
#include "support/scratch.hpp"

namespace sparsefuse_test::emulator {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view device_builtins =
#include "device_builtins.inc"
    ;

std::string variable_or(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

bool sanitizes(std::string_view what) {
  return dsl::detail::sanitizers.find(what) != std::string_view::npos;
}

/// A check that only traps makes a kernel a third as large, and a fifth quicker to compile.
bool kernels_trap() {
  return sanitizes("undefined") && variable_or("SPARSEFUSE_TEST_KERNEL_REPORTS", "0") == "0";
}

void explain_trap(int /*signal*/) {
  constexpr std::string_view text =
      "A kernel has undefined behaviour, such as a misaligned address. To learn what and where, "
      "run again with SPARSEFUSE_TEST_KERNEL_REPORTS=1.\n";
  std::ignore = write(STDERR_FILENO, text.data(), text.size());
  std::abort();
}

std::vector<std::string> kernel_flags() {
  std::vector<std::string> flags{
      "-std=c++20",
      "-w",
      "-pipe",
      "-fPIC",
      "-fvisibility=hidden",
      "-ffp-contract=off",
      "-fno-strict-aliasing",
      "-fno-exceptions",
      "-fno-rtti",
      "-fno-asynchronous-unwind-tables",
      "-nostdinc",
  };
  for (const std::string sanitizer : {"address", "undefined"}) {
    if (!sanitizes(sanitizer)) continue;
    flags.insert(flags.end(), {"-fsanitize=" + sanitizer, "-fno-sanitize-recover=all"});
  }
  if (kernels_trap()) flags.emplace_back("-fsanitize-undefined-trap-on-error");
  return flags;
}

class KernelCompiler {
 public:
  KernelCompiler() {
    const fs::path cache = variable_or("SPARSEFUSE_CACHE_DIR", SPARSEFUSE_TEST_BINARY_DIR "/cache");
    folder_ = fs::absolute(cache / "").parent_path().concat("_emulated");
    std::error_code missing;
    identity_ = fmt::format(
        "{} {}", SPARSEFUSE_CXX_COMPILER,
        fs::last_write_time(SPARSEFUSE_CXX_COMPILER, missing).time_since_epoch().count());
    for (const std::string& flag : flags_) identity_ += " " + flag;
    if (!kernels_trap()) return;
    for (const int trap : {SIGILL, SIGTRAP}) std::ignore = std::signal(trap, explain_trap);
  }

  /// The shared object of `shared + own`. Many kernels have the same `shared` text.
  fs::path compile(const std::string& shared, const std::string& own,
                   const std::string& level) const {
    const std::string shared_digest = fingerprint_of(identity_ + level + shared);
    fs::path object = folder_ / (fingerprint_of(shared_digest + own) + ".so");
    if (fs::exists(object)) return object;

    fs::create_directories(folder_);
    const fs::path header = folder_ / (shared_digest + ".hpp");
    const fs::path precompiled = fs::path(header).concat(".gch");
    if (!fs::exists(header)) publish(header, shared);
    if (!fs::exists(precompiled)) build(precompiled, {level, "-x", "c++-header", header});
    // The text stays, so that a sanitizer's report can be read against it.
    const fs::path text = fs::path(object).replace_extension(".cpp");
    publish(text, own);
    build(object, {level, "-include", header, text, "-shared", "-nostdlib"});
    return object;
  }

 private:
  /// Other processes use the folder too, so files get their names only when complete.
  static fs::path draft_of(const fs::path& file) {
    return fmt::format("{}.{}", file.string(), getpid());
  }

  static void publish(const fs::path& file, std::string_view text) {
    require(dsl::detail::write_file(draft_of(file), text), "cannot write {}", file.string());
    fs::rename(draft_of(file), file);
  }

  void build(const fs::path& output, std::initializer_list<std::string> inputs) const {
    std::vector<std::string> command{SPARSEFUSE_CXX_COMPILER, "-o", draft_of(output)};
    command.insert(command.end(), flags_.begin(), flags_.end());
    command.insert(command.end(), inputs);
    const fs::path log = draft_of(folder_ / "log");
    dsl::detail::ChildProcess compiler(std::move(command),
                                       {"PATH=" + path_, "TMPDIR=" + folder_.string()}, log, log);
    const bool succeeded = compiler.wait(std::chrono::minutes(10)) == 0;
    const std::string messages = dsl::detail::read_file(log).value_or("");
    fs::remove(log);
    require(succeeded, "the host compiler failed on the kernel:\n{}", messages);
    fs::rename(draft_of(output), output);
  }

  std::vector<std::string> flags_ = kernel_flags();
  std::string path_ = variable_or("PATH", "/usr/bin:/bin");
  std::string identity_;
  fs::path folder_;
};

/// Where the library's prelude ends and the kernel proper starts.
std::size_t end_of_prelude(std::string_view source) {
  constexpr std::string_view closing = "\n}  // namespace dsl::detail::prelude\n";
  const std::size_t last = source.rfind(closing, source.find("__global__"));
  return last == std::string_view::npos ? 0 : last + closing.size();
}

std::string entry_definitions(std::string_view source) {
  std::string text = "\n";
  for (const auto& [name, bounds] : kernels_in(source)) {
    text += fmt::format(
        "extern \"C\" [[gnu::visibility(\"default\")]] constexpr auto entry_of_{0} =\n"
        "    emulation::Entry<{0}>::described({1});\n",
        name, bounds);
  }
  return text;
}

}  // namespace

std::vector<KernelDeclaration> kernels_in(std::string_view source) {
  constexpr auto nowhere = std::string_view::npos;
  std::vector<KernelDeclaration> kernels;
  for (std::size_t at = source.find("__global__"); at != nowhere;
       at = source.find("__global__", at)) {
    KernelDeclaration& kernel = kernels.emplace_back();
    const auto word_before_parenthesis = [&] {
      at = source.find('(', at + 1);
      const std::size_t start = source.find_last_of(" \n", at) + 1;
      return source.substr(start, at - start);
    };
    kernel.name = word_before_parenthesis();
    if (kernel.name != "__launch_bounds__") continue;
    kernel.bounds = source.substr(at + 1, source.find(')', at) - at - 1);
    kernel.name = word_before_parenthesis();
  }
  return kernels;
}

void remember_host_environment() { immortal<KernelCompiler>(); }

const KernelEntry& load_kernel(const std::string& source, const std::string& name, bool optimized) {
  const std::string text = with_ptx_as_calls(source);
  const std::size_t split = end_of_prelude(text);
  const fs::path object = immortal<KernelCompiler>().compile(
      std::string(device_builtins) + text.substr(0, split),
      text.substr(split) + entry_definitions(text), optimized ? "-O1" : "-O0");
  void* const library = dlopen(object.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* entry = library ? dlsym(library, ("entry_of_" + name).c_str()) : nullptr;
  if (entry == nullptr) throw Violation(fmt::format("cannot load the kernel: {}", dlerror()));
  return *static_cast<const KernelEntry*>(entry);
}

}  // namespace sparsefuse_test::emulator
