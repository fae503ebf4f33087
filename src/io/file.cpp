#include "file.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <vector>

#include "dsl/errors.hpp"

namespace dsl::detail::io {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  throw FileError(fmt::format("{}: cannot be read: {}", path.string(), reason));
}

}  // namespace

std::string file_contents(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail_to_read(path);

  std::string contents;
  std::error_code has_no_size;  // a pipe, for one
  const auto size = std::filesystem::file_size(path, has_no_size);
  if (!has_no_size) contents.reserve(size);

  std::vector<char> chunk(std::size_t{1} << 16);
  while (!std::feof(file.get())) {
    const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get());
    if (std::ferror(file.get())) fail_to_read(path);
    contents.append(chunk.data(), count);
  }
  return contents;
}

}  // namespace dsl::detail::io
