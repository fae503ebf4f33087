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
  return field.find_first_of("0123456789+-.") == 0 || is_one_of(field, {"nan", "inf"});
}

EdgeColumn column_named(std::string_view name) {
  if (is_one_of(name, {"source", "src", "from", "fromnodeid", "row"})) return EdgeColumn::source;
  if (is_one_of(name,
                {"target", "dst", "dest", "destination", "to", "tonodeid", "col", "column"})) {
    return EdgeColumn::target;
  }
  return is_one_of(name, {"weight", "weights", "value"}) ? EdgeColumn::weight : EdgeColumn::ignored;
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
  return is_one_of(name, {"", "id", "index", "label", "type", "time", "timestamp", "date"});
}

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
    if (names.size() == 3 && is_bookkeeping(names[0])) refuse();
    if (names.size() == 3 && is_bookkeeping(names[2])) in_order[2] = EdgeColumn::ignored;
    return in_order;
  }
  if (count(EdgeColumn::weight) > 1) refuse();
  if (count(EdgeColumn::weight) == 1) return columns;

  // A weight may go by any name, if nothing else could be the weight.
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (columns[at] != EdgeColumn::ignored || is_bookkeeping(names[at])) continue;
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

/// Excel's "sep=," line says no more than the rows do.
bool seek_first_row(TextFile& file) {
  for (; file.seek_data(); file.scanner().skip_line()) {
    const std::string_view row = file.scanner().rest_of_line();
    if (!is_empty_row(row) && !row.starts_with("sep=")) return true;
  }
  return false;
}

}  // namespace

std::vector<EdgeColumn> read_edge_columns(TextFile& file) {
  if (!file.seek_line()) file.scanner().fail("the file is empty");
  refuse_matrix_market(file.scanner());
  if (!seek_first_row(file)) return {};
  Scanner& scanner = file.scanner();
  const Fields fields = fields_of(scanner.rest_of_line());
  if (std::any_of(fields.begin(), fields.end(), looks_like_a_number)) {
    return columns_in_order(scanner, fields);
  }
  std::vector<EdgeColumn> columns = columns_by_header(scanner, fields);
  scanner.skip_line();
  const auto is_known = [](const std::string& name) {
    return column_named(name) != EdgeColumn::ignored;
  };
  if (!file.seek_data() && std::none_of(fields.begin(), fields.end(), is_known)) {
    scanner.fail(fmt::format("not an edge list: it has only the words {}", quote_some(fields)));
  }
  return columns;
}

bool is_empty_row(std::string_view row) {
  return row.find_first_not_of(",;\" \t") == std::string_view::npos;
}

}  // namespace dsl::detail::io
