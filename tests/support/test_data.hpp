// Where the optional real-world matrices and graphs are.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace sparsefuse_test {

/// The folder that SPARSEFUSE_TEST_DATA names. Without one, tests that read it should skip.
inline std::optional<std::filesystem::path> data_folder() {
  const char* folder = std::getenv("SPARSEFUSE_TEST_DATA");
  if (folder == nullptr || !std::filesystem::is_directory(folder)) return std::nullopt;
  return folder;
}

}  // namespace sparsefuse_test
