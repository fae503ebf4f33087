#include "io/streams/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "dsl/errors.hpp"

namespace dsl::detail::io {
namespace {

template <class Call>
auto despite_signals(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

int open_descriptor(const std::string& path, int flags, mode_t mode = 0) {
  return despite_signals([&] { return open(path.c_str(), flags | O_CLOEXEC, mode); });
}

/// Where a chain of links leads, even if nothing is there yet.
std::filesystem::path link_target(std::filesystem::path path) {
  constexpr int most_links = 40;
  std::error_code not_a_link;
  for (int followed = 0; followed < most_links; ++followed) {
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

}  // namespace

FileSource::FileSource(const std::string& path, int readers)
    : Source(path, max_index, readers), descriptor_(open_descriptor(path, O_RDONLY)) {
  if (descriptor_ < 0) fail_to_read();
  struct stat status{};
  if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) most_bytes_ = status.st_size;
}

FileSource::~FileSource() { close(descriptor_); }

std::size_t FileSource::produce(char* to, std::size_t count) {
  const ssize_t done = despite_signals([&] { return ::read(descriptor_, to, count); });
  if (done < 0) fail_to_read();
  return done;
}

bool FileSource::move_to(Index position) {
  return lseek(descriptor_, position, SEEK_SET) == position;
}

void FileSource::fail_to_read() const {
  fail("cannot be read: " + std::generic_category().message(errno));
}

FileSink::FileSink(std::string path) : path_(std::move(path)) {
  struct stat existing{};
  if (stat(path_.c_str(), &existing) != 0) {
    if (errno != ENOENT) fail_to_write();
    open_draft();
  } else if (S_ISREG(existing.st_mode)) {
    // Renaming would replace even a file that is protected from writing.
    if (faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) fail_to_write();
    open_draft();
    // Either may be refused, by a file system that has no such thing or for lack of privilege.
    [[maybe_unused]] const int owned = fchown(descriptor_, existing.st_uid, existing.st_gid);
    fchmod(descriptor_, existing.st_mode & ACCESSPERMS);
  } else {
    descriptor_ = open_descriptor(path_, O_WRONLY);
    if (descriptor_ < 0) fail_to_write();
  }
}

FileSink::~FileSink() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void FileSink::open_draft() {
  static constinit std::atomic<unsigned> drafts = 0;
  const std::filesystem::path target = link_target(path_);
  target_ = target;
  while (descriptor_ < 0) {
    draft_ = target.parent_path() / fmt::format(".sparsefuse-{}-{}.partial", getpid(), drafts++);
    descriptor_ = open_descriptor(draft_, O_WRONLY | O_CREAT | O_EXCL, DEFFILEMODE);
    if (descriptor_ < 0 && errno != EEXIST) fail_to_write();
  }
}

void FileSink::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t done =
        despite_signals([&] { return ::write(descriptor_, bytes.begin(), bytes.size()); });
    if (done < 0) fail_to_write();
    bytes.remove_prefix(done);
  }
}

void FileSink::commit() {
  const bool replacing = !draft_.empty();
  // The contents must reach the disk before the name does, or a crash could leave neither version.
  if (replacing && fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write();
  if (close(std::exchange(descriptor_, -1)) != 0) fail_to_write();
  if (replacing && std::rename(draft_.c_str(), target_.c_str()) != 0) fail_to_write();
  draft_.clear();
}

void FileSink::fail_to_write() const {
  const std::string reason = std::generic_category().message(errno);
  throw FileError(fmt::format("{}: cannot be written: {}", path_, reason));
}

}  // namespace dsl::detail::io
