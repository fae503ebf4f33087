#include "io/formats/edge_list/edge_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "io/formats/edge_list/column_names.hpp"
#include "io/text/fields.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

using FieldList = std::vector<std::string>;

/// More rows of text than this are data that has names for ids.
constexpr std::size_t most_text_rows = 20;

bool starts_with_two_numbers(FieldList fields) {
  std::erase(fields, "");
  return fields.size() >= 2 && is_number(fields[0]) && is_number(fields[1]);
}

bool could_be_names(const FieldList& fields) {
  const auto could_be_an_id = [](const std::string& field) {
    return field.find_first_of("0123456789+-.") == 0;
  };
  const auto past_ends = fields.begin() + std::min<Index>(std::ssize(fields), 2);
  return names_both_ends(fields) || (std::ranges::none_of(fields, is_value) &&
                                     std::none_of(fields.begin(), past_ends, could_be_an_id));
}

/// Tells "# u v time" from a remark of three words.
bool lists_columns(const FieldList& comment) {
  const auto names_a_node = [&](std::size_t place) {
    const NameKind kind = kind_of_name(comment[place]);
    return kind == NameKind::identifier ||
           (kind == NameKind::unknown && comment[place].size() == 1);
  };
  return names_both_ends(comment) || (comment.size() > 2 && could_be_names(comment) &&
                                      names_a_node(0) && (names_a_node(1) || names_a_node(2)));
}

/// Its banner would pass for a comment, and its size line for an edge.
void refuse_matrix_market(const Scanner& scanner) {
  const std::string line = lower_case(scanner.rest_of_line());
  if (line.starts_with("%%matrixmarket") || line.starts_with("%matrixmarket")) {
    scanner.fail("this is a Matrix Market file, whose ids count from 1; use read_sparse");
  }
}

/// The separator that the user chose, without the blanks that any field may have around it.
std::string chosen_separator(const EdgeList& options) {
  const std::string_view inner = trimmed(options.separator);
  if (!inner.empty() || options.separator.empty()) return std::string(inner);
  return options.separator == "\t" ? options.separator : std::string(by_blanks);
}

class EdgeListTop {
 public:
  EdgeListTop(TextFile& file, const EdgeList& options)
      : file_(file),
        scanner_(file.scanner()),
        weight_column_(options.weight_column),
        separator_(chosen_separator(options)) {}

  EdgeLayout read() {
    if (!file_.seek_line()) scanner_.fail("the file is empty");
    seek_first_edge();
    if (!text_rows_.empty()) return layout_under(header_row());
    if (!first_edge_) return {};
    if (const std::optional<Row> header = header_in_comment(*first_edge_))
      return layout_under(*header);
    return layout_of(*first_edge_);
  }

 private:
  struct Row : EdgeHeading {
    std::string text, separator;
    bool after_tab = false;
  };

  /// Without the empty ones at the end, which spreadsheets add.
  FieldList fields_of(const Row& row, std::string_view separator,
                      Marks marks = Marks::comments) const {
    FieldList fields = split_fields(scanner_, row.text, separator, marks);
    while (!fields.empty() && fields.back().empty()) fields.pop_back();
    return fields;
  }

  Row row_from(std::string_view text, Index line) const {
    Row row{{{}, line}, std::string(text), separator_};
    if (separator_.empty()) row.separator = separator_in(scanner_, text);
    row.fields = fields_of(row, row.separator);
    return row;
  }

  void seek_first_edge() {
    for (; file_.seek_line(); scanner_.skip_line()) {
      const std::string_view text = scanner_.rest_of_line();
      refuse_matrix_market(scanner_);
      if (scanner_.at_line_end()) {
        if (below_named_header() && !text.substr(1).starts_with(' ')) return;  // it may be a row
        comment_ = text.substr(std::min(text.find_first_not_of("#% \t"), text.size()));
        comment_line_ = scanner_.line_number();
        continue;
      }
      // Excel's "sep=," line says no more than the rows do.
      if (is_empty_row(text, separator_) || text.starts_with("sep=")) continue;
      Row row = row_from(text, scanner_.line_number());
      row.after_tab = *scanner_.line_start() == '\t';
      if (is_edge(row)) {
        first_edge_ = std::move(row);
        scanner_.move_to(scanner_.line_start());
        return;
      }
      refuse_open_quote(row);
      text_rows_.push_back(std::move(row));
    }
  }

  bool below_named_header() const {
    return !text_rows_.empty() && names_both_ends(text_rows_.back().fields);
  }

  bool is_edge(const Row& row) const {
    if (starts_with_two_numbers(row.fields) || text_rows_.size() == most_text_rows) return true;
    const bool has_value = std::ranges::any_of(row.fields, is_value);
    if (text_rows_.empty()) return has_value && header_in_comment(row);
    // A title such as "Flights from A to B" looks like a header, until the real one follows.
    return below_named_header() && (has_value || !names_both_ends(row.fields));
  }

  void refuse_open_quote(const Row& row) const {
    FieldCursor cursor(scanner_, scanner_.unread().begin(), row.separator);
    do {
      cursor.text(Marks::comments);
    } while (cursor.next());
  }

  /// NumPy's savetxt writes its header as a comment.
  std::optional<Row> header_in_comment(const Row& edge) const {
    Row header = row_from(comment_, comment_line_);
    if (!separator_.empty() && header.fields.size() < 2)
      header.fields = fields_of(header, by_blanks);
    if (header.separator == "\t") std::erase(header.fields, "");
    if (!lists_columns(header.fields)) return std::nullopt;
    for (const std::string_view separator : {loosened(edge.separator), {edge.separator}}) {
      header.separator = separator;
      if (fields_of(edge, separator).size() == header.fields.size()) return header;
    }
    return std::nullopt;
  }

  /// Among numbers, a tab is one more blank, and several may align a column.
  std::string_view loosened(std::string_view separator) const {
    return separator_.empty() && separator == "\t" ? by_blanks : separator;
  }

  /// The last row of text. Those above it are titles, unless one could be the header too.
  Row header_row() const {
    const Row& last = text_rows_.back();
    if (names_both_ends(last.fields)) return last;
    for (auto row = text_rows_.begin(); &*row != &last; ++row) {
      if (fields_of(*row, last.separator).size() != last.fields.size()) continue;
      if (!could_be_names(row->fields)) refuse_as_edge(*row);
      // The header itself may be at fault, by putting a date or a label first.
      if (row->fields.size() > 2) columns_by_name(scanner_, *row, {}, weight_column_);
      refuse_as_edge(row[1]);
    }
    if (!could_be_names(last.fields) || last.fields.size() < 2) refuse_as_edge(last);
    if (!first_edge_) {
      const auto has_role = [](const std::string& name) {
        const NameKind kind = kind_of_name(name);
        return kind == NameKind::source || kind == NameKind::target || kind == NameKind::weight ||
               kind == NameKind::identifier;
      };
      if (std::ranges::none_of(last.fields, has_role)) {
        scanner_.fail(
            fmt::format("not an edge list: it has only the words {}", quote_some(last.fields)));
      }
    } else if (last.separator == by_blanks &&
               last.fields.size() !=
                   fields_of(*first_edge_, loosened(first_edge_->separator)).size()) {
      scanner_.fail_at(last.line,
                       fmt::format("the header has {}, but the row below it has {}; put "
                                   "'#' before a line that is only a title",
                                   quote_some(last.fields), quote_some(first_edge_->fields)));
    }
    return last;
  }

  [[noreturn]] void refuse_as_edge(const Row& row) const {
    scanner_.fail_at(
        row.line,
        fmt::format("an edge starts with two ids, which are whole numbers, but this row has {}; {}"
                    "put '#' before a line that is only a title",
                    quote_some(row.fields),
                    row.fields.size() < 2 ? "set EdgeList::separator to what parts its fields, or "
                                          : "number any named nodes, and "));
  }

  /// Several tabs in a row may only align the columns.
  void drop_aligning_tabs(Row& header) const {
    if (!first_edge_ || loosened(header.separator) == header.separator) return;
    FieldList names = header.fields;
    if (std::erase(names, "") == 0 || names.size() != fields_of(*first_edge_, by_blanks).size())
      return;
    header.fields = std::move(names);
    header.separator = by_blanks;
  }

  EdgeLayout layout_under(Row header) const {
    drop_aligning_tabs(header);
    FieldList cells = first_edge_ ? fields_of(*first_edge_, header.separator) : FieldList();
    if (first_edge_ && cells.size() > header.fields.size()) {
      // Pandas leaves its index unnamed, and a name such as "% share" is no comment.
      FieldList literal = fields_of(header, header.separator, Marks::text);
      if (literal.size() == cells.size()) header.fields = std::move(literal);
      if (header.after_tab && !first_edge_->after_tab) header.fields.emplace(header.fields.begin());
    }

    // A table need not start in its sheet's first column.
    Index margin = 0;
    while (margin < std::ssize(cells) && margin < std::ssize(header.fields) &&
           cells[margin].empty() && header.fields[margin].empty())
      ++margin;
    if (weight_column_ >= 0 || names_both_ends(header.fields)) margin = 0;
    header.fields.erase(header.fields.begin(), header.fields.begin() + margin);
    cells.erase(cells.begin(), cells.begin() + margin);

    EdgeLayout layout{columns_by_name(scanner_, header, cells, weight_column_)};
    const Index weight =
        std::ranges::find(layout.columns, EdgeColumn::weight) - layout.columns.begin();
    if (!weight_column_ && weight < std::ssize(layout.columns) &&
        kind_of_name(header.fields[weight]) != NameKind::weight) {
      layout.weight_advice =
          fmt::format("if {} in the header is no weight, set EdgeList::weight_column to -1",
                      quote(header.fields[weight]));
    }
    layout.columns.insert(layout.columns.begin(), margin, EdgeColumn::ignored);
    fix_separator(layout, header.separator);
    return layout;
  }

  EdgeLayout layout_of(Row edge) const {
    const FieldList words = fields_of(edge, loosened(edge.separator));
    const bool has_attributes = words.size() > 2 && words[2].starts_with('{');
    if (has_attributes && weight_column_.value_or(2) == 2) {
      return {{EdgeColumn::source, EdgeColumn::target}, 0, separator_, true};
    }

    if (!weight_column_ || !starts_with_two_numbers(edge.fields)) {
      edge.separator = std::string(loosened(edge.separator));
      edge.fields = words;
    }
    const std::size_t filled = edge.fields.size();
    if (has_attributes) {
      edge.fields.resize(2);
    } else if (weight_column_) {
      edge.fields = split_fields(scanner_, edge.text, edge.separator, Marks::text);
    }

    EdgeLayout layout{columns_by_position(scanner_, edge, weight_column_)};
    const std::size_t needed = std::max<std::size_t>(filled, weight_column_.value_or(0) + 1);
    layout.optional_columns = edge.fields.size() - std::min(needed, edge.fields.size());
    layout.has_attributes = edge.fields.size() == 2;
    if (!weight_column_) {
      layout.weight_advice = "if the third column is no weight, set EdgeList::weight_column to -1";
    }
    fix_separator(layout, edge.separator);
    return layout;
  }

  void fix_separator(EdgeLayout& layout, std::string_view found) const {
    const bool has_text = std::ranges::count(layout.columns, EdgeColumn::ignored) > 0;
    layout.separator = has_text && found != by_blanks ? found : separator_;
  }

  TextFile& file_;
  Scanner& scanner_;
  std::optional<Index> weight_column_;
  std::string separator_;  ///< empty unless the user chose it

  std::string comment_;
  Index comment_line_ = 0;
  std::vector<Row> text_rows_;
  std::optional<Row> first_edge_;
};

}  // namespace

EdgeLayout read_edge_layout(TextFile& file, const EdgeList& options) {
  return EdgeListTop(file, options).read();
}

}  // namespace dsl::detail::io
