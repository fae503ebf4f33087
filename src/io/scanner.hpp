// Splitting text into lines, words and numbers, whatever system wrote it and under any locale.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/decimal.hpp"
#include "io/stream.hpp"

namespace dsl::detail::io {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

/// Whether `text` starts with a cell such as #N/A, whose row must not pass for a comment.
bool is_spreadsheet_error(std::string_view text);

enum class Dialect : bool {
  matrix_market,  ///< '%' starts a comment
  table,          ///< so does '#', and a comma, a semicolon or a quote ends a word
};

/// A cursor over whole lines, which end in LF, CRLF or CR. Every complaint is a `FileError` that
/// starts with "name:line: ". `what` names the thing expected, such as "the row index".
class Scanner {
 public:
  /// `lines` is empty or ends in a line end, and `decimal_overrun` zeros follow it.
  Scanner(const Source& source, Dialect dialect, std::string_view lines, Index lines_before)
      : at_(lines.begin()),
        end_(lines.end()),
        lines_passed_(lines_before),
        dialect_(dialect),
        source_(&source) {}

  /// Passes blanks and line ends. False at the end of the text.
  bool seek_line() {
    for (; at_ != end_; ++at_) {
      if (is_line_end(*at_)) {
        lines_passed_ += *at_ == '\r' && at_[1] == '\n' ? 0 : 1;
      } else if (!is_blank(*at_)) {
        return true;
      }
    }
    return false;
  }

  /// Passes comments too.
  bool seek_data() {
    for (; seek_line(); skip_line()) {
      if (!at_comment()) return true;
    }
    return false;
  }

  /// The next word of this line, or nothing at its end.
  std::string_view word();

  /// A whole number that is not negative.
  Index count(std::string_view what) {
    std::uint64_t value = 0;
    const char* const stop = append_digits(at_, value);
    if (stop == at_ || stop - at_ > 18 || !leave_word(stop)) return unusual_count(what);
    return static_cast<Index>(value);
  }

  /// A number in C or Fortran notation, rounded once to `T`. One too large for `T` is refused.
  template <class T>
  T number(std::string_view what) {
    T value = 0;
    const char* const stop = quick_decimal(at_, value);
    return stop != nullptr && leave_word(stop) ? value : unusual_number<T>(what);
  }

  /// Passes `mark` if it comes next.
  bool accept(char mark) {
    if (*at_ != mark) return false;
    skip(1);
    return true;
  }

  /// Whether at most a comment is left of this line.
  bool at_line_end() const { return is_line_end(*at_) || at_comment(); }

  void end_line(std::string_view last_read) {
    if (!at_line_end()) refuse_rest_of_line(last_read);
  }

  /// Passes some of this line, and the blanks after that.
  void skip(std::size_t bytes) {
    for (at_ += bytes; is_blank(*at_);) ++at_;
  }

  void skip_line() { at_ += rest_of_line().size(); }
  std::string_view rest_of_line() const;
  std::string_view unread() const { return {at_, end_}; }

  Index lines_passed() const { return lines_passed_; }
  /// At the end of the text, that of the last line.
  Index line_number() const { return lines_passed_ + (at_ != end_ ? 1 : 0); }

  [[noreturn]] void fail(std::string_view cause) const { fail_at(line_number(), cause); }
  [[noreturn]] void fail_at(Index line_number, std::string_view cause) const;

 private:
  bool at_comment() const {
    return *at_ == '%' ||
           (*at_ == '#' && dialect_ == Dialect::table && !is_spreadsheet_error(unread()));
  }

  bool ends_word(char c) const {
    return is_blank(c) || is_line_end(c) ||
           (dialect_ == Dialect::table && (c == ',' || c == ';' || c == '"'));
  }

  /// Moves on to the next word, if this one ends at `stop`.
  bool leave_word(const char* stop) {
    if (!ends_word(*stop)) return false;
    while (is_blank(*stop)) ++stop;
    at_ = stop;
    return true;
  }

  std::string_view required_word(std::string_view what);
  Index unusual_count(std::string_view what);
  template <class T>
  T unusual_number(std::string_view what);
  [[noreturn]] void refuse_rest_of_line(std::string_view last_read) const;

  const char* at_;  ///< within a line, never at a blank
  const char* end_;
  Index lines_passed_;
  Dialect dialect_;
  const Source* source_;
};

}  // namespace dsl::detail::io
