// Splitting text into lines, words and numbers, whatever system wrote it and under any locale.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "dsl/detail/types.hpp"

namespace dsl::detail::io {

/// A cursor over a text file. Lines end in LF, CRLF or CR. Every complaint is a `FileError` that
/// starts with "name:line: ". `what` names the thing expected, such as "the row index".
class Scanner {
 public:
  /// Starts before the first line, and refuses `text` if it is known not to be plain text.
  Scanner(std::string_view text, std::string name, char comment_mark);

  /// Moves to the next line that is not blank. False at the end of the text.
  bool next_line();
  /// Moves to the next line that is neither blank nor a comment.
  bool next_data_line();

  /// The next word of this line, or nothing at its end.
  std::string_view word();
  /// A whole number that is not negative.
  Index count(std::string_view what);
  /// A number in C or Fortran notation, rounded once to `T`. One too large for `T` is refused.
  template <class T>
  T number(std::string_view what);
  /// Refuses anything but a comment on the rest of this line.
  void end_line(std::string_view last_read);

  Index line_number() const { return line_number_; }
  /// The size of the text after this line.
  std::size_t bytes_left() const { return rest_.size(); }

  [[noreturn]] void fail(std::string_view cause) const { fail_at(line_number_, cause); }
  [[noreturn]] void fail_at(Index line_number, std::string_view cause) const;

 private:
  void skip_blanks();
  std::string_view required_word(std::string_view what);

  std::string_view line_;  ///< what is unread of this line, with no blanks in front
  std::string_view rest_;
  Index line_number_ = 0;
  std::string name_;
  char comment_mark_;
};

/// A word from a file, fit for a message: in quotes, short and printable.
std::string quote(std::string_view word);

}  // namespace dsl::detail::io
