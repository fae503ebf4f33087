#include "io/edge_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "io/edge_columns.hpp"
#include "io/text_file.hpp"
#include "io/words.hpp"

namespace dsl::detail::io {
namespace {

/// The length of the cell that `text` starts with. Separators in quotes are part of it.
std::size_t cell_length(std::string_view text, char separator) {
  const std::size_t start = text.find_first_not_of(' ');
  const bool may_be_quoted = start != std::string_view::npos && text[start] == '"';
  bool quoted = false;
  std::size_t length = 0;
  for (; length < text.size() && (quoted || text[length] != separator); ++length) {
    if (may_be_quoted && text[length] == '"') quoted = !quoted;
  }
  return length;
}

template <class T>
class EdgeRow {
 public:
  explicit EdgeRow(Scanner& scanner) : scanner_(scanner) {}

  Entry<Index, T> read(const EdgeLayout& layout) {
    separator_ = layout.cell_separator;
    separator_ == '\0' ? read_words(layout.columns) : read_cells(layout.columns);
    while (separator_ != ' ' && scanner_.accept(separator_)) continue;
    scanner_.end_line("as many columns as the first row has");
    return edge_;
  }

 private:
  /// One separator must serve throughout, or "0 1 2,5" would be four numbers.
  void read_words(std::span<const EdgeColumn> columns) {
    for (const EdgeColumn& column : columns) {
      if (&column != &columns.front()) pass_separator();
      if (column != EdgeColumn::ignored) {
        read_number(column);
      } else if (scanner_.at_line_end()) {
        refuse_short_row();
      } else if (scanner_.unread().front() == '"') {
        scanner_.skip(cell_length(scanner_.rest_of_line(), ' '));
      } else {
        scanner_.word();
      }
    }
  }

  void read_cells(std::span<const EdgeColumn> columns) {
    std::string_view rest = scanner_.rest_of_line();
    for (const EdgeColumn& column : columns) {
      if (&column != &columns.front()) {
        if (rest.empty()) refuse_short_row();
        rest.remove_prefix(1);
      }
      const std::string_view cell = rest.substr(0, cell_length(rest, separator_));
      rest.remove_prefix(cell.size());
      if (column == EdgeColumn::ignored) continue;
      if (std::ranges::all_of(cell, is_blank))
        scanner_.fail(fmt::format("{} is missing", name_of(column)));
      skip_to(cell);
      read_number(column);
      if (scanner_.unread().data() < rest.data() && !scanner_.at_line_end())
        scanner_.fail(
            fmt::format("{} is {}, which is not one number", name_of(column), quote(cell)));
    }
    skip_to(rest);
  }

  void skip_to(std::string_view part) {
    scanner_.skip(std::max<std::ptrdiff_t>(part.data() - scanner_.unread().data(), 0));
  }

  static std::string_view name_of(EdgeColumn column) {
    if (column == EdgeColumn::weight) return "the weight";
    return column == EdgeColumn::source ? "the source id" : "the target id";
  }

  void read_number(EdgeColumn column) {
    const bool quoted = scanner_.accept('"');
    if (column == EdgeColumn::weight) {
      edge_.value = scanner_.number<T>(name_of(column));
    } else {
      (column == EdgeColumn::source ? edge_.row : edge_.col) = id(name_of(column));
    }
    if (quoted && !scanner_.accept('"')) scanner_.fail("a quoted field holds more than a number");
  }

  Index id(std::string_view what) {
    const Index found = scanner_.count(what);
    if (found == max_index) scanner_.fail(fmt::format("{} is {}, which is too large", what, found));
    return found;
  }

  void pass_separator() {
    if (scanner_.at_line_end()) return;
    const char found = scanner_.accept(',') ? ',' : scanner_.accept(';') ? ';' : ' ';
    if (separator_ != '\0' && found != separator_) {
      scanner_.fail("the row mixes separators; write numbers with a decimal point and no commas");
    }
    separator_ = found;
  }

  [[noreturn]] void refuse_short_row() const {
    scanner_.fail("the row has fewer fields than the header");
  }

  Scanner& scanner_;
  char separator_ = '\0';
  Entry<Index, T> edge_{0, 0, 1};
};

/// A first column of labels may hold "#12", which must not vanish as a comment.
void refuse_row_in_disguise(const Scanner& scanner, const EdgeLayout& layout) {
  const std::string_view line = scanner.rest_of_line();
  if (layout.columns.front() != EdgeColumn::ignored || line.size() < 2 || line[1] == ' ') return;
  const auto separates = [&](char c) {
    return layout.cell_separator == '\0' ? is_blank(c) : c == layout.cell_separator;
  };
  if (std::ranges::count_if(line, separates) + 1 < std::ssize(layout.columns)) return;
  scanner.fail(
      "this may be a row or a comment; put the label in quotes, or a blank after the comment's "
      "mark");
}

template <class T>
void widen_positions(EntryList<T>& list) {
  const auto* narrow = std::get_if<Buffer<Entry<std::int32_t, T>>>(&list);
  if (narrow == nullptr) return;
  const Buffer<Entry<Index, T>> wide(narrow->size());
  auto* next = wide.begin();
  for (const auto& [row, col, value] : *narrow) next = put_entry(next, row, col, value);
  list = wide;
}

}  // namespace

template <class T>
FileMatrix<T> parse_edge_list(Source& source) {
  using Edge = std::optional<Entry<Index, T>>;
  TextFile file(source, Dialect::table);
  const EdgeLayout layout = read_edge_layout(file);

  const auto parse = [&](Scanner& scanner) -> Edge {
    const char first = scanner.unread().front();
    if (scanner.at_line_end()) {
      refuse_row_in_disguise(scanner, layout);
    } else if ((first >= '0' && first <= '9') || !is_empty_row(scanner.rest_of_line())) {
      return EdgeRow<T>(scanner).read(layout);
    }
    scanner.skip_line();
    return std::nullopt;
  };
  EntryList<T> list;
  Index nodes = 0;
  const auto keep = [&](std::span<const Edge> edges, Index) {
    for (const Edge& edge : edges) {
      if (edge) nodes = std::max({nodes, edge->row + 1, edge->col + 1});
    }
    if (nodes > most_narrow_position) widen_positions<T>(list);
    const auto append_to = [&](auto& entries) {
      for (const Edge& edge : edges) {
        if (edge) put_entry(entries.extend(1), edge->row, edge->col, edge->value);
      }
    };
    std::visit(append_to, list);
  };
  file.read_records<Edge, Comments::parsed>(max_index, parse, keep);
  return {{1, nodes, nodes}, list};
}

template FileMatrix<float> parse_edge_list(Source&);
template FileMatrix<double> parse_edge_list(Source&);

}  // namespace dsl::detail::io
