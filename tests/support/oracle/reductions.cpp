// The oracle's products, sums, extremes and softmax.
#include <algorithm>
#include <cmath>
#include <span>

#include "support/oracle/bounds.hpp"
#include "support/oracle/reference.hpp"

namespace sparsefuse_test::oracle {
namespace {

std::span<const Cell> row_of(const Reference& a, Index k, Index i) {
  return std::span(a.cells).subspan(static_cast<std::size_t>((k * a.shape.rows + i) * a.shape.cols),
                                    static_cast<std::size_t>(a.shape.cols));
}

Cell total_of(std::span<const Cell> cells, double epsilon) {
  Sum terms;
  for (const Cell& cell : cells) terms.add(cell);
  return terms.total(epsilon);
}

Cell largest_of(std::span<const Cell> cells) {
  double value = -infinity, error = 0;
  for (const Cell& cell : cells) {
    if (!cell.stored) continue;
    if (is_undetermined(cell)) return undetermined;
    if (cell.value > value || std::isnan(cell.value)) value = cell.value;
    error = std::max(error, cell.error);
  }
  return std::isfinite(value) ? bounded(value, error, std::abs(value)) : exactly(value);
}

Reference scalar_of(const Cell& cell, double epsilon) {
  return generate(Form::scalar, {}, epsilon, [&](Index, Index, Index) { return cell; });
}

/// One element of a product. Reassociation can carry a non-finite value to any element whose
/// row or column holds it, even past an absent factor.
Cell inner_product(std::span<const Cell> row, std::span<const Cell> column, bool sparse_result,
                   double epsilon) {
  Sum terms;
  bool finite = true;
  for (std::size_t p = 0; p < row.size(); ++p) {
    finite = finite && is_finite(row[p]) && is_finite(column[p]);
    if (row[p].stored && column[p].stored) terms.add(unrounded_product(row[p], column[p]));
  }
  if (sparse_result && terms.empty()) return absent;
  return finite ? terms.total(epsilon) : undetermined;
}

void log_softmax_in_place(std::span<Cell> row, double epsilon) {
  const Cell top = largest_of(row);
  long double total = 0;
  Index terms = 0;
  for (const Cell& cell : row) {
    if (!cell.stored) continue;
    total += std::exp(cell.value - top.value);
    ++terms;
  }
  // The total is a sum of exponentials, which a one-pass softmax also rescales a few times.
  const double total_error = top.error + (roundings_in_sum(terms) + 64) * epsilon;
  for (Cell& cell : row) {
    if (!cell.stored) continue;
    if (is_undetermined(top) || !(top.value < infinity)) {
      cell = undetermined;
    } else if (cell.value != -infinity) {
      const double value = cell.value - top.value - static_cast<double>(std::log(total));
      cell = bounded(value, cell.error + total_error + 2 * epsilon * -value, -value);
    }
  }
}

}  // namespace

Reference operator*(const Reference& a, const Reference& b) {
  if (a.form == Form::scalar || b.form == Form::scalar) return hadamard(a, b);
  const bool sparse_result = a.is_sparse() && b.is_sparse();
  const double epsilon = std::max(a.epsilon, b.epsilon);
  const Shape shape{broadcast(a.shape.batch, b.shape.batch), a.shape.rows, b.shape.cols};
  const Reference columns = b.t();
  return generate(
      sparse_result ? Form::sparse : Form::dense, shape, epsilon, [&](Index k, Index i, Index j) {
        return inner_product(row_of(a, k % a.shape.batch, i), row_of(columns, k % b.shape.batch, j),
                             sparse_result, epsilon);
      });
}

Reference sum(const Reference& a) { return scalar_of(total_of(a.cells, a.epsilon), a.epsilon); }
Reference mean(const Reference& a) { return sum(a) / static_cast<double>(a.cells.size()); }
Reference max(const Reference& a) { return scalar_of(largest_of(a.cells), a.epsilon); }
Reference min(const Reference& a) { return -max(-a); }
Reference dot(const Reference& a, const Reference& b) { return sum(hadamard(a, b)); }
Reference norm(const Reference& a) { return sqrt(dot(a, a)); }

Reference row_sum(const Reference& a) {
  return generate(Form::dense, {a.shape.batch, a.shape.rows, 1}, a.epsilon,
                  [&](Index k, Index i, Index) { return total_of(row_of(a, k, i), a.epsilon); });
}

Reference row_max(const Reference& a) {
  return generate(Form::dense, {a.shape.batch, a.shape.rows, 1}, a.epsilon,
                  [&](Index k, Index i, Index) { return largest_of(row_of(a, k, i)); });
}

Reference col_sum(const Reference& a) { return row_sum(a.t()).t(); }

Reference batch_sum(const Reference& a) {
  return generate(a.form, {1, a.shape.rows, a.shape.cols}, a.epsilon, [&](Index, Index i, Index j) {
    Sum terms;
    for (Index k = 0; k < a.shape.batch; ++k) terms.add(a.at(k, i, j));
    return terms.empty() ? absent : terms.total(a.epsilon);
  });
}

Reference log_softmax(const Reference& a) {
  Reference result = a;
  const auto width = static_cast<std::size_t>(a.shape.cols);
  for (std::size_t start = 0; start < result.cells.size(); start += width)
    log_softmax_in_place(std::span(result.cells).subspan(start, width), a.epsilon);
  return result;
}

Reference softmax(const Reference& a) {
  const Reference weights = exp(log_softmax(a));
  return a.is_sparse() ? weights.mask(a) : weights;
}

}  // namespace sparsefuse_test::oracle
