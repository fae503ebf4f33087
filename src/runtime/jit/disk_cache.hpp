// Compiled kernels on disk, shared between processes. It is disposable: an entry that is damaged,
// or from another version, is a miss.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace dsl::detail {

class DiskCache {
 public:
  static constexpr std::uintmax_t default_capacity = std::uintmax_t{256} << 20;

  /// The folder that the environment names. If it cannot be used, this warns and caches nothing.
  static DiskCache from_environment();
  /// One that caches nothing, and warns that this is why.
  static DiskCache absent(std::string_view cause);

  explicit DiskCache(std::filesystem::path folder, std::uintmax_t capacity = default_capacity);

  /// The file of an intact entry: the bytes that were stored, then a seal.
  std::optional<std::filesystem::path> find(std::string_view key) const;
  /// The bytes that were stored, if the entry is intact.
  std::optional<std::string> read(std::string_view key) const;
  /// Publishes an entry atomically, or warns that it cannot.
  void store(std::string_view key, std::string_view bytes) const;
  /// Removes the entries used longest ago, down to the capacity.
  void evict() const;

  /// A few named notes, such as the last compiler's identity.
  std::string note(std::string_view name) const;
  void set_note(std::string_view name, std::string_view text) const;

  /// Empty if nothing is cached.
  const std::filesystem::path& folder() const { return folder_; }

 private:
  DiskCache() = default;

  std::filesystem::path entry_path(std::string_view key) const;
  void publish(const std::filesystem::path& path, std::string_view bytes) const;

  std::filesystem::path folder_;
  std::uintmax_t capacity_ = 0;
};

}  // namespace dsl::detail
