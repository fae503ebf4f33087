// Indented source text.
#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>

namespace dsl::detail {

class CodeWriter {
 public:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ');
    text_ += fmt::format(format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  /// Writes the line with an opening brace, and indents what follows.
  template <class... Args>
  void open(fmt::format_string<Args...> format, Args&&... args) {
    line("{} {{", fmt::format(format, std::forward<Args>(args)...));
    ++depth_;
  }

  void close(std::string_view after = "") {
    --depth_;
    line("}}{}", after);
  }

  /// Closes a block and opens the next, as in `} else {`.
  void reopen(std::string_view between) {
    close(fmt::format(" {} {{", between));
    ++depth_;
  }

  void blank() { text_ += '\n'; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace dsl::detail
