#include "runtime/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/uuid/name_generator_sha1.hpp>
#include <chrono>
#include <fstream>
#include <sstream>
#include <vector>

#include "dsl/errors.hpp"
#include "runtime/diagnostics.hpp"

namespace dsl::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_extension = ".kernel";
constexpr std::string_view scratch_prefix = "sparsefuse-scratch-";

/// A killed process leaves its scratch files behind. No compile takes this long.
constexpr auto scratch_lifetime = std::chrono::hours(24);

/// Ties an entry's bytes to its key. The number is the format's version.
std::string seal_of(std::string_view key, std::string_view bytes) {
  return fmt::format("\nsparsefuse 1 {} {}\n", key, digest_of(bytes));
}

/// Entries are code that this process will run, so nobody else may be able to write them.
bool is_private(const fs::path& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

fs::path folder_from_environment() {
  if (const std::string chosen = environment("SPARSEFUSE_CACHE_DIR"); !chosen.empty())
    return chosen;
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

std::string digest_of(std::string_view bytes) {
  const boost::uuids::uuid digest =
      boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(bytes.data(), bytes.size());
  return fmt::format("{:02x}", fmt::join(digest.begin(), digest.end(), ""));
}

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

DiskCache DiskCache::from_environment() { return DiskCache(folder_from_environment()); }

DiskCache::DiskCache(fs::path folder, std::uintmax_t capacity) : capacity_(capacity) {
  if (folder.empty()) {
    warn_uncached("neither SPARSEFUSE_CACHE_DIR nor HOME is set");
    return;
  }
  std::error_code error;
  folder = fs::absolute(folder, error);
  if (!folder.has_filename()) folder = folder.parent_path();
  fs::create_directories(folder.parent_path(), error);
  mkdir(folder.c_str(), S_IRWXU);
  if (!fs::is_directory(folder, error)) {
    warn_uncached(fmt::format("cannot create the folder {}", folder.string()));
  } else if (!is_private(folder)) {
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
  const fs::path path = entry_path(key);
  if (folder_.empty() || !is_private(path)) return {};
  std::string entry = read_file(path).value_or("");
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
  std::string draft = folder_ / fmt::format("{}XXXXXX", scratch_prefix);
  const int descriptor = mkstemp(draft.data());
  if (descriptor >= 0) close(descriptor);
  if (descriptor >= 0 && write_file(draft, bytes) && rename(draft.c_str(), path.c_str()) == 0)
    return;
  if (descriptor >= 0) unlink(draft.c_str());
  warn_uncached(fmt::format("cannot write to {}", folder_.string()));
}

void DiskCache::evict() const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error, ignored;  // other processes may be evicting too
  for (fs::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    const fs::file_time_type used = file->last_write_time(ignored);
    if (ignored) continue;
    if (file->path().extension() == entry_extension) {
      const std::uintmax_t bytes = file->file_size(ignored);
      if (!ignored) entries.push_back({used, bytes, file->path()});
    } else if (file->path().filename().string().starts_with(scratch_prefix) &&
               fs::file_time_type::clock::now() - used > scratch_lifetime) {
      fs::remove_all(file->path(), ignored);
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t kept = 0;
  for (const Entry& entry : entries) {
    kept += entry.bytes;
    if (kept > capacity_) fs::remove(entry.path, ignored);
  }
}

std::string DiskCache::note(std::string_view name) const {
  return folder_.empty() ? "" : read_file(folder_ / name).value_or("");
}

void DiskCache::set_note(std::string_view name, std::string_view text) const {
  if (note(name) != text) publish(folder_ / name, text);
}

ScratchFolder::ScratchFolder(const fs::path& fallback) {
  for (const fs::path& parent : {fs::path(environment("TMPDIR")), fs::path("/tmp"), fallback}) {
    std::string pattern = parent / fmt::format("{}XXXXXX", scratch_prefix);
    if (!parent.empty() && mkdtemp(pattern.data()) != nullptr) {
      path_ = fs::absolute(pattern);
      return;
    }
  }
  throw CompileError("there is no folder to compile kernels in: set TMPDIR to a writable one");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace dsl::detail
