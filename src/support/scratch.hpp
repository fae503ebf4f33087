// Whole files, and files and folders that last as long as an object.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dsl::detail {

std::optional<std::string> read_file(const std::filesystem::path& path);
bool write_file(const std::filesystem::path& path, std::string_view bytes);

/// The name of every scratch file and folder starts with this.
inline constexpr std::string_view scratch_prefix = "sparsefuse-scratch-";

/// Where to try to put them, in order: among the temporary files, or else inside `fallback`.
std::vector<std::filesystem::path> scratch_places(const std::filesystem::path& fallback);

/// Removes the scratch files and folders in `place` that this user's killed processes left.
void remove_abandoned_scratch(const std::filesystem::path& place);

/// A private folder that is removed with its contents. If the process is killed first, the next one
/// that makes such a folder in the same place removes it.
class ScratchFolder {
 public:
  /// In the first of `scratch_places` that takes it. Throws `CompileError`.
  explicit ScratchFolder(const std::filesystem::path& fallback);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int claim_ = -1;  ///< a locked file beside it
};

/// A private file that is removed, unless it is given a permanent name.
class ScratchCopy {
 public:
  /// `label` becomes part of its name.
  ScratchCopy(const std::filesystem::path& folder, std::string_view label, std::string_view bytes);
  ScratchCopy(const ScratchCopy&) = delete;
  ScratchCopy& operator=(const ScratchCopy&) = delete;
  ~ScratchCopy();

  /// False if the folder is read-only or full.
  bool is_written() const { return is_written_; }
  const std::filesystem::path& path() const { return path_; }
  /// Replaces `name` atomically, and returns whether it did.
  bool keep_as(const std::filesystem::path& name);

 private:
  std::filesystem::path path_;
  bool is_written_ = false;
};

}  // namespace dsl::detail
