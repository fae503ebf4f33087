// Reading a file, and replacing one.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// A file or a pipe. Each failure is a `FileError` with the system's reason.
class FileSource final : public Source {
 public:
  explicit FileSource(const std::string& path, int readers = 1);
  ~FileSource() override;

 private:
  std::size_t produce(char* to, std::size_t count) override;
  bool move_to(Index position) override;
  [[noreturn]] void fail_to_read() const;

  int descriptor_;
};

/// Writes a new file beside `path`, which takes its place at `commit`. Without that, nothing
/// changes. A pipe or a device cannot be replaced, so it is written directly.
class FileSink final : public Sink {
 public:
  explicit FileSink(std::string path);
  ~FileSink() override;

  void write(std::string_view bytes) override;
  void commit();

 private:
  void open_draft();
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  std::string target_;  ///< the path, with links followed
  std::string draft_;
  int descriptor_ = -1;
};

}  // namespace dsl::detail::io
