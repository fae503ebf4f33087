// Splitting a row of a table into fields. Only this file knows how they are separated and quoted.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/text/scanner.hpp"

namespace dsl::detail::io {

/// As a separator, any run of blanks.
inline constexpr std::string_view by_blanks = " ";
/// As a separator, whichever usual one follows the row's first field.
inline constexpr std::string_view by_any_separator;

/// What '#' and '%' are at the start of a field, or after a blank in it.
enum class Marks : bool { text, comments };

/// A cursor over one row. Blanks around a field are dropped, and so are its double quotes, within
/// which a separator is text.
class FieldCursor {
 public:
  /// `row` goes on to a line end, as in a `Scanner`. Complaints go through `scanner`.
  FieldCursor(const Scanner& scanner, const char* row, std::string_view separator)
      : scanner_(scanner), undecided_(separator.empty()) {
    if (!undecided_ && separator != by_blanks) separator_ = separator;
    at_ = past_padding(row);
  }

  /// Moves from the end of a field to the start of the next. False if the row has no more.
  bool next() {
    if (is_line_end(*at_)) return false;
    if (!at_separator(at_)) {
      undecided_ = false;
      return separator_.empty() && !is_table_comment(at_);
    }
    // One separator must serve throughout, or "0 1 2,5" would be four numbers.
    if (std::exchange(undecided_, false)) separator_ = {at_, 1};
    at_ = past_padding(at_ + separator_.size());
    return true;
  }

  std::string_view text(Marks marks) {
    const Field field = cut(*this, marks);
    if (field.quote_open) refuse_open_quote(scanner_, field.text);
    at_ = field.end;
    return field.text;
  }

  /// As the scanner's `count`.
  Index count(std::string_view what) {
    Index value = 0;
    if (pass_number([&](const char* at) { return scanner_.read_plain(at, value); })) return value;
    return unusual_count(scanner_, text(Marks::comments), what);
  }

  /// As the scanner's `number`. `advice` ends the complaint about a field that is none.
  template <class T>
  T number(std::string_view what, std::string_view advice) {
    T value = 0;
    if (pass_number([&](const char* at) { return scanner_.read_plain(at, value); })) return value;
    return scanner_.number_in<T>(text(Marks::comments), what, advice);
  }

  bool at_line_end() const { return is_line_end(*at_); }
  const char* position() const { return at_; }
  bool starts_with(char mark) const { return *at_ == mark; }

  /// What is left of the line.
  std::string_view rest() const {
    const char* end = at_;
    while (!is_line_end(*end)) ++end;
    return {at_, end};
  }

 private:
  friend std::vector<std::string> split_fields(const Scanner&, std::string_view, std::string_view,
                                               Marks);

  bool is_padding(char c) const {
    return c <= ' ' && is_blank(c) && (separator_.empty() || c != separator_.front());
  }

  const char* past_padding(const char* at) const {
    while (is_padding(*at)) ++at;
    return at;
  }

  /// Blanks apart.
  bool at_separator(const char* at) const {
    if (undecided_) return *at == ',' || *at == ';' || *at == '|';
    if (separator_.empty() || *at != separator_.front()) return false;
    return separator_.size() == 1 || starts_with_text(at, separator_);
  }

  static bool starts_with_text(const char* at, std::string_view text);
  /// Moves past the field if it is one number, whose end `read` returns.
  template <class Read>
  bool pass_number(const Read& read) {
    if (*at_ != '"') return leave_field(read(at_));
    const char* const stop = read(at_ + 1);
    return stop != nullptr && *stop == '"' && leave_field(stop + 1);
  }

  /// False unless the field ends at `stop`.
  bool leave_field(const char* stop) {
    if (stop == nullptr) return false;
    if (!is_line_end(*stop) && !at_separator(stop)) {
      const char* const after = past_padding(stop);
      if (after == stop) return false;
      if (!separator_.empty() && !at_separator(after) && !is_line_end(*after) &&
          !is_table_comment(after))
        return false;
      stop = after;
    }
    at_ = stop;
    return true;
  }

  struct Field {
    std::string_view text;
    const char* end;
    bool quote_open;
  };

  // These are static, so that the cursor's address is never taken and it stays in registers.
  static Field cut(FieldCursor cursor, Marks marks);
  static Index unusual_count(const Scanner& scanner, std::string_view text, std::string_view what);
  [[noreturn]] static void refuse_open_quote(const Scanner& scanner, std::string_view text);

  const Scanner& scanner_;
  const char* at_ = nullptr;
  std::string_view separator_;  ///< empty for blanks
  bool undecided_;
};

/// All the fields of a row that has no line end. A quote that is not closed takes the rest of it.
std::vector<std::string> split_fields(const Scanner& scanner, std::string_view row,
                                      std::string_view separator, Marks marks = Marks::comments);

/// The separator that a row seems to have: a comma, a semicolon, a bar, a tab or `by_blanks`.
std::string_view separator_in(const Scanner& scanner, std::string_view row);

/// Whether a field is a number, or what programs write for a missing one.
bool is_value(const std::string& field);

/// Whether a row has only separators, as spreadsheets write an empty one.
bool is_empty_row(std::string_view row, std::string_view separator);

}  // namespace dsl::detail::io
