#include "io/formats/edge_list/edge_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <span>

#include "io/formats/edge_list/edge_attributes.hpp"
#include "io/formats/edge_list/edge_layout.hpp"
#include "io/text/fields.hpp"
#include "io/text/text_file.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

void check_edge_options(const Source& source, const EdgeList& options) {
  if (options.first_id < 0) {
    source.fail(fmt::format("EdgeList::first_id is {}, but no id is negative", options.first_id));
  }
  if (const Index column = options.weight_column.value_or(-1); column < -1) {
    source.fail(
        fmt::format("EdgeList::weight_column is {}; it counts from 0, or is -1 for none", column));
  }
  if (options.undirected && options.bipartite) {
    source.fail(
        "EdgeList::undirected and EdgeList::bipartite exclude each other, since a bipartite "
        "matrix has no place for the other direction; use its transpose");
  }
  if (options.separator.find_first_of("0123456789.\"\r\n") != std::string::npos) {
    source.fail(fmt::format(
        "EdgeList::separator is {}, but may hold no digit, point, double quote or line break",
        quote(options.separator)));
  }
}

std::string_view edge_column_name(EdgeColumn column) {
  if (column == EdgeColumn::weight) return "the weight";
  return column == EdgeColumn::source ? "the source id" : "the target id";
}

[[noreturn]] void refuse_id(const Scanner& scanner, EdgeColumn column, Index id, Index first_id) {
  scanner.fail(fmt::format(
      "{} is {}, which is {}", edge_column_name(column), id,
      id < first_id ? fmt::format("below EdgeList::first_id, {}", first_id) : "too large"));
}

template <class T>
class EdgeRow {
 public:
  EdgeRow(Scanner& scanner, const EdgeLayout& layout, const EdgeList& options)
      : scanner_(scanner),
        layout_(layout),
        options_(options),
        // Between tabs, a row's first cell may be empty.
        fields_(scanner,
                layout.columns.front() == EdgeColumn::ignored ? scanner.line_start()
                                                              : scanner.unread().begin(),
                layout.separator) {}

  Entry<Index, T> read() {
    Entry<Index, T> edge{0, 0, 1};
    for (const EdgeColumn& column : layout_.columns) {
      if (&column != &layout_.columns.front() && !fields_.next()) {
        check_may_be_missing(column);
        break;
      }
      if (column == EdgeColumn::source) {
        edge.row = read_id(column);
      } else if (column == EdgeColumn::target) {
        edge.col = read_id(column);
      } else if (column == EdgeColumn::weight) {
        edge.value = fields_.number<T>(edge_column_name(column), layout_.weight_advice);
      } else {
        fields_.text(Marks::text);
      }
    }
    scanner_.move_to(fields_.position());
    if (!fields_.at_line_end()) {
      edge.value = read_past_columns().value_or(edge.value);
      scanner_.skip_line();
    }
    return edge;
  }

 private:
  Index read_id(EdgeColumn column) {
    const Index id = fields_.count(edge_column_name(column));
    if (id < options_.first_id || id == max_index)
      refuse_id(scanner_, column, id, options_.first_id);
    return id - options_.first_id;
  }

  void check_may_be_missing(const EdgeColumn& column) const {
    if (column != EdgeColumn::ignored)
      scanner_.fail(fmt::format("{} is missing", edge_column_name(column)));
    if (&column + layout_.optional_columns <= &layout_.columns.back())
      scanner_.fail("the row has fewer fields than the first");
  }

  /// Returns the weight among the attributes, if there is one.
  std::optional<T> read_past_columns() {
    while (fields_.next()) {
      if (layout_.has_attributes && fields_.starts_with('{')) return read_attributes();
      const FieldCursor extra = fields_;
      if (fields_.text(Marks::comments).empty()) continue;
      scanner_.fail(fmt::format(
          "the line should end after as many columns as the first row has, but goes on with {}",
          quote(extra.rest())));
    }
    return std::nullopt;
  }

  std::optional<T> read_attributes() {
    const std::optional<std::string_view> weight = weight_attribute(scanner_, fields_.rest());
    if (!weight || options_.weight_column == -1) return std::nullopt;
    return scanner_.number_in<T>(*weight, "the weight");
  }

  Scanner& scanner_;
  const EdgeLayout& layout_;
  const EdgeList& options_;
  FieldCursor fields_;
};

/// A first column of labels may hold "#12", which must not vanish as a comment.
void refuse_row_in_disguise(const Scanner& scanner, const EdgeLayout& layout) {
  const std::string_view line = scanner.rest_of_line();
  if (layout.columns.front() != EdgeColumn::ignored || line.size() < 2 || line[1] == ' ') return;
  if (split_fields(scanner, line, layout.separator, Marks::text).size() < layout.columns.size())
    return;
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
FileMatrix<T> parse_edge_list(Source& source, const EdgeList& options) {
  using Edge = Entry<Index, T>;
  constexpr Index no_node = -1;  // at both ends of a row that holds no edge
  check_edge_options(source, options);
  TextFile file(source, Dialect::table);
  const EdgeLayout layout = read_edge_layout(file, options);

  const auto parse = [&](Scanner& scanner) -> Edge {
    const char first = scanner.unread().front();
    if (scanner.at_line_end()) {
      refuse_row_in_disguise(scanner, layout);
    } else if ((first >= '0' && first <= '9') ||
               !is_empty_row(scanner.rest_of_line(), layout.separator)) {
      return EdgeRow<T>(scanner, layout, options).read();
    }
    scanner.skip_line();
    return {no_node, no_node, 0};
  };
  EntryList<T> list;
  Index rows = 0, cols = 0;
  const auto keep = [&](std::span<const Edge> edges, Index) {
    Index last_row = rows - 1, last_col = cols - 1;
    for (const Edge& edge : edges) {
      last_row = std::max(last_row, edge.row);
      last_col = std::max(last_col, edge.col);
    }
    rows = last_row + 1;
    cols = last_col + 1;
    if (std::max(rows, cols) > most_narrow_position) widen_positions<T>(list);
    const auto append_to = [&](auto& entries) {
      const std::size_t most = edges.size() * (options.undirected ? 2 : 1);
      entries.reserve(static_cast<Index>(std::bit_ceil(entries.size() + most)));
      auto* next = entries.extend(static_cast<Index>(most));
      for (const Edge& edge : edges) {
        if (edge.row == no_node) continue;
        next = put_entry(next, edge.row, edge.col, edge.value);
        if (options.undirected && edge.row != edge.col)
          next = put_entry(next, edge.col, edge.row, edge.value);
      }
      entries.truncate(next - entries.begin());
    };
    std::visit(append_to, list);
  };
  file.read_records<Edge, Comments::parsed>(max_index, parse, keep);
  if (!options.bipartite) rows = cols = std::max(rows, cols);
  return {{1, rows, cols}, list};
}

template FileMatrix<float> parse_edge_list(Source&, const EdgeList&);
template FileMatrix<double> parse_edge_list(Source&, const EdgeList&);

}  // namespace dsl::detail::io
