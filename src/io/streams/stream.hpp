// Bytes that are read or written in order: a file, or something packed in one.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "support/index_arithmetic.hpp"

namespace dsl::detail::io {

/// Deflate can shrink data by this factor at most.
inline constexpr Index best_deflate_ratio = 1032;

class Source {
 public:
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// What messages start with: the path, then the member if this is part of an archive.
  const std::string& name() const { return name_; }
  /// No more bytes than this are unread. A header that claims more is wrong.
  Index most_left() const;
  /// How many processes each keep a share of the contents.
  int readers() const { return readers_; }

  /// Returns how many bytes it read, which is less than `count` only at the end.
  std::size_t read(char* to, std::size_t count);
  /// The next `count` bytes, or all that there are.
  std::string take(std::size_t count);
  /// The same, but leaves them unread.
  std::string_view peek(std::size_t count);
  /// Reads and drops `count` bytes, or all that there are, and returns how many.
  Index skip(Index count);
  /// The same, but seeks if it can.
  Index pass(Index count);
  /// Goes to a byte, counted from the start. False if the source can only be read in order.
  bool seek(Index position);
  void rewind();

  /// Throws a `FileError` that starts with the name.
  [[noreturn]] void fail(std::string_view cause) const;

 protected:
  explicit Source(std::string name, Index most_bytes = max_index, int readers = 1)
      : most_bytes_(most_bytes), name_(std::move(name)), readers_(readers) {}
  Source(const Source& archive, std::string_view member, Index most_bytes);

  /// Delivers from 1 to `count` bytes, or 0 at the end.
  virtual std::size_t produce(char* to, std::size_t count) = 0;
  /// As `seek`. Those that are unpacked as they are read can at most go back to 0.
  virtual bool move_to(Index /*position*/) { return false; }

  Index most_bytes_;

 private:
  std::size_t produce_all(char* to, std::size_t count);

  std::string name_;
  int readers_;
  std::string peeked_;
  Index position_ = 0;
};

class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void write(std::string_view bytes) = 0;
};

}  // namespace dsl::detail::io
