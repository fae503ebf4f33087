#include "runtime/scratch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "dsl/errors.hpp"
#include "runtime/diagnostics.hpp"

namespace dsl::detail {

namespace fs = std::filesystem;

std::optional<std::string> read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return {};
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

bool write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  return !file.fail();
}

std::vector<fs::path> scratch_places(const fs::path& fallback) {
  std::vector<fs::path> places;
  for (const fs::path& place : {fs::path(environment("TMPDIR")), fs::path("/tmp"), fallback}) {
    std::error_code error;
    if (fs::is_directory(place, error)) places.push_back(fs::absolute(place, error));
  }
  return places;
}

ScratchFolder::ScratchFolder(const fs::path& fallback) {
  for (const fs::path& parent : scratch_places(fallback)) {
    std::string pattern = parent / fmt::format("{}XXXXXX", scratch_prefix);
    if (mkdtemp(pattern.data()) != nullptr) {
      path_ = pattern;
      return;
    }
  }
  throw CompileError("there is no folder to compile kernels in: set TMPDIR to a writable one");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

ScratchCopy::ScratchCopy(const fs::path& folder, std::string_view label, std::string_view bytes) {
  std::string pattern = folder / fmt::format("{}{}-XXXXXX", scratch_prefix, label);
  const int descriptor = mkostemp(pattern.data(), O_CLOEXEC);
  if (descriptor < 0) return;
  close(descriptor);
  path_ = pattern;
  is_written_ = write_file(path_, bytes);
}

ScratchCopy::~ScratchCopy() {
  if (!path_.empty()) unlink(path_.c_str());
}

bool ScratchCopy::keep_as(const fs::path& name) {
  if (!is_written_ || std::rename(path_.c_str(), name.c_str()) != 0) return false;
  path_.clear();
  return true;
}

}  // namespace dsl::detail
