#include "io/text/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>
#include <system_error>

#include "dsl/errors.hpp"
#include "io/text/nan_payload.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

/// `std::from_chars` on a whole word, which may start with a plus sign.
template <class Number, class... Base>
std::errc parse_word(std::string_view word, Number& value, Base... base) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [stop, error] = std::from_chars(word.begin(), word.end(), value, base...);
  return stop == word.end() ? error : std::errc::invalid_argument;
}

/// Of a number that is out of range, whether it is too small and not too large.
bool underflows(std::string_view word) {
  const std::string_view digits = word.substr(0, word.find_first_of("eE"));
  const Index whole_places = static_cast<Index>(std::min(digits.find('.'), digits.size())) -
                             static_cast<Index>(digits.find_first_of("123456789"));
  if (digits.size() == word.size()) return whole_places < 0;
  const std::string_view exponent = word.substr(digits.size() + 1);
  int power = 0;
  if (parse_word(exponent, power) != std::errc{}) return exponent.starts_with('-');
  return whole_places + power < 0;
}

template <class T>
T with_nan_payload(T nan, std::string_view word) {
  nan = std::copysign(nan, word.starts_with('-') ? T{-1} : T{1});  // from_chars may drop the sign
  const std::size_t opening = word.find("(0x");
  if (opening == std::string_view::npos) return nan;
  const std::string_view digits = word.substr(opening + 3, word.size() - opening - 4);
  std::uint64_t payload = 0;
  return parse_word(digits, payload, 16) == std::errc{} ? NanPayload<T>::applied_to(nan, payload)
                                                        : nan;
}

template <class T>
std::errc parse_any_number(std::string word, T& value) {
  if (word.find('(') == std::string::npos) {
    std::replace_if(word.begin(), word.end(), [](char c) { return c == 'D' || c == 'd'; }, 'e');
  }
  const std::errc error = parse_word(word, value);
  if (error == std::errc{} && std::isnan(value)) value = with_nan_payload(value, word);
  if (error != std::errc::result_out_of_range || !underflows(word)) return error;
  value = word.starts_with('-') ? -T{0} : T{0};
  return {};
}

/// Tables are often saved from floating-point arrays, with ids such as 7.0 or 7.000000e+00.
bool parse_whole_decimal(std::string_view word, Index& value) {
  double number = 0;
  if (parse_word(word, number) != std::errc{}) return false;
  if (number != std::trunc(number) || std::fabs(number) >= 0x1p53) return false;
  value = static_cast<Index>(number);
  return true;
}

}  // namespace

bool is_spreadsheet_error(std::string_view text) {
  for (const char* error : {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}) {
    if (text.starts_with(error)) return true;
  }
  return false;
}

bool is_number(std::string_view text) {
  double value = 0;
  return parse_any_number(std::string(text), value) != std::errc::invalid_argument;
}

std::string_view Scanner::word() {
  const std::string_view found(at_, std::find_if(at_, end_, ends_word));
  leave_word(found.end());
  return found;
}

std::string_view Scanner::rest_of_line() const {
  return {at_, std::find_if(at_, end_, [](char c) { return is_line_end(c); })};
}

const char* Scanner::line_start() const {
  const char* start = at_;
  while (start != begin_ && is_blank(start[-1])) --start;
  return start;
}

void Scanner::fail_at(Index line_number, std::string_view cause) const {
  throw FileError(
      fmt::format("{}:{}: {}", source_->name(), std::max<Index>(line_number, 1), cause));
}

Index Scanner::count_in(std::string_view text, std::string_view what) const {
  if (text.empty()) fail(fmt::format("{} is missing", what));
  Index value = 0;
  const std::errc error = parse_word(text, value);
  if (error == std::errc::result_out_of_range) {
    fail(fmt::format("{} {} does not fit in 64 bits", what, quote(text)));
  }
  if (dialect_ == Dialect::table && text.ends_with(".000") && text != "0.000") {
    fail(fmt::format("{} is {}, which may mean thousands; write ids in plain digits", what,
                     quote(text)));
  }
  if (error != std::errc{} && !(dialect_ == Dialect::table && parse_whole_decimal(text, value))) {
    fail(fmt::format("{} is {}, which is not a whole number in plain digits", what, quote(text)));
  }
  if (value < 0) fail(fmt::format("{} is {}, which is negative", what, value));
  return value;
}

template <class T>
T Scanner::number_in(std::string_view text, std::string_view what, std::string_view advice) const {
  if (text.empty()) fail(fmt::format("{} is missing", what));
  T value = 0;
  const std::errc error = parse_any_number(std::string(text), value);
  if (error == std::errc{}) return value;
  if (error == std::errc::result_out_of_range) {
    fail(fmt::format("{} {} is outside the range of {}", what, quote(text), number_name<T>));
  }
  if (text.find(',') != std::string_view::npos)
    advice = "write it with a decimal point and no commas";
  fail(fmt::format("{} is {}, which is not a number{}{}", what, quote(text),
                   advice.empty() ? "" : "; ", advice));
}

template float Scanner::number_in(std::string_view, std::string_view, std::string_view) const;
template double Scanner::number_in(std::string_view, std::string_view, std::string_view) const;

void Scanner::refuse_rest_of_line(std::string_view last_read) const {
  fail(fmt::format("the line should end after {}, but goes on with {}", last_read,
                   quote(rest_of_line())));
}

}  // namespace dsl::detail::io
