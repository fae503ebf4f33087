#include "scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <system_error>
#include <type_traits>
#include <utility>

#include "dsl/errors.hpp"

namespace dsl::detail::io {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The first bytes of files that people mistake for plain text, and what to tell them.
constexpr std::pair<std::string_view, std::string_view> foreign_formats[] = {
    {"\x1F\x8B", "the file is compressed with gzip; unpack it first"},
    {"PK\x03\x04", "the file is a zip archive; unpack it first"},
    {"\xFF\xFE", "the file is UTF-16 text; save it as UTF-8"},
    {"\xFE\xFF", "the file is UTF-16 text; save it as UTF-8"},
};

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }
constexpr bool is_fortran_exponent(char c) { return c == 'D' || c == 'd'; }

/// Removes the front of `text` up to the first character that `stops`, and returns it.
template <class Stops>
std::string_view take_until(std::string_view& text, Stops stops) {
  const std::string_view front(text.begin(), std::find_if(text.begin(), text.end(), stops));
  text.remove_prefix(front.size());
  return front;
}

/// `std::from_chars` on a whole word, which may start with a plus sign.
template <class Number>
std::errc parse_word(std::string_view word, Number& value) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const char* const end = word.data() + word.size();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the end is given
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  return stop == end ? error : std::errc::invalid_argument;
}

/// The slow second try, for Fortran's 1D3 and for numbers so small that they round to zero.
template <class T>
std::errc parse_unusual_number(std::string word, T& value) {
  std::replace_if(word.begin(), word.end(), is_fortran_exponent, 'e');
  const std::errc error = parse_word(word, value);
  if (error != std::errc::result_out_of_range) return error;

  long double wide = 0;
  if (parse_word(word, wide) != std::errc{} || std::fabs(wide) > 1) return error;
  value = static_cast<T>(wide);
  return {};
}

}  // namespace

Scanner::Scanner(std::string_view text, std::string name, char comment_mark)
    : rest_(text), name_(std::move(name)), comment_mark_(comment_mark) {
  for (const auto& [signature, advice] : foreign_formats) {
    if (text.starts_with(signature)) fail(advice);
  }
  if (text.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
}

bool Scanner::next_line() {
  while (!rest_.empty()) {
    line_ = take_until(rest_, [](char c) { return is_line_end(c); });
    if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
    ++line_number_;
    skip_blanks();
    if (!line_.empty()) return true;
  }
  return false;
}

bool Scanner::next_data_line() {
  while (next_line()) {
    if (!line_.starts_with(comment_mark_)) return true;
  }
  return false;
}

std::string_view Scanner::word() {
  const std::string_view found = take_until(line_, [](char c) { return is_blank(c); });
  skip_blanks();
  return found;
}

Index Scanner::count(std::string_view what) {
  const std::string_view text = required_word(what);
  Index value = 0;
  const std::errc error = parse_word(text, value);
  if (error == std::errc::invalid_argument) {
    fail(fmt::format("{} is {}, which is not a whole number in plain digits", what, quote(text)));
  }
  if (error != std::errc{}) fail(fmt::format("{} {} does not fit in 64 bits", what, quote(text)));
  if (value < 0) fail(fmt::format("{} is {}, which is negative", what, value));
  return value;
}

template <class T>
T Scanner::number(std::string_view what) {
  const std::string_view text = required_word(what);
  T value = 0;
  if (parse_word(text, value) == std::errc{}) return value;

  const std::errc error = parse_unusual_number(std::string(text), value);
  if (error == std::errc{}) return value;
  if (error == std::errc::result_out_of_range) {
    fail(fmt::format("{} {} is outside the range of {}", what, quote(text),
                     std::is_same_v<T, float> ? "float" : "double"));
  }
  const bool has_comma = text.find(',') != std::string_view::npos;
  fail(fmt::format("{} is {}, which is not a number{}", what, quote(text),
                   has_comma ? "; write it with a decimal point and no commas" : ""));
}

template float Scanner::number<float>(std::string_view);
template double Scanner::number<double>(std::string_view);

void Scanner::end_line(std::string_view last_read) {
  if (line_.empty() || line_.starts_with(comment_mark_)) return;
  fail(fmt::format("the line should end after {}, but goes on with {}", last_read, quote(word())));
}

void Scanner::fail_at(Index line_number, std::string_view cause) const {
  throw FileError(fmt::format("{}:{}: {}", name_, std::max<Index>(line_number, 1), cause));
}

void Scanner::skip_blanks() {
  take_until(line_, [](char c) { return !is_blank(c); });
}

std::string_view Scanner::required_word(std::string_view what) {
  if (line_.empty() || line_.starts_with(comment_mark_)) fail(fmt::format("{} is missing", what));
  return word();
}

std::string quote(std::string_view word) {
  constexpr std::size_t longest = 40;
  std::string shown;
  for (const char c : word.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += byte >= ' ' && byte <= '~' ? std::string(1, c) : fmt::format("\\x{:02X}", byte);
  }
  return fmt::format("'{}{}'", shown, word.size() > longest ? "..." : "");
}

}  // namespace dsl::detail::io
