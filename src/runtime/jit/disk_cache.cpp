#include "runtime/jit/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <vector>

#include "runtime/jit/digest.hpp"
#include "support/environment.hpp"
#include "support/log.hpp"
#include "support/scratch.hpp"

namespace dsl::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_extension = ".kernel";

/// Ties an entry's bytes to its key. The number is the format's version.
std::string seal_of(std::string_view key, std::string_view bytes) {
  return fmt::format("\nsparsefuse 1 {} {}\n", key, digest_of(bytes));
}

/// Entries are code that this process will run, so nobody else may be able to write them.
bool is_private(const struct stat& status) {
  return (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Nothing if it is not private. The open file is judged, since its name could change hands.
std::string read_private_file(const fs::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  struct stat status = {};
  if (!file || fstat(fileno(file.get()), &status) != 0 || !is_private(status)) return "";
  std::string bytes(static_cast<std::size_t>(status.st_size), '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  return bytes;
}

fs::path folder_from_environment() {
  if (std::string chosen = environment("SPARSEFUSE_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = environment("XDG_CACHE_HOME"); caches.is_absolute()) {
    return caches / "sparsefuse" / "kernels";
  }
  const fs::path home = environment("HOME");
  return home.empty() ? home : home / ".cache" / "sparsefuse" / "kernels";
}

void warn_uncached(std::string_view cause) {
  warn_once(fmt::format("kernels are not cached on disk: {}", cause));
}

}  // namespace

DiskCache DiskCache::from_environment() {
  fs::path folder = folder_from_environment();
  return folder.empty() ? absent("neither SPARSEFUSE_CACHE_DIR nor HOME is set")
                        : DiskCache(std::move(folder));
}

DiskCache DiskCache::absent(std::string_view cause) {
  warn_uncached(cause);
  return {};
}

DiskCache::DiskCache(fs::path folder, std::uintmax_t capacity) : capacity_(capacity) {
  std::error_code error;
  folder = fs::absolute(folder, error);
  if (!folder.has_filename()) folder = folder.parent_path();
  fs::create_directories(folder.parent_path(), error);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status = {};
  if (stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    warn_uncached(fmt::format("cannot create the folder {}", folder.string()));
  } else if (!is_private(status)) {
    warn_uncached(fmt::format("other users can write to {}", folder.string()));
  } else {
    folder_ = std::move(folder);
  }
}

fs::path DiskCache::entry_path(std::string_view key) const {
  return folder_ / fmt::format("{}{}", key, entry_extension);
}

std::optional<fs::path> DiskCache::find(std::string_view key) const {
  return read(key) ? std::optional(entry_path(key)) : std::nullopt;
}

std::optional<std::string> DiskCache::read(std::string_view key) const {
  if (folder_.empty()) return {};
  const fs::path path = entry_path(key);
  std::string entry = read_private_file(path);
  const std::size_t size = entry.size() - std::min(entry.size(), seal_of(key, "").size());
  if (!entry.ends_with(seal_of(key, std::string_view(entry).substr(0, size)))) return {};
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // eviction goes by this time
  entry.resize(size);
  return entry;
}

void DiskCache::store(std::string_view key, std::string_view bytes) const {
  publish(entry_path(key), std::string(bytes) + seal_of(key, bytes));
}

void DiskCache::publish(const fs::path& path, std::string_view bytes) const {
  if (folder_.empty()) return;
  if (ScratchCopy(folder_, "draft", bytes).keep_as(path)) return;
  warn_uncached(fmt::format("cannot write to {}", folder_.string()));
}

void DiskCache::evict() const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  remove_abandoned_scratch(folder_);
  std::vector<Entry> entries;
  std::error_code error, ignored;  // other processes may be evicting too
  for (fs::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    const fs::file_time_type used = file->last_write_time(ignored);
    if (ignored || file->path().extension() != entry_extension) continue;
    const std::uintmax_t bytes = file->file_size(ignored);
    if (!ignored) entries.push_back({used, bytes, file->path()});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t kept = 0;
  for (const Entry& entry : entries) {
    kept += entry.bytes;
    if (kept > capacity_) fs::remove(entry.path, ignored);
  }
}

std::string DiskCache::note(std::string_view name) const {
  return folder_.empty() ? "" : read_private_file(folder_ / name);
}

void DiskCache::set_note(std::string_view name, std::string_view text) const {
  if (note(name) != text) publish(folder_ / name, text);
}

}  // namespace dsl::detail
