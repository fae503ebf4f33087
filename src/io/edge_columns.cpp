#include "io/edge_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <string>

#include "io/words.hpp"

namespace dsl::detail::io {
namespace {

using Fields = std::vector<std::string>;

/// Names may hold blanks where something else separates them.
std::string_view separators_of(std::string_view row) {
  const auto has = [&](std::string_view any) {
    return row.find_first_of(any) != std::string_view::npos;
  };
  if (has(";")) return ";";
  if (has(",")) return ",";
  return has("\t") && !has("0123456789") ? "\t" : " \t\f\v";
}

std::string_view without_padding(std::string_view field) {
  constexpr std::string_view padding = " \t\f\v\"";
  field.remove_prefix(std::min(field.find_first_not_of(padding), field.size()));
  return field.substr(0, field.find_last_not_of(padding) + 1);
}

/// In lower case, without quotes.
Fields fields_of(std::string_view row) {
  const std::string_view comment = row.substr(std::min(row.find_first_of("#%"), row.size()));
  if (!is_spreadsheet_error(comment)) row.remove_suffix(comment.size());
  const std::string_view separators = separators_of(row);
  Fields fields;
  for (std::size_t first = 0; first <= row.size();) {
    const std::size_t last = std::min(row.find_first_of(separators, first), row.size());
    const std::string_view field = without_padding(row.substr(first, last - first));
    if (!field.empty() || !is_blank(separators[0])) fields.push_back(lower_case(field));
    first = last + 1;
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool looks_like_a_number(const std::string& field) {
  return field.find_first_of("0123456789+-.") == 0 ||
         is_one_of(field, {"nan", "inf", "na", "n/a", "null", "none"});
}

/// "source_node_id" is "source", and "edge weight" is "weight".
std::string stem_of(std::string name) {
  std::erase_if(name, [](char c) { return c == '_' || c == '-' || c == '.' || is_blank(c); });
  for (const std::string_view suffix : {"id", "idx", "index", "node", "vertex"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  for (const std::string_view prefix : {"edge", "node"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

EdgeColumn column_named(const std::string& name) {
  const std::string stem = stem_of(name);
  if (is_one_of(stem, {"source", "src", "from", "row"})) return EdgeColumn::source;
  if (is_one_of(stem, {"target", "tgt", "dst", "dest", "destination", "to", "col", "column"}))
    return EdgeColumn::target;
  return is_one_of(stem, {"weight", "weights", "value", "w"}) ? EdgeColumn::weight
                                                              : EdgeColumn::ignored;
}

std::vector<EdgeColumn> columns_in_order(const Scanner& scanner, const Fields& fields) {
  if (fields.size() == 2) return {EdgeColumn::source, EdgeColumn::target};
  if (fields.size() == 3) return {EdgeColumn::source, EdgeColumn::target, EdgeColumn::weight};
  scanner.fail(
      fmt::format("an edge is a source, a target and perhaps a weight, but this row has {}{}",
                  quote_some(fields),
                  fields.size() > 3 ? "; to pick from more columns, name them 'source', "
                                      "'target' and 'weight' in a header row"
                                    : ""));
}

/// Columns that are no weight, even if they hold numbers. Pandas gives its index no name.
bool is_bookkeeping(std::string_view name) {
  return name.starts_with("unnamed") ||
         is_one_of(name, {"", "id", "edge_id", "index", "key", "label", "name", "relation", "type",
                          "time", "timestamp", "ts", "date", "year"});
}

bool is_an_id(std::string_view name) { return name.ends_with("_id") || name.ends_with(" id"); }

std::vector<EdgeColumn> columns_by_header(const Scanner& scanner, const Fields& names) {
  std::vector<EdgeColumn> columns(names.size());
  std::transform(names.begin(), names.end(), columns.begin(), column_named);
  const auto count = [&](EdgeColumn column) {
    return std::count(columns.begin(), columns.end(), column);
  };
  const auto refuse = [&] {
    scanner.fail(
        fmt::format("the header has {}, which leaves it unclear what each column is; name "
                    "them 'source', 'target' and 'weight'",
                    quote_some(names)));
  };

  if (count(EdgeColumn::source) != 1 || count(EdgeColumn::target) != 1) {
    std::vector<EdgeColumn> in_order = columns_in_order(scanner, names);
    for (std::size_t at = 0; at < names.size(); ++at) {
      if (columns[at] != EdgeColumn::ignored && columns[at] != in_order[at]) refuse();
    }
    if (names.size() == 3 &&
        (is_bookkeeping(names[0]) || (is_an_id(names[2]) && !is_bookkeeping(names[2]))))
      refuse();
    if (names.size() == 3 && is_bookkeeping(names[2])) in_order[2] = EdgeColumn::ignored;
    return in_order;
  }
  if (count(EdgeColumn::weight) > 1) refuse();
  if (count(EdgeColumn::weight) == 1) return columns;

  // A weight may go by any name, if nothing else could be the weight.
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (columns[at] != EdgeColumn::ignored || is_bookkeeping(names[at]) || is_an_id(names[at]))
      continue;
    if (count(EdgeColumn::weight) > 0 || at < 2) refuse();
    columns[at] = EdgeColumn::weight;
  }
  return columns;
}

/// Its banner would pass for a comment, and its size line for an edge.
void refuse_matrix_market(const Scanner& scanner) {
  const std::string line = lower_case(scanner.rest_of_line());
  if (line.starts_with("%%matrixmarket") || line.starts_with("%matrixmarket")) {
    scanner.fail("this is a Matrix Market file, whose ids count from 1; use read_sparse");
  }
}

/// Passes comments, and Excel's "sep=," line, which says no more than the rows do.
bool seek_first_row(TextFile& file, std::string& last_comment) {
  for (; file.seek_line(); file.scanner().skip_line()) {
    const std::string_view row = file.scanner().rest_of_line();
    refuse_matrix_market(file.scanner());
    if (file.scanner().at_line_end()) {
      last_comment = row.substr(std::min(row.find_first_not_of("#% "), row.size()));
    } else if (!is_empty_row(row) && !row.starts_with("sep=")) {
      return true;
    }
  }
  return false;
}

bool names_both_ends(const Fields& names) {
  const auto has = [&](EdgeColumn column) {
    return std::ranges::count(names, column, column_named) == 1;
  };
  return has(EdgeColumn::source) && has(EdgeColumn::target);
}

/// `row` shows the separator.
EdgeLayout layout_by_header(const Scanner& scanner, const Fields& names, std::string_view row) {
  EdgeLayout layout{columns_by_header(scanner, names)};
  const std::string_view separators = separators_of(row);
  if (separators.size() == 1 && std::ranges::count(layout.columns, EdgeColumn::ignored) > 0)
    layout.cell_separator = separators.front();
  return layout;
}

}  // namespace

EdgeLayout read_edge_layout(TextFile& file) {
  if (!file.seek_line()) file.scanner().fail("the file is empty");
  std::string last_comment;
  if (!seek_first_row(file, last_comment)) return {};
  Scanner& scanner = file.scanner();
  const Fields fields = fields_of(scanner.rest_of_line());
  if (std::ranges::any_of(fields, looks_like_a_number)) {
    // NumPy's savetxt writes its header as a comment.
    const Fields names = fields_of(last_comment);
    if (names.size() == fields.size() && names_both_ends(names))
      return layout_by_header(scanner, names, scanner.rest_of_line());
    return {columns_in_order(scanner, fields)};
  }
  EdgeLayout layout = layout_by_header(scanner, fields, scanner.rest_of_line());
  scanner.skip_line();
  const auto is_known = [](const std::string& name) {
    return column_named(name) != EdgeColumn::ignored;
  };
  if (std::ranges::none_of(fields, is_known) && !file.seek_data()) {
    scanner.fail(fmt::format("not an edge list: it has only the words {}", quote_some(fields)));
  }
  return layout;
}

bool is_empty_row(std::string_view row) {
  return row.find_first_not_of(",;\" \t") == std::string_view::npos;
}

}  // namespace dsl::detail::io
