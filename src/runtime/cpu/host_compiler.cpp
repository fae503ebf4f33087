#include "runtime/cpu/host_compiler.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <deque>
#include <sstream>
#include <system_error>

#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "runtime/diagnostics.hpp"
#include "runtime/lasting.hpp"
#include "runtime/sanitizers.hpp"
#include "runtime/scratch.hpp"
#include "runtime/system_files.hpp"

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
    flags.insert(flags.end(), {"-O2", "-nostdlib", "-fno-stack-protector"});
  } else {
    flags.insert(flags.end(),
                 {"-O0", "-g1", "-DSPARSEFUSE_PORTABLE_LANES", "-fno-sanitize-recover=all",
                  fmt::format("-fsanitize={}", sanitizers)});
  }
  return flags;
}

/// The process's own, but with temporary files in a folder that is known to take them.
std::vector<std::string> compiler_environment(const fs::path& scratch) {
  std::vector<std::string> variables = {"TMPDIR=" + scratch.string()};
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with("TMPDIR=")) variables.emplace_back(*each);
  }
  return variables;
}

std::vector<char*> as_c_strings(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Loading a library that is cut short is a crash. Its last part is the table of its sections.
bool is_whole_library(std::string_view bytes) {
  ElfW(Ehdr) header;
  if (bytes.size() < sizeof header || !bytes.starts_with(ELFMAG)) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize <= bytes.size();
}

fs::path with_extension(fs::path stem, const char* extension) { return stem += extension; }

class Compilation {
 public:
  Compilation(const fs::path& program, const fs::path& stem) : program_(program), stem_(stem) {
    std::vector<std::string> words = compiler_flags();
    words.insert(words.begin(), program);
    words.insert(words.end(),
                 {with_extension(stem, ".cpp"), "-o", with_extension(stem, ".so"), "-lm"});
    std::vector<std::string> variables = compiler_environment(stem.parent_path());

    const fs::path log = with_extension(stem, ".log");
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT,
                                     S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    // A compiler waits for children of its own, so it must not inherit an ignored SIGCHLD.
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGCHLD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    const int error = posix_spawn(&child_, program.c_str(), &files, &attributes,
                                  as_c_strings(words).data(), as_c_strings(variables).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) {
      throw CompileError(fmt::format("cannot run the compiler {}: {}", program.string(),
                                     std::generic_category().message(error)));
    }
  }

  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { wait(); }

  void finish() {
    if (wait() == 0 && is_whole_library(read_file(with_extension(stem_, ".so")).value_or("")))
      return;
    throw CompileError(fmt::format("{} failed to compile a kernel:\n{}", program_.string(),
                                   read_file(with_extension(stem_, ".log")).value_or("")));
  }

 private:
  /// The status, which stays 0 in a program that ignores SIGCHLD: the output file then decides.
  int wait() {
    int status = 0;
    while (child_ > 0 && waitpid(child_, &status, 0) < 0 && errno == EINTR) {
    }
    child_ = 0;
    return status;
  }

  const fs::path& program_;
  const fs::path& stem_;
  pid_t child_ = 0;
};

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
  const std::string& processor = lasting([] { return processor_description(); });
  return processor.empty() ? std::nullopt : std::optional(flags + processor);
}

std::string HostCompiler::identity() const {
  std::error_code ignored;
  struct stat status = {};
  stat(program_.c_str(), &status);
  return fmt::format("{} {} {}.{}", fs::canonical(program_, ignored).string(), status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void HostCompiler::compile(std::span<const fs::path> stems) const {
  std::deque<Compilation> running;
  for (const fs::path& stem : stems) {
    if (std::ssize(running) >= num_threads()) {
      running.front().finish();
      running.pop_front();
    }
    running.emplace_back(program_, stem);
  }
  for (Compilation& compilation : running) compilation.finish();
}

}  // namespace dsl::detail
