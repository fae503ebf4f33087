// Running other programs, and parts of this one in a process and environment of their own.
#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <dsl/runtime.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/cpu/child_process.hpp"

namespace sparsefuse_test {

/// Variables to add or replace. The library takes an empty one as unset.
using Environment = std::map<std::string, std::string>;

struct ProcessResult {
  bool succeeded = false;
  std::string output;
  std::string errors;
};

/// A success if the process was one. A failure shows all that it printed.
testing::AssertionResult succeeded(const ProcessResult& result);

/// Whether a program of this name is on the PATH, and answers --version.
bool is_installed(const std::string& program);

/// Runs alongside the caller until `wait`.
class Process {
 public:
  explicit Process(std::vector<std::string> words, const Environment& changes = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  ProcessResult wait();

 private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  File output_, errors_;
  std::optional<dsl::detail::ChildProcess> child_;
  std::string why_not_started_;
};

/// A test body that exists only in a process started for it. Unlike a death test, it does not
/// replay its parent's set-up, and many can run at once.
class ChildProgram {
 public:
  ChildProgram(const char* name, void (*body)());

  /// `launcher` is a command to start it through.
  std::unique_ptr<Process> start(Environment changes, std::vector<std::string> launcher = {}) const;
  ProcessResult run(const Environment& changes = {}) const { return start(changes)->wait(); }

 private:
  const char* name_;
};

/// The counters that a child program ended with. Fails the test unless the child passed.
dsl::Stats final_stats(const ProcessResult& child);

}  // namespace sparsefuse_test

/// Defines the `ChildProgram` called `name`. The body follows, and may use any assertion.
#define SPARSEFUSE_CHILD_PROGRAM(name)                            \
  void name##_body();                                             \
  const ::sparsefuse_test::ChildProgram name(#name, name##_body); \
  void name##_body()
