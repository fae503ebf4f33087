#include "io/formats/edge_list/edge_attributes.hpp"

#include <fmt/core.h>

#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

/// Takes the Python literal that `text` starts with, up to a ':', ',' or '}' that is not within it.
std::string_view take_literal(std::string_view& text) {
  std::size_t length = 0;
  char open_quote = '\0';
  for (Index depth = 0; length < text.size(); ++length) {
    const char c = text[length];
    if (open_quote != '\0') {
      if (c == '\\' && length + 1 < text.size()) ++length;
      if (c == open_quote) open_quote = '\0';
    } else if (depth == 0 && (c == ':' || c == ',' || c == '}')) {
      break;
    } else if (c == '\'' || c == '"') {
      open_quote = c;
    } else if (c == '{' || c == '[' || c == '(') {
      ++depth;
    } else if (c == '}' || c == ']' || c == ')') {
      --depth;
    }
  }
  const std::string_view literal = text.substr(0, length);
  text.remove_prefix(length);
  return trimmed(literal);
}

bool take_mark(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

/// NumPy 2 prints its numbers as "np.float64(0.25)".
std::string_view without_numpy_type(std::string_view value) {
  const std::size_t opening = value.find('(');
  if (!value.starts_with("np.") || !value.ends_with(')') || opening == std::string_view::npos)
    return value;
  return value.substr(opening + 1, value.size() - opening - 2);
}

}  // namespace

std::optional<std::string_view> weight_attribute(const Scanner& scanner,
                                                 std::string_view attributes) {
  const auto refuse = [&] {
    scanner.fail(fmt::format("the attributes {} are not one Python dictionary", quote(attributes)));
  };
  std::optional<std::string_view> weight;
  std::string_view rest = attributes.substr(1);
  do {
    const std::string key = lower_case(take_literal(rest));
    if (key.empty()) break;
    if (!take_mark(rest, ':')) refuse();
    const std::string_view value = take_literal(rest);
    if (key != "'weight'" && key != "\"weight\"") continue;
    if (weight) scanner.fail(fmt::format("the attributes {} hold two weights", quote(attributes)));
    weight = without_numpy_type(value);
  } while (take_mark(rest, ','));
  if (!take_mark(rest, '}')) refuse();
  rest = trimmed(rest);
  if (!rest.empty() && !is_table_comment(rest.begin())) refuse();
  return weight;
}

}  // namespace dsl::detail::io
