// What the fuzzers share. Each parser must return a sound matrix or throw a `dsl::Error`.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <variant>

#include "dsl/errors.hpp"
#include "io/formats/contents.hpp"
#include "io/formats/row_range.hpp"
#include "io/streams/stream.hpp"

namespace fuzz {

using namespace dsl::detail;
using dsl::Index;

/// What `io::text_block_bytes` returns, so that a fuzzer can cut a short input into many blocks.
inline std::size_t block_bytes = 64;

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

class Input final : public io::Source {
 public:
  explicit Input(std::string_view bytes) : Source("input", std::ssize(bytes)), bytes_(bytes) {}
  Input(const std::uint8_t* data, std::size_t size)
      : Input({reinterpret_cast<const char*>(data), size}) {}

 private:
  std::size_t produce(char* to, std::size_t count) override {
    const std::size_t done = bytes_.copy(to, count, next_);
    next_ += done;
    return done;
  }
  bool move_to(Index position) override {
    next_ = std::min<std::size_t>(position, bytes_.size());
    return true;
  }

  std::string_view bytes_;
  std::size_t next_ = 0;
};

inline io::RowRange middle_rows(dsl::Index rows) { return {rows / 3, rows - rows / 3}; }

/// Checks what tensors rely on, and returns text that differs if the matrices do.
template <class T>
std::string checked_digest(const io::FileMatrix<T>& matrix) {
  const Shape& shape = matrix.shape;
  require(shape.batch >= 0 && shape.rows >= 0 && shape.cols >= 0, "no extent is negative");
  const auto bytes_of = [](const auto& value) {
    return std::string_view(reinterpret_cast<const char*>(&value), sizeof value);
  };
  std::string digest(bytes_of(shape));
  if (const auto* elements = std::get_if<io::Buffer<T>>(&matrix.data)) {
    require(elements->size() == element_count(shape), "the elements fill the shape");
    return digest.append(reinterpret_cast<const char*>(elements->data()),
                         elements->size() * sizeof(T));
  }
  const auto check_entries = [&](const auto& entries) {
    for (const auto& [row, col, value] : entries) {
      require(row >= 0 && row < shape.rows && col >= 0 && col < shape.cols, "entries are in range");
      digest.append(bytes_of(row)).append(bytes_of(col)).append(bytes_of(value));
    }
  };
  std::visit(check_entries, std::get<io::EntryList<T>>(matrix.data));
  return digest;
}

/// The digest of what `parse` makes of an input, or its complaint. Nothing if memory runs out.
template <class Parse>
std::optional<std::string> outcome(Input&& input, const Parse& parse) {
  try {
    return checked_digest(parse(input));
  } catch (const dsl::FileError& error) {
    const std::string_view message = error.what();
    require(message.starts_with("input:"), "an error starts with the path");
    for (const char c : message) require(c >= ' ' && c <= '~', "an error is printable");
    return std::string(message);
  } catch (const dsl::MemoryError&) {
    return std::nullopt;
  }
}

/// For text: neither the matrix nor the error may depend on where the blocks are cut.
template <class Parse>
void parse_in_blocks_and_whole(const std::uint8_t* data, std::size_t size, const Parse& parse) {
  block_bytes = 8 + size % 32;
  const auto in_blocks = outcome({data, size}, parse);
  block_bytes = 8 + size;
  const auto whole = outcome({data, size}, parse);
  require(!in_blocks || !whole || in_blocks == whole, "blocks make no difference");
}

}  // namespace fuzz
