#include "io/text/words.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace dsl::detail::io {

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string printable(std::string_view word) {
  constexpr std::size_t longest = 60;
  std::string shown;
  for (const char c : word.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += byte >= ' ' && byte <= '~' ? std::string(1, c) : fmt::format("\\x{:02X}", byte);
  }
  return word.size() > longest ? shown + "..." : shown;
}

std::string quote(std::string_view word) { return fmt::format("'{}'", printable(word)); }

std::string quote_some(const std::vector<std::string>& words) {
  if (words.empty()) return "nothing";
  const std::size_t shown = std::min<std::size_t>(words.size(), 8);
  std::string list = quote(words[0]);
  for (std::size_t at = 1; at < shown; ++at) list += ", " + quote(words[at]);
  return shown < words.size() ? fmt::format("{} and {} more", list, words.size() - shown) : list;
}

}  // namespace dsl::detail::io
