#include "support/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <thread>

namespace dsl::detail {
namespace {

std::vector<char*> as_c_strings(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// The longest that a living member of a process group has been ready to run, and not running.
std::chrono::nanoseconds longest_wait_for_a_processor(pid_t group) {
  std::chrono::nanoseconds::rep longest = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator each("/proc", error), end; !error && each != end;
       each.increment(error)) {
    const auto id = static_cast<pid_t>(std::strtol(each->path().filename().c_str(), nullptr, 10));
    if (id <= 0 || getpgid(id) != group) continue;
    std::chrono::nanoseconds::rep running = 0, waiting = 0;
    std::ifstream(each->path() / "schedstat") >> running >> waiting;
    longest = std::max(longest, waiting);
  }
  return std::chrono::nanoseconds(longest);
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> words, std::vector<std::string> variables,
                           const std::filesystem::path& output,
                           const std::filesystem::path& errors) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  constexpr int appending = O_WRONLY | O_CREAT | O_APPEND, owner_only = S_IRUSR | S_IWUSR;
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), appending, owner_only);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors.c_str(), appending, owner_only);
  // It may wait for children of its own, so it must not inherit an ignored SIGCHLD.
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGCHLD);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  // It leads a new process group, so that one signal reaches those children too.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawnp(&id_, words.front().c_str(), &files, &attributes,
                                 as_c_strings(words).data(), as_c_strings(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category());
}

ChildProcess::~ChildProcess() {
  // Once it has been reaped, its id may be another process's.
  if (id_ == 0 || wait_until(Clock::now())) return;
  kill(-id_, SIGKILL);
  // One that is stuck on a dead file server does not even die.
  wait_until(Clock::now() + std::chrono::seconds(1));
}

std::optional<int> ChildProcess::wait(Clock::duration limit) {
  std::chrono::nanoseconds excused = {};
  for (Clock::time_point look = start_ + limit;; look = Clock::now() + std::chrono::seconds(1)) {
    if (const std::optional<int> status = wait_until(look)) return status;
    excused = std::max(excused, longest_wait_for_a_processor(id_));
    if (Clock::now() - excused >= start_ + limit) return {};
  }
}

std::optional<int> ChildProcess::wait_until(Clock::time_point deadline) {
  int status = 0;
  while (waitpid(id_, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) return {};
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  id_ = 0;
  return status;
}

}  // namespace dsl::detail
