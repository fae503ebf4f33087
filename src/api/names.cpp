// The names that users give to terms.
#include <algorithm>
#include <array>
#include <bit>

#include "dsl/detail/term.hpp"

namespace dsl::detail {
namespace {

// The bytes of the character that starts `text`, or 0 if that is not UTF-8 (RFC 3629).
std::size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;

  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if (std::countl_one(byte) != 1) return 0;
    code = code << 6 | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 5> least_of_length{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < least_of_length[length] || surrogate || code > 0x10ffff ? 0 : length;
}

// Names end up in JSON and DOT, whose readers refuse anything else, and in `what()`, which a zero
// byte would cut short.
std::string as_utf8(std::string_view text) {
  constexpr std::string_view replacement_character = "\xef\xbf\xbd";
  std::string result;
  while (!text.empty()) {
    const std::size_t length = text.front() == '\0' ? 0 : utf8_length(text);
    result += length == 0 ? replacement_character : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

}  // namespace

TermPtr with_name(const Term& term, std::string_view name) {
  auto named = std::make_shared<Term>(term);
  named->name = as_utf8(name);
  return named;
}

}  // namespace dsl::detail
