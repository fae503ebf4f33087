#include "io/edge_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "io/edge_columns.hpp"
#include "io/text_file.hpp"

namespace dsl::detail::io {
namespace {

/// A row's fields. One separator must serve throughout, or "0 1 2,5" would be four numbers.
class EdgeRow {
 public:
  explicit EdgeRow(Scanner& scanner) : scanner_(scanner) {}

  template <class T>
  Entry<Index, T> read(std::span<const EdgeColumn> columns) {
    Entry<Index, T> edge{0, 0, 1};
    for (const EdgeColumn& column : columns) {
      if (&column != &columns.front()) pass_separator();
      const bool quoted = scanner_.accept('"');
      switch (column) {
        case EdgeColumn::source: edge.row = id("the source id"); break;
        case EdgeColumn::target: edge.col = id("the target id"); break;
        case EdgeColumn::weight: edge.value = scanner_.number<T>("the weight"); break;
        case EdgeColumn::ignored: skip_field(quoted); break;
      }
      if (quoted && !scanner_.accept('"')) scanner_.fail("a quoted field holds more than a number");
    }
    while (separator_ != ' ' && scanner_.accept(separator_)) continue;
    scanner_.end_line("as many columns as the first row has");
    return edge;
  }

 private:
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

  void skip_field(bool quoted) {
    const std::string_view rest = scanner_.rest_of_line();
    const std::size_t mark = rest.find_first_of(",;");
    if (!quoted && mark == std::string_view::npos && (separator_ == ' ' || separator_ == '\0')) {
      scanner_.word();
      return;
    }
    std::size_t end = quoted ? rest.find('"') : mark;
    while (quoted && end != std::string_view::npos && rest.substr(end, 2) == "\"\"") {
      end = rest.find('"', end + 2);
    }
    scanner_.skip(std::min(end, rest.size()));
  }

  Scanner& scanner_;
  char separator_ = '\0';
};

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
  const std::vector<EdgeColumn> columns = read_edge_columns(file);

  const auto parse = [&](Scanner& scanner) -> Edge {
    const char first = scanner.unread().front();
    if ((first >= '0' && first <= '9') || !is_empty_row(scanner.rest_of_line())) {
      return EdgeRow(scanner).read<T>(columns);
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
  file.read_records<Edge>(max_index, parse, keep);
  return {{1, nodes, nodes}, list};
}

template FileMatrix<float> parse_edge_list(Source&);
template FileMatrix<double> parse_edge_list(Source&);

}  // namespace dsl::detail::io
