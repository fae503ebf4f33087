// Loading a file's bytes.
#pragma once

#include <filesystem>
#include <string>

namespace dsl::detail::io {

/// Everything in a file or a pipe, or a `FileError` with the system's reason.
std::string file_contents(const std::filesystem::path& path);

}  // namespace dsl::detail::io
