// Files that stand for another machine's /proc and /sys.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/scratch.hpp"
#include "support/system_files.hpp"

namespace sparsefuse_test {

class PretendSystem {
 public:
  /// Gives `root()` to a child program.
  static constexpr const char* variable = "SPARSEFUSE_TEST_SYSTEM";

  /// A child program calls this before it uses the library.
  static void enter() { dsl::detail::system_root = std::getenv(variable); }

  void write(const std::string& path, const std::string& text) const {
    const std::filesystem::path file = root() + path;
    create_directories(file.parent_path());
    ASSERT_TRUE(dsl::detail::write_file(file, text));
  }

  const std::string& root() const { return folder_.path().native(); }

 private:
  dsl::detail::ScratchFolder folder_{SPARSEFUSE_TEST_BINARY_DIR};
};

}  // namespace sparsefuse_test
