// Reading and writing zip archives.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/buffer.hpp"
#include "io/streams/stream.hpp"

struct zip;

namespace dsl::detail::io {

struct DiscardZip {
  void operator()(::zip* archive) const;
};

bool is_zip(Source& source);

class ZipReader {
 public:
  /// Reads the list of members, which is at the end. So a pipe is loaded whole.
  explicit ZipReader(Source& file);

  const std::vector<std::string>& names() const { return names_; }
  bool has(std::string_view name) const;
  /// A member's contents. Its checksum is verified when the end is read.
  std::unique_ptr<Source> open(const std::string& name) const;

 private:
  const Source& file_;
  Buffer<char> loaded_;
  Index file_bytes_ = 0;
  std::unique_ptr<::zip, DiscardZip> archive_;
  std::vector<std::string> names_;
};

/// A member to write: its contents are `header`, then `data`.
struct ZipMember {
  std::string name;
  std::string header;
  std::string_view data;
};

void write_zip(Sink& sink, const std::vector<ZipMember>& members);

}  // namespace dsl::detail::io
