// Tensors and reports as text.
#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "api/tensors/tensors.hpp"
#include "dsl/print.hpp"
#include "graph/function_table.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

constexpr Index gap = -1;

/// All of [0, count), or its two ends around a `gap`.
std::vector<Index> shown_of(Index count, Index at_each_end) {
  std::vector<Index> shown;
  for (Index index = 0; index < count; ++index) {
    if (index == at_each_end && count > 2 * at_each_end + 2) {
      shown.push_back(gap);
      index = count - at_each_end;
    }
    shown.push_back(index);
  }
  return shown;
}

std::string number_at(const Term& tensor, Index k, Index i, Index j) {
  return fmt::format("{:.6g}", stored_element(tensor, k, i, j));
}

std::string dense_lines(const Term& tensor, Index k) {
  const Shape& shape = tensor.type.shape;
  std::vector<std::vector<std::string>> rows;
  std::size_t width = 0;
  for (const Index i : shown_of(shape.rows, 4)) {
    std::vector<std::string>& cells = rows.emplace_back();
    for (const Index j : shown_of(shape.cols, 3)) {
      cells.push_back(i == gap || j == gap ? "..." : number_at(tensor, k, i, j));
      width = std::max(width, cells.back().size());
    }
  }
  std::string text;
  for (const std::vector<std::string>& cells : rows) {
    text += '\n';
    for (const std::string& cell : cells) text += fmt::format("  {:>{}}", cell, width);
  }
  return text;
}

std::string sparse_lines(const Term& tensor, Index k) {
  const Pattern& pattern = *tensor.array.pattern;
  std::string text;
  Index row = 0;
  for (const Index entry : shown_of(pattern.entries(), 5)) {
    if (entry == gap) {
      text += "\n  ...";
      continue;
    }
    while (pattern.end(row) <= entry) ++row;
    text +=
        fmt::format("\n  ({}, {})  {}", row, pattern.column(entry), number_at(tensor, k, entry, 0));
  }
  return text;
}

}  // namespace

std::string tensor_text(const Term& tensor) {
  static constexpr std::array classes = {"Scalar", "Vector", "Matrix",
                                         "Batch",  "Sparse", "SparseBatch"};
  const auto& [dtype, kind, shape] = tensor.type;
  if (kind == Kind::scalar) return number_at(tensor, 0, 0, 0);

  std::string text = fmt::format("{}{}{}<{}> {}", tensor.name, tensor.name.empty() ? "" : ": ",
                                 classes[static_cast<std::size_t>(kind)], name_of(dtype),
                                 shape_text(shape, is_batch(kind)));
  if (const auto& shard = tensor.array.shard) return text + ", " + shard->description();
  if (is_sparse(kind)) text += fmt::format(" with {} entries", tensor.array.pattern->entries());
  if (shape.empty()) return text;
  for (const Index k : shown_of(shape.batch, 2)) {
    if (is_batch(kind)) text += k == gap ? "\n..." : fmt::format("\n[{}]", k);
    if (k != gap) text += is_sparse(kind) ? sparse_lines(tensor, k) : dense_lines(tensor, k);
  }
  return text;
}

std::ostream& write_text(std::ostream& out, const std::string& text) { return out << text; }

}  // namespace dsl::detail

std::ostream& dsl::operator<<(std::ostream& out, const Report& report) {
  return out << report.text();
}
