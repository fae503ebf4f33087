#include "io/streams/stream.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dsl/errors.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {

Source::Source(const Source& archive, std::string_view member, Index most_bytes)
    : Source(fmt::format("{}: {}", archive.name(), printable(member)), most_bytes,
             archive.readers()) {}

Index Source::most_left() const {
  return most_bytes_ == max_index ? max_index : std::max<Index>(most_bytes_ - position_, 0);
}

std::size_t Source::read(char* to, std::size_t count) {
  std::size_t done = peeked_.copy(to, count);
  peeked_.erase(0, done);
  done += produce_all(to + done, count - done);
  position_ += static_cast<Index>(done);
  return done;
}

std::string Source::take(std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(read(bytes.data(), count));
  return bytes;
}

std::string_view Source::peek(std::size_t count) {
  if (const std::size_t held = peeked_.size(); held < count) {
    peeked_.resize(count);
    peeked_.resize(held + produce_all(peeked_.data() + held, count - held));
  }
  return std::string_view(peeked_).substr(0, count);
}

Index Source::skip(Index count) {
  std::string dropped(std::min(count, Index{64} << 10), '\0');
  Index left = count;
  while (left > 0) {
    const std::size_t done = read(dropped.data(), std::min(left, std::ssize(dropped)));
    if (done == 0) break;
    left -= static_cast<Index>(done);
  }
  return count - left;
}

Index Source::pass(Index count) {
  const bool may_be_there = count > 0 && count <= most_left() && most_bytes_ != max_index;
  return may_be_there && seek(position_ + count) ? count : skip(count);
}

bool Source::seek(Index position) {
  if (!move_to(position)) return false;
  peeked_.clear();
  position_ = position;
  return true;
}

void Source::rewind() {
  if (!seek(0)) fail("it would have to be read twice; unpack it first");
}

void Source::fail(std::string_view cause) const {
  throw FileError(fmt::format("{}: {}", name_, cause));
}

std::size_t Source::produce_all(char* to, std::size_t count) {
  std::size_t done = 0;
  while (done < count) {
    const std::size_t produced = produce(to + done, count - done);
    if (produced == 0) break;
    done += produced;
  }
  return done;
}

}  // namespace dsl::detail::io
