// The oracle's products, sums, extremes and softmax.
#include <algorithm>
#include <cmath>
#include <span>

#include "oracle/bounds.hpp"
#include "oracle/reference.hpp"

namespace sparsefuse_test::oracle {
namespace {

std::span<const Cell> row_of(const Reference& a, Index k, Index i) {
  return std::span(a.cells).subspan(static_cast<std::size_t>((k * a.shape.rows + i) * a.shape.cols),
                                    static_cast<std::size_t>(a.shape.cols));
}

Cell total_of(std::span<const Cell> cells, double epsilon) {
  Sum terms;
  for (const Cell& cell : cells) terms.add(cell);
  return terms.total({epsilon});
}

Cell largest_of(std::span<const Cell> cells) {
  Cell top = exactly(-infinity);
  for (const Cell& cell : cells) {
    if (!cell.stored) continue;
    if (is_undetermined(cell)) return undetermined;
    if (cell.value > top.value || std::isnan(cell.value)) top = cell;
  }
  // Rounding may put any element first that comes this close.
  const double least = top.value - top.error;
  for (const Cell& cell : cells) {
    if (!cell.stored || !(cell.value + cell.error >= least)) continue;
    top.error = std::max(top.error, cell.error);
    top.noise = std::max(top.noise, cell.noise);
    top.steep = top.steep || cell.steep;
  }
  return top;
}

/// No square overflows or vanishes. By the triangle inequality, errors add up as the values do.
Cell length_of(std::span<const Cell> cells, double epsilon) {
  Estimate squares;
  Index terms = 0;
  for (const Cell& cell : cells) {
    if (!cell.stored) continue;
    if (!is_finite(cell)) return undetermined;
    squares = squares + Estimate{squared(cell.precise()), squared(cell.error), squared(cell.noise),
                                 cell.steep};
    ++terms;
  }
  const Wide length = std::sqrt(squares.value), moved = std::sqrt(squares.error);
  return Estimate{length, moved + (roundings_in_sum(terms) / 2 + 2) * epsilon * (length + moved),
                  squares.variance + squared(epsilon * length), squares.steep}
      .in({epsilon});
}

Reference scalar_of(const Cell& cell, double epsilon) {
  return generate(Form::scalar, {}, epsilon, [&](Index, Index, Index) { return cell; });
}

/// One element of a product. What meets an absent factor is not read, so it may be NaN.
Cell inner_product(std::span<const Cell> row, std::span<const Cell> column, bool sparse_result,
                   double epsilon) {
  Sum terms;
  for (std::size_t p = 0; p < row.size(); ++p) terms.add_product(row[p], column[p]);
  return sparse_result && terms.empty() ? absent : terms.total({epsilon});
}

/// log(sum(exp(row - top))), for a `top` that is the row's largest element, and below infinity.
Estimate log_of_total(std::span<const Cell> row, const Cell& top, double epsilon) {
  Wide total = 0;
  Estimate moved;
  Index terms = 0;
  for (const Cell& cell : row) {
    if (!cell.stored) continue;
    moved.steep = moved.steep || cell.steep;
    if (cell.value == -infinity) continue;
    total += std::exp(cell.precise() - top.precise());
    moved.error = std::max<Wide>(moved.error, cell.error);
    moved.variance = std::max(moved.variance, squared(cell.noise));
    ++terms;
  }
  // The total is a sum of exponentials, which a one-pass softmax also rescales a few times.
  return moved +
         Estimate{std::log(total), (roundings_in_sum(terms) + 64) * epsilon, squared(2 * epsilon)};
}

Cell logsumexp_of(std::span<const Cell> row, double epsilon) {
  const Cell top = largest_of(row);
  if (!is_finite(top)) return top;
  return (log_of_total(row, top, epsilon) + Estimate{top.precise()})
      .rounded({epsilon})
      .in({epsilon});
}

void log_softmax_in_place(std::span<Cell> row, double epsilon) {
  const Cell top = largest_of(row);
  const bool is_defined = !is_undetermined(top) && top.value < infinity;
  Estimate shift = is_defined ? log_of_total(row, top, epsilon) : Estimate{};
  shift.value = -shift.value;
  for (Cell& cell : row) {
    if (!cell.stored) continue;
    if (!is_defined) {
      cell = undetermined;
    } else if (cell.value != -infinity) {
      const Estimate below_top = (estimate_of(cell) + Estimate{-top.precise()}).rounded({epsilon});
      cell = (below_top + shift).rounded({epsilon}).in({epsilon});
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
Reference norm(const Reference& a) { return scalar_of(length_of(a.cells, a.epsilon), a.epsilon); }

Reference row_norm(const Reference& a) {
  return generate(Form::dense, {a.shape.batch, a.shape.rows, 1}, a.epsilon,
                  [&](Index k, Index i, Index) { return length_of(row_of(a, k, i), a.epsilon); });
}

Reference row_sum(const Reference& a) {
  return generate(Form::dense, {a.shape.batch, a.shape.rows, 1}, a.epsilon,
                  [&](Index k, Index i, Index) { return total_of(row_of(a, k, i), a.epsilon); });
}

Reference row_max(const Reference& a) {
  return generate(Form::dense, {a.shape.batch, a.shape.rows, 1}, a.epsilon,
                  [&](Index k, Index i, Index) { return largest_of(row_of(a, k, i)); });
}

Reference col_sum(const Reference& a) { return row_sum(a.t()).t(); }

Reference row_logsumexp(const Reference& a) {
  return generate(
      Form::dense, {a.shape.batch, a.shape.rows, 1}, a.epsilon,
      [&](Index k, Index i, Index) { return logsumexp_of(row_of(a, k, i), a.epsilon); });
}

Reference row_topk(const Reference& a, Index k) {
  return generate(Form::sparse, a.shape, a.epsilon, [&](Index, Index i, Index j) {
    const Cell& own = a.at(0, i, j);
    Index surely_ahead = 0, maybe_ahead = 0;
    for (Index col = 0; col < a.shape.cols; ++col) {
      const Cell& other = a.at(0, i, col);
      if (!other.stored || col == j) continue;
      if (std::isnan(own.value) || std::isnan(other.value)) {
        const bool is_ahead = std::isnan(other.value) && (!std::isnan(own.value) || col < j);
        surely_ahead += is_ahead ? 1 : 0;
        maybe_ahead += is_ahead ? 1 : 0;
        continue;
      }
      const double lead = other.value - own.value, doubt = other.error + own.error;
      const bool wins_a_tie = other.value == own.value && doubt == 0 && col < j;
      surely_ahead += lead > doubt || wins_a_tie ? 1 : 0;
      maybe_ahead += lead > -doubt || wins_a_tie ? 1 : 0;
    }
    if (!own.stored || surely_ahead >= k) return absent;
    return maybe_ahead < k ? own : undetermined;
  });
}

Reference batch_sum(const Reference& a) {
  return generate(a.form, {1, a.shape.rows, a.shape.cols}, a.epsilon, [&](Index, Index i, Index j) {
    Sum terms;
    for (Index k = 0; k < a.shape.batch; ++k) terms.add(a.at(k, i, j));
    return terms.empty() ? absent : terms.total({a.epsilon});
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
