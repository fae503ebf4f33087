#include "runtime/jit/host_compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <deque>
#include <set>
#include <sstream>
#include <system_error>

#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "support/child_process.hpp"
#include "support/environment.hpp"
#include "support/locks.hpp"
#include "support/never_destroyed.hpp"
#include "support/sanitizers.hpp"
#include "support/scratch.hpp"
#include "support/system_files.hpp"

namespace dsl::detail {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> find_program(const std::string& name) {
  const auto runnable = [](const fs::path& path) {
    std::error_code error;
    return fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) {
    return runnable(name) ? std::optional<fs::path>(name) : std::nullopt;
  }
  std::istringstream folders(environment("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty() && runnable(fs::path(folder) / name)) return fs::path(folder) / name;
  }
  return {};
}

std::string kernel_architecture() {
  const std::string chosen = environment("SPARSEFUSE_CPU_ARCH");
  return chosen.empty() ? "native" : chosen;
}

std::vector<std::string> compiler_flags() {
  std::vector<std::string> flags = {"-std=c++20",
                                    "-fPIC",
                                    "-shared",
                                    "-nostdlib",
                                    "-pipe",
                                    "-w",
                                    "-fno-exceptions",
                                    "-fno-rtti",
                                    "-fvisibility-inlines-hidden",
                                    "-fno-math-errno",
                                    "-ffp-contract=off"};
  flags.push_back("-march=" + kernel_architecture());
#ifdef __x86_64__
  flags.emplace_back("-mprefer-vector-width=512");
#endif
  if (sanitizers.empty()) {
    flags.insert(flags.end(), {"-O2", "-fno-stack-protector"});
  } else {
    flags.insert(flags.end(),
                 {"-O0", "-g1", "-DSPARSEFUSE_PORTABLE_LANES", "-fno-sanitize-recover=all",
                  fmt::format("-fsanitize={}", sanitizers)});
  }
  return flags;
}

/// The process's own, but with temporary files in a folder that is known to take them.
std::vector<std::string> compiler_environment(const fs::path& scratch) {
  std::vector<std::string> variables;
  // Clang puts a random digit for every % in a temporary file's path, its folder's included.
  if (scratch.string().find('%') == std::string::npos)
    variables.push_back("TMPDIR=" + scratch.string());
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with("TMPDIR=")) variables.emplace_back(*each);
  }
  return variables;
}

/// Loading a library that is cut short is a crash. Its last part is the table of its sections.
bool is_whole_library(std::string_view bytes) {
  ElfW(Ehdr) header;
  if (bytes.size() < sizeof header || !bytes.starts_with(ELFMAG)) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize <= bytes.size();
}

fs::path with_extension(fs::path stem, const char* extension) { return stem += extension; }

/// For one run of the compiler. The slowest take a few seconds.
std::chrono::seconds compile_time_limit() {
  const std::string chosen = environment("SPARSEFUSE_COMPILE_SECONDS");
  if (chosen.empty()) return std::chrono::seconds(40);
  int seconds = 0;
  const char* const end = chosen.data() + chosen.size();
  if (std::from_chars(chosen.data(), end, seconds).ptr != end || seconds <= 0) {
    throw CompileError(
        fmt::format("SPARSEFUSE_COMPILE_SECONDS is '{}', not a positive whole number", chosen));
  }
  return std::chrono::seconds(seconds);
}

ChildProcess start_compiler(const fs::path& program, const fs::path& stem) {
  std::vector<std::string> words = compiler_flags();
  words.insert(words.begin(), program);
  words.insert(words.end(),
               {with_extension(stem, ".cpp"), "-o", with_extension(stem, ".so"), "-lm"});
  const fs::path log = with_extension(stem, ".log");
  try {
    return {std::move(words), compiler_environment(stem.parent_path()), log, log};
  } catch (const std::system_error& error) {
    throw CompileError(
        fmt::format("cannot run the compiler {}: {}", program.string(), error.code().message()));
  }
}

class Compilation {
 public:
  Compilation(const fs::path& program, const fs::path& stem)
      : program_(program), stem_(stem), compiler_(start_compiler(program, stem)) {}

  /// False if the compiler is out of time.
  bool finish(std::chrono::seconds limit) {
    const std::optional<int> status = compiler_.wait(limit);
    if (!status) return false;
    // In a program that ignores SIGCHLD there is no status, and the output file decides.
    if (*status == 0 && is_whole_library(read_file(with_extension(stem_, ".so")).value_or("")))
      return true;
    throw CompileError(fmt::format("{} failed to compile a kernel:\n{}", program_.string(),
                                   read_file(with_extension(stem_, ".log")).value_or("")));
  }

 private:
  const fs::path& program_;
  const fs::path& stem_;
  ChildProcess compiler_;
};

/// False as soon as one is out of time, which stops the others too.
bool compile_in_time(const fs::path& program, std::span<const fs::path> stems,
                     std::chrono::seconds limit) {
  std::deque<Compilation> running;
  for (const fs::path& stem : stems) {
    if (std::ssize(running) >= num_threads()) {
      if (!running.front().finish(limit)) return false;
      running.pop_front();
    }
    running.emplace_back(program, stem);
  }
  return std::ranges::all_of(running, [&](Compilation& each) { return each.finish(limit); });
}

/// By identity, under `Lock::kernels`.
std::set<std::string>& hung_compilers() {
  return never_destroyed([] { return std::set<std::string>(); });
}

}  // namespace

std::optional<HostCompiler> HostCompiler::find() {
  const std::string chosen = environment("SPARSEFUSE_CXX");
  std::vector<std::string> names = {"c++", "g++", "clang++"};
  // A sanitizer's runtime belongs to one compiler.
  if (!sanitizers.empty()) names = {SPARSEFUSE_BUILD_COMPILER};
  if (!chosen.empty()) names = {chosen};
  for (const std::string& name : names) {
    if (const auto program = find_program(name)) return HostCompiler(*program);
  }
  return {};
}

std::string HostCompiler::why_missing() {
  const std::string chosen = environment("SPARSEFUSE_CXX");
  if (chosen.empty()) return "no C++ compiler is on the PATH; install g++ or set SPARSEFUSE_CXX";
  return fmt::format("the compiler that SPARSEFUSE_CXX names, {}, was not found", chosen);
}

std::optional<std::string> HostCompiler::configuration() {
  std::string flags = fmt::format("{}\n", fmt::join(compiler_flags(), " "));
  if (kernel_architecture() != "native") return flags;
  const std::string& processor = never_destroyed([] { return processor_description(); });
  return processor.empty() ? std::nullopt : std::optional(flags + processor);
}

std::string HostCompiler::identity() const {
  std::error_code ignored;
  struct stat status = {};
  stat(program_.c_str(), &status);
  return fmt::format("{} {} {}.{}", fs::canonical(program_, ignored).string(), status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool HostCompiler::has_hung() const {
  const std::string name = identity();
  const auto lock = hold(Lock::kernels);
  return hung_compilers().contains(name);
}

void HostCompiler::compile(std::span<const fs::path> stems) const {
  const std::chrono::seconds limit = compile_time_limit();
  if (!has_hung() && compile_in_time(program_, stems, limit)) return;
  const std::string name = identity();
  const auto lock = hold(Lock::kernels);
  hung_compilers().insert(name);
  throw CompileError(
      fmt::format("the compiler {} did not finish a kernel in time, so it was stopped, and this "
                  "process will not run it again; SPARSEFUSE_COMPILE_SECONDS ({}) sets the limit",
                  program_.string(), limit.count()));
}

}  // namespace dsl::detail
