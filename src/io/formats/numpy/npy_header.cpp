#include "io/formats/numpy/npy_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

/// A cursor over the little of Python that a header uses.
class PythonLiteral {
 public:
  PythonLiteral(const Source& source, std::string_view text) : source_(source), rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(quote(token));
  }

  void expect_end() {
    skip_spaces();
    if (!rest_.empty()) refuse("its end");
  }

  /// Calls `item` for each one between the brackets. The last may have a comma too.
  template <class Item>
  void sequence(std::string_view opening, std::string_view closing, const Item& item) {
    expect(opening);
    while (!accept(closing)) {
      item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view string() {
    const char mark = accept("\"") ? '"' : '\'';
    if (mark == '\'') expect("'");
    const std::size_t length = rest_.find(mark);
    if (length == std::string_view::npos) refuse("a closed string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) refuse("'True' or 'False'");
    return false;
  }

  Index extent() {
    skip_spaces();
    Index value = 0;
    const auto [stop, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc{} || value < 0) refuse("an extent from 0 to 2^63 - 1");
    rest_.remove_prefix(stop - rest_.begin());
    accept("L");  // Python 2's long integers
    return value;
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    source_.fail(fmt::format("the .npy header has {} where {} should be",
                             quote(rest_.substr(0, rest_.find_last_not_of(" \n") + 1)), expected));
  }

  const Source& source_;
  std::string_view rest_;
};

std::string read_npy_dictionary(Source& source) {
  const auto take = [&](std::size_t count) {
    std::string bytes = source.take(count);
    if (bytes.size() < count) source.fail("the file ends within its .npy header");
    return bytes;
  };
  if (!is_npy(source)) source.fail("not a .npy file: it does not start with '\\x93NUMPY'");
  const int version = static_cast<unsigned char>(take(npy_magic.size() + 2)[npy_magic.size()]);
  if (version < 1 || version > 3) {
    source.fail(fmt::format("version {} of the .npy format is not known; 1 to 3 are", version));
  }
  std::size_t length = 0, shift = 0;
  for (const char byte : take(version == 1 ? 2 : 4)) {
    length |= std::size_t{static_cast<unsigned char>(byte)} << shift;
    shift += 8;
  }
  if (length > std::size_t{1} << 20) {
    source.fail(fmt::format("the .npy header claims a length of {} bytes", length));
  }
  return take(length);
}

/// A type is a byte order, a letter and a size.
void interpret_npy_type(const Source& source, NpyHeader& header) {
  std::string_view type = header.type;
  header.big_endian = type.starts_with('>');
  if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
  if (type.starts_with('c')) source.fail("the data is complex; only real matrices are supported");
  if (type.starts_with('O')) source.fail("the array holds pickled Python objects, not numbers");

  int size = 0;
  if (type.find_first_of("biufSU") != 0 ||
      std::from_chars(type.begin() + 1, type.end(), size).ptr != type.end() || size < 1) {
    source.fail(fmt::format("the type {} is not a real or integer type", quote(header.type)));
  }
  header.kind = type[0];
  header.item_bytes = header.kind == 'U' ? Index{4} * size : size;
}

}  // namespace

bool is_npy(Source& source) { return source.peek(npy_magic.size()) == npy_magic; }

NpyHeader read_npy_header(Source& source) {
  const std::string dictionary = read_npy_dictionary(source);
  PythonLiteral python(source, dictionary);
  NpyHeader header;
  std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
  python.sequence("{", "}", [&] {
    const std::string_view key = python.string();
    if (missing.erase(key) == 0) {
      source.fail(fmt::format("the .npy header has an unknown or repeated key, {}", quote(key)));
    }
    python.expect(":");
    if (key == "descr") {
      if (python.accept("[")) source.fail("the array holds records with fields; save one field");
      header.type = python.string();
    } else if (key == "fortran_order") {
      header.fortran_order = python.boolean();
    } else {
      python.sequence("(", ")", [&] { header.shape.push_back(python.extent()); });
    }
  });
  python.expect_end();
  if (!missing.empty()) source.fail(fmt::format("the .npy header lacks '{}'", *missing.begin()));
  interpret_npy_type(source, header);

  for (const Index extent : header.shape) {
    header.elements = saturating_product(header.elements, extent);
  }
  if (header.elements > source.most_left() / header.item_bytes) {
    source.fail(
        fmt::format("the header calls for {} elements of {} bytes, but only {} bytes can "
                    "follow it",
                    printable(tuple_text(header.shape)), header.item_bytes, source.most_left()));
  }
  return header;
}

std::string npy_header_bytes(std::string_view type, const std::vector<Index>& shape) {
  constexpr std::size_t alignment = 64, prefix_bytes = npy_magic.size() + 4;
  std::string dictionary = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}",
                                       type, tuple_text(shape));
  dictionary.append(alignment - 1 - (prefix_bytes + dictionary.size()) % alignment, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dictionary.size() % 256),
                                       static_cast<char>(dictionary.size() / 256)};
  return std::string(npy_magic) + version_and_length + dictionary;
}

std::string tuple_text(const std::vector<Index>& shape) {
  std::string items;
  for (const Index extent : shape) items += fmt::format("{}{}", items.empty() ? "" : ", ", extent);
  return fmt::format("({}{})", items, shape.size() == 1 ? "," : "");
}

}  // namespace dsl::detail::io
