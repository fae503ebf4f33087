// Walking through a tar archive, with libarchive.
#pragma once

#include <exception>
#include <memory>
#include <string>

#include "io/streams/stream.hpp"

struct archive;

namespace dsl::detail::io {

bool is_tar(Source& source);

class TarReader {
 public:
  explicit TarReader(Source& source);
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;

  /// Moves to the next regular file. False once the archive has been read to its end.
  bool next_file();
  const std::string& path() const { return path_; }
  Source& contents() { return *contents_; }

 private:
  class Member;

  /// An exception cannot pass through libarchive, so it waits in `source_failure_`.
  Index refill() noexcept;
  void rethrow_source_failure() const;

  Source& source_;
  Index most_bytes_;
  std::string block_;
  std::exception_ptr source_failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::string path_;
  std::unique_ptr<Source> contents_;
};

}  // namespace dsl::detail::io
