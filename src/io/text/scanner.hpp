// Splitting text into lines, words and numbers, whatever system wrote it and under any locale.
#pragma once

#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <string_view>

#include "io/streams/stream.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {

constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

/// Whether `text` starts with a cell such as #N/A, whose row must not pass for a comment.
bool is_spreadsheet_error(std::string_view text);

/// Whether a comment starts at `at`, in a table's line that goes on to its line end.
inline bool is_table_comment(const char* at) {
  if (*at != '#') return *at == '%';
  std::size_t length = 1;
  while (length < sizeof "#DIV/0!" && !is_line_end(at[length])) ++length;
  return !is_spreadsheet_error({at, length});
}

/// Whether all of `text` is a number in C or Fortran notation, of any size.
bool is_number(std::string_view text);

enum class Dialect : bool {
  matrix_market,  ///< '%' starts a comment
  table,          ///< so does '#', and a whole number may be in floating-point form
};

/// A cursor over whole lines, which end in LF, CRLF or CR. Every complaint is a `FileError` that
/// starts with "name:line: ". `what` names the thing expected, such as "the row index".
class Scanner {
 public:
  /// `lines` is empty or ends in a line end, and a zero follows it.
  Scanner(const Source& source, Dialect dialect, std::string_view lines, Index lines_before)
      : begin_(lines.begin()),
        at_(lines.begin()),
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
    Index value = 0;
    const char* const stop = read_plain(at_, value);
    return stop != nullptr && leave_word(stop) ? value : count_in(word_of_data(), what);
  }

  /// A number in C or Fortran notation, rounded once to `T`. One too large for `T` is refused.
  template <class T>
  T number(std::string_view what) {
    T value = 0;
    const char* const stop = read_plain(at_, value);
    return stop != nullptr && leave_word(stop) ? value : number_in<T>(word_of_data(), what);
  }

  /// Reads an everyday number that starts at `at`, in these lines. Returns its end, or null to
  /// leave it to `count_in` or `number_in`.
  template <std::floating_point T>
  const char* read_plain(const char* at, T& value) const {
    const auto [stop, error] = std::from_chars(at, end_, value);
    return error == std::errc{} && !std::isnan(value) ? stop : nullptr;
  }
  /// Inlined, `from_chars` has no sign or other base to look for.
  [[gnu::flatten]] const char* read_plain(const char* at, Index& value) const {
    std::uint64_t digits = 0;
    const auto [stop, error] = std::from_chars(at, end_, digits);
    value = static_cast<Index>(digits);
    return error == std::errc{} && value >= 0 ? stop : nullptr;
  }

  /// As `count` and `number`, for a field that has been cut out. `advice` ends the complaint about
  /// one that is no number.
  Index count_in(std::string_view text, std::string_view what) const;
  template <class T>
  T number_in(std::string_view text, std::string_view what, std::string_view advice = {}) const;

  /// Whether at most a comment is left of this line.
  bool at_line_end() const { return is_line_end(*at_) || at_comment(); }

  void end_line(std::string_view last_read) {
    if (!at_line_end()) refuse_rest_of_line(last_read);
  }

  /// To the end of this line, or back to its start.
  void move_to(const char* place) { at_ = place; }
  void skip_line() { at_ += rest_of_line().size(); }
  std::string_view rest_of_line() const;
  /// Where the blanks before the first word begin. No word of the line may have been passed.
  const char* line_start() const;
  std::string_view unread() const { return {at_, end_}; }

  Index lines_passed() const { return lines_passed_; }
  /// At the end of the text, that of the last line.
  Index line_number() const { return lines_passed_ + (at_ != end_ ? 1 : 0); }

  [[noreturn]] void fail(std::string_view cause) const { fail_at(line_number(), cause); }
  [[noreturn]] void fail_at(Index line_number, std::string_view cause) const;

 private:
  bool at_comment() const {
    return dialect_ == Dialect::table ? is_table_comment(at_) : *at_ == '%';
  }

  static bool ends_word(char c) { return is_blank(c) || is_line_end(c); }

  /// Moves on to the next word, if this one ends at `stop`.
  bool leave_word(const char* stop) {
    if (!ends_word(*stop)) return false;
    while (is_blank(*stop)) ++stop;
    at_ = stop;
    return true;
  }

  std::string_view word_of_data() { return at_line_end() ? std::string_view() : word(); }
  [[noreturn]] void refuse_rest_of_line(std::string_view last_read) const;

  const char* begin_;
  const char* at_;  ///< within a line, never at a blank
  const char* end_;
  Index lines_passed_;
  Dialect dialect_;
  const Source* source_;
};

}  // namespace dsl::detail::io
