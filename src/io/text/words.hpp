// Words from files, for comparing and for messages.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dsl/detail/types.hpp"

namespace dsl::detail::io {

template <class T>
inline constexpr std::string_view number_name = info_of(dtype_of<T>).name;
template <>
inline constexpr std::string_view number_name<Index> = "an index";

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }

/// Without the blanks at its ends.
std::string_view trimmed(std::string_view text);

/// Not `std::tolower`, which depends on the locale.
std::string lower_case(std::string_view word);

/// The word, cut short if it is long, with escapes for what a terminal would not show.
std::string printable(std::string_view word);

/// The same, in quotes.
std::string quote(std::string_view word);

/// The first few words, in quotes, or "nothing".
std::string quote_some(const std::vector<std::string>& words);

}  // namespace dsl::detail::io
