// Another program, run with no shell, that can be stopped along with all that it starts.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace dsl::detail {

class ChildProcess {
 public:
  using Clock = std::chrono::steady_clock;

  /// `words` start with the program. What it prints is appended to the files `output` and
  /// `errors`, which may be one. Throws `std::system_error` if it cannot be started.
  ChildProcess(std::vector<std::string> words, std::vector<std::string> variables,
               const std::filesystem::path& output, const std::filesystem::path& errors);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Kills it and its children, unless it has ended.
  ~ChildProcess();

  /// Its status, or nothing if it has lasted for `limit` and not ended. Time that it spends waiting
  /// for a processor does not count. In a program that ignores SIGCHLD, the status is always 0.
  std::optional<int> wait(Clock::duration limit);

 private:
  std::optional<int> wait_until(Clock::time_point deadline);

  Clock::time_point start_ = Clock::now();
  pid_t id_ = 0;
};

}  // namespace dsl::detail
