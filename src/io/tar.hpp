// Walking through a tar archive: ustar, GNU or pax.
#pragma once

#include <memory>
#include <string>

#include "io/stream.hpp"

namespace dsl::detail::io {

bool is_tar(Source& source);

class TarReader {
 public:
  explicit TarReader(Source& archive) : archive_(archive) {}

  /// Moves to the next regular file. False once the archive has been read to its end.
  bool next_file();
  const std::string& path() const { return path_; }
  Source& contents() { return *contents_; }

 private:
  void leave_member();
  void enter_member(Index size);
  std::string extension_text();

  Source& archive_;
  std::string path_;
  std::unique_ptr<Source> contents_;
  Index padding_ = 0;
};

}  // namespace dsl::detail::io
