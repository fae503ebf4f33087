#include "io/tar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

#include "io/resources.hpp"
#include "io/words.hpp"

namespace dsl::detail::io {
namespace {

constexpr Index tar_block = 512;

std::string_view before_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

std::optional<Index> tar_number(std::string_view text, int base) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  Index value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || stop != text.end() || value < 0) return {};
  return value;
}

struct TarHeader {
  std::string_view bytes;

  std::string_view field(std::size_t first, std::size_t length) const {
    return before_nul(bytes.substr(first, length));
  }

  char type() const { return bytes[156]; }

  std::string path() const {
    const std::string_view folder = field(257, 6) == "ustar" ? field(345, 155) : "";
    return fmt::format("{}{}{}", folder, folder.empty() ? "" : "/", field(0, 100));
  }

  std::optional<Index> size() const {
    if (bytes[124] != '\x80') return tar_number(field(124, 12), 8);
    Index size = 0;  // GNU's base 256, from 8 GiB on
    for (const char byte : bytes.substr(125, 11)) {
      size = saturating_sum(saturating_product(size, 256), static_cast<unsigned char>(byte));
    }
    return size;
  }

  bool is_intact() const {
    constexpr Index first = 148, length = 8;  // of the checksum, which counts itself as blanks
    if (std::ssize(bytes) < tar_block) return false;
    Index sum = 0;
    for (Index at = 0; at < tar_block; ++at) {
      sum += at >= first && at < first + length ? ' ' : static_cast<unsigned char>(bytes[at]);
    }
    return tar_number(field(first, length), 8) == sum;
  }
};

/// What earlier members say of the next, where its own header has no room.
struct TarOverrides {
  std::optional<std::string> path;
  std::optional<Index> size;

  /// Each record is "LENGTH KEY=VALUE\n". False if one is not.
  bool read_pax(std::string_view records) {
    while (!records.empty()) {
      const std::size_t blank = records.find(' ');
      const std::size_t length = tar_number(records.substr(0, blank), 10).value_or(0);
      if (blank == std::string_view::npos || length < blank + 2 || length > records.size()) {
        return false;
      }
      const std::string_view record = records.substr(blank + 1, length - blank - 2);
      if (record.starts_with("path=")) path = record.substr(5);
      if (record.starts_with("size=")) {
        size = tar_number(record.substr(5), 10);
        if (!size) return false;
      }
      records.remove_prefix(length);
    }
    return true;
  }
};

class TarMember final : public Source {
 public:
  TarMember(Source& archive, std::string_view path, Index size)
      : Source(archive, path, size), archive_(archive), left_(size) {
    if (size > archive.most_left()) {
      fail(fmt::format("its header claims {} bytes, more than the archive can hold", size));
    }
    check_unpacked_size(size);
  }

 private:
  std::size_t produce(char* to, std::size_t count) override {
    count = std::min<std::size_t>(count, left_);
    if (archive_.read(to, count) < count) fail("the tar archive is cut short");
    left_ -= static_cast<Index>(count);
    return count;
  }

  Source& archive_;
  Index left_;
};

}  // namespace

bool is_tar(Source& source) { return TarHeader{source.peek(tar_block)}.is_intact(); }

bool TarReader::next_file() {
  for (TarOverrides overrides;;) {
    leave_member();
    const std::string block = archive_.take(tar_block);
    if (block.find_first_not_of('\0') == std::string::npos) {
      archive_.skip(max_index);  // as far as gzip's checksum
      return false;
    }
    const TarHeader header{block};
    const std::optional<Index> size = header.is_intact() ? header.size() : std::nullopt;
    if (!size) archive_.fail(fmt::format("the tar header after {} is damaged", quote(path_)));

    if (header.type() == 'L') {
      enter_member(*size);
      overrides.path = before_nul(extension_text());
    } else if (header.type() == 'x') {
      enter_member(*size);
      if (!overrides.read_pax(extension_text())) archive_.fail("a pax header is damaged");
    } else {
      path_ = overrides.path.value_or(header.path());
      enter_member(overrides.size.value_or(*size));
      if (header.type() == '0' || header.type() == '\0') return true;
      overrides = {};
    }
  }
}

void TarReader::leave_member() {
  if (!contents_) return;
  contents_->skip(contents_->most_left());
  contents_.reset();
  archive_.skip(padding_);
}

void TarReader::enter_member(Index size) {
  contents_ = std::make_unique<TarMember>(archive_, path_, size);
  padding_ = (tar_block - size % tar_block) % tar_block;
}

std::string TarReader::extension_text() {
  const Index size = contents_->most_left();
  if (size > Index{1} << 20) {
    archive_.fail(fmt::format("an extended tar header claims {} bytes", size));
  }
  return contents_->take(size);
}

}  // namespace dsl::detail::io
