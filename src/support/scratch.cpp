#include "support/scratch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "dsl/errors.hpp"
#include "support/environment.hpp"

namespace dsl::detail {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view claim_name = "claim";

/// For what has no claim to tell by. No compile takes this long.
constexpr auto scratch_lifetime = std::chrono::hours(24);

/// The system drops the lock however the process ends. The file stays empty until it is locked.
int claim_folder(const fs::path& folder) {
  const int claim =
      open((folder / claim_name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (claim >= 0 && flock(claim, LOCK_EX) == 0 && ftruncate(claim, 1) == 0) return claim;
  if (claim >= 0) close(claim);
  return -1;
}

bool is_abandoned(const fs::path& scratch) {
  struct stat status = {};
  if (lstat(scratch.c_str(), &status) != 0 || status.st_uid != geteuid()) return false;
  const bool is_old =
      std::chrono::system_clock::now() - std::chrono::system_clock::from_time_t(status.st_mtime) >
      scratch_lifetime;
  const int claim =
      S_ISDIR(status.st_mode) ? open((scratch / claim_name).c_str(), O_RDWR | O_CLOEXEC) : -1;
  if (claim < 0) return is_old;
  const bool was_claimed = fstat(claim, &status) == 0 && status.st_size > 0;
  const bool abandoned = was_claimed ? flock(claim, LOCK_EX | LOCK_NB) == 0 : is_old;
  close(claim);
  return abandoned;
}

}  // namespace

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

void remove_abandoned_scratch(const fs::path& place) {
  std::error_code error, ignored;  // other processes may be removing them too
  for (fs::directory_iterator file(place, error), end; !error && file != end;
       file.increment(error)) {
    if (file->path().filename().string().starts_with(scratch_prefix) && is_abandoned(file->path()))
      fs::remove_all(file->path(), ignored);
  }
}

ScratchFolder::ScratchFolder(const fs::path& fallback) {
  for (const fs::path& place : scratch_places(fallback)) {
    remove_abandoned_scratch(place);
    std::string outer = place / fmt::format("{}XXXXXX", scratch_prefix);
    if (mkdtemp(outer.data()) == nullptr) continue;
    claim_ = claim_folder(outer);
    path_ = fs::path(outer) / "files";
    mkdir(path_.c_str(), S_IRWXU);  // on a full disk, writing the first file reports the failure
    return;
  }
  throw CompileError("there is no folder to compile kernels in: set TMPDIR to a writable one");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  // Over NFS, an open file would keep its folder from being removed.
  if (claim_ >= 0) close(claim_);
  fs::remove_all(path_.parent_path(), ignored);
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
