#include "io/text/fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/text/words.hpp"

namespace dsl::detail::io {

bool FieldCursor::starts_with_text(const char* at, std::string_view text) {
  // No separator has a line end, so this stops within the line.
  return std::ranges::all_of(text, [&](char c) { return *at++ == c; });
}

FieldCursor::Field FieldCursor::cut(FieldCursor cursor, Marks marks) {
  const char* const first = cursor.at_;
  const auto ends_field = [&](const char* at) {
    if (cursor.at_separator(at) || (cursor.separator_.empty() && is_blank(*at))) return true;
    return marks == Marks::comments && (at == first || is_blank(at[-1])) && is_table_comment(at);
  };
  const bool may_quote = *first == '"';
  bool quote_open = false;
  const char* at = first;
  for (; !is_line_end(*at) && (quote_open || !ends_field(at)); ++at) {
    if (may_quote && *at == '"') quote_open = !quote_open;
  }
  std::string_view text = trimmed({first, at});
  if (may_quote && !quote_open && text.ends_with('"'))
    text = trimmed(text.substr(1, text.size() - 2));
  return {text, cursor.past_padding(at), quote_open};
}

void FieldCursor::refuse_open_quote(const Scanner& scanner, std::string_view text) {
  scanner.fail(
      fmt::format("the quoted field {} is not closed on its line; a cell may not hold a line break",
                  quote(text)));
}

Index FieldCursor::unusual_count(const Scanner& scanner, std::string_view text,
                                 std::string_view what) {
  if (text.find_first_of(",;|") != std::string_view::npos) {
    scanner.fail(fmt::format("{} is {}: the row mixes separators, or a number has a comma in it",
                             what, quote(text)));
  }
  return scanner.count_in(text, what);
}

std::vector<std::string> split_fields(const Scanner& scanner, std::string_view row,
                                      std::string_view separator, Marks marks) {
  const std::string line = std::string(row) + '\n';
  FieldCursor cursor(scanner, line.data(), separator);
  std::vector<std::string> fields;
  do {
    const FieldCursor::Field field = FieldCursor::cut(cursor, marks);
    fields.emplace_back(field.text);
    cursor.at_ = field.end;
  } while (cursor.next());
  return fields;
}

std::string_view separator_in(const Scanner& scanner, std::string_view row) {
  // After a number comes the separator itself, whatever text the later fields hold.
  const bool numbered = is_number(split_fields(scanner, row, by_any_separator).front());
  std::string_view best = by_blanks;
  std::size_t most = 1;
  for (const std::string_view separator : {";", ",", "\t", "|"}) {
    const std::vector<std::string> fields = split_fields(scanner, row, separator);
    if (fields.size() > most && (!numbered || is_number(fields.front()))) {
      best = separator;
      most = fields.size();
      if (numbered) break;
    }
  }
  return best;
}

bool is_value(const std::string& field) {
  const std::string word = lower_case(field);
  return is_number(field) || is_spreadsheet_error(field) || word == "na" || word == "n/a" ||
         word == "null" || word == "none";
}

bool is_empty_row(std::string_view row, std::string_view separator) {
  return std::ranges::all_of(row, [&](char c) {
    return is_blank(c) || c == ',' || c == ';' || c == '|' || c == '"' ||
           separator.find(c) != std::string_view::npos;
  });
}

}  // namespace dsl::detail::io
