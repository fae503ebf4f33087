// The system's C++ compiler, run with no shell.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace dsl::detail {

class HostCompiler {
 public:
  /// `SPARSEFUSE_CXX`, or else the first of c++, g++ and clang++ on the path.
  static std::optional<HostCompiler> find();
  /// Why `find` gave nothing.
  static std::string why_missing();

  /// All that shapes a kernel besides its source and the compiler: the flags, and the processor
  /// if they depend on it. Nothing if that is unknown.
  static std::optional<std::string> configuration();

  /// Changes when the compiler does. Found without running it.
  std::string identity() const;

  /// Whether it ran out of time once. It is not run again, so that nothing else waits for it.
  bool has_hung() const;

  /// Compiles each `stem`.cpp into `stem`.so, several at once. Throws `CompileError`.
  void compile(std::span<const std::filesystem::path> stems) const;

 private:
  explicit HostCompiler(std::filesystem::path program) : program_(std::move(program)) {}

  std::filesystem::path program_;
};

}  // namespace dsl::detail
