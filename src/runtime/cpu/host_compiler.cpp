#include "runtime/cpu/host_compiler.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <deque>
#include <fstream>
#include <sstream>
#include <system_error>

#include "dsl/errors.hpp"
#include "dsl/runtime.hpp"
#include "runtime/diagnostics.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/sanitizers.hpp"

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

std::vector<std::string> compiler_flags() {
  std::vector<std::string> flags = {
      "-std=c++20", "-fPIC",           "-shared",          "-pipe", "-w", "-fno-exceptions",
      "-fno-rtti",  "-fno-math-errno", "-ffp-contract=off"};
  const std::string architecture = environment("SPARSEFUSE_CPU_ARCH");
  flags.push_back("-march=" + (architecture.empty() ? "native" : architecture));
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

/// What -march=native depends on: the first processor's model and features.
std::string processor_description() {
  std::ifstream info("/proc/cpuinfo");
  std::string description;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    for (const char* field : {"vendor_id", "cpu family", "model", "flags", "Features", "CPU "}) {
      if (line.starts_with(field)) description += line + '\n';
    }
  }
  return description;
}

fs::path with_extension(fs::path stem, const char* extension) { return stem += extension; }

class Compilation {
 public:
  Compilation(const fs::path& program, const fs::path& stem) : program_(program), stem_(stem) {
    std::vector<std::string> words = compiler_flags();
    words.insert(words.begin(), program);
    words.insert(words.end(),
                 {with_extension(stem, ".cpp"), "-o", with_extension(stem, ".so"), "-lm"});
    std::vector<char*> arguments;
    arguments.reserve(words.size() + 1);
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);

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
    const int error =
        posix_spawn(&child_, program.c_str(), &files, &attributes, arguments.data(), environ);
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
    std::error_code error;
    if (wait() == 0 && fs::exists(with_extension(stem_, ".so"), error)) return;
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

std::string HostCompiler::configuration() {
  static const std::string& processor = *new std::string(processor_description());
  return fmt::format("{}\n{}", fmt::join(compiler_flags(), " "), processor);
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
