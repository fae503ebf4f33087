// Making references, and judging how much they say.
#include "oracle/reference.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "oracle/bounds.hpp"

namespace sparsefuse_test::oracle {
namespace {

Reference from_literals(Form form, LiteralRows rows) {
  const Shape shape{1, std::ssize(rows), std::ssize(*rows.begin())};
  return generate(form, shape, 0, [&](Index, Index i, Index j) {
    const Literal& literal = rows.begin()[i].begin()[j];
    return literal.stored ? exactly(literal.value) : absent;
  });
}

}  // namespace

Cell exactly(double value) { return {.value = value, .steep = !std::isfinite(value)}; }

Reference::Reference(double number) : form(Form::scalar), epsilon(0), cells{exactly(number)} {}

Reference::Reference(Form of_form, Shape of_shape, double of_epsilon)
    : form(of_form),
      shape(of_shape),
      epsilon(of_epsilon),
      cells(static_cast<std::size_t>(shape.batch * shape.rows * shape.cols),
            is_sparse() ? absent : Cell{}) {}

Reference Reference::within(double tolerance) const {
  Reference result = *this;
  for (Cell& cell : result.cells) cell.error += tolerance;
  return result;
}

Reference vector(std::initializer_list<double> values) {
  return generate(Form::dense, {1, std::ssize(values), 1}, 0,
                  [&](Index, Index i, Index) { return exactly(values.begin()[i]); });
}

Reference matrix(LiteralRows rows) { return from_literals(Form::dense, rows); }
Reference sparse(LiteralRows rows) { return from_literals(Form::sparse, rows); }

Reference batch(const std::vector<Reference>& items) {
  const Reference& first = items.front();
  return generate(
      first.form, {std::ssize(items), first.shape.rows, first.shape.cols}, first.epsilon,
      [&](Index k, Index i, Index j) { return items[static_cast<std::size_t>(k)].at(0, i, j); });
}

Reference full(const Shape& shape, double value) {
  return generate(Form::dense, shape, 0, [&](Index, Index, Index) { return exactly(value); });
}

Reference after_rewriting(const Reference& expected, const Reference& unrewritten) {
  return generate(expected.form, expected.shape, expected.epsilon, [&](Index k, Index i, Index j) {
    Cell cell = expected.at(k, i, j);
    if (!is_finite(cell)) return cell;
    const auto shown =
        static_cast<double>(std::abs(unrewritten.at(k, i, j).value - cell.precise()));
    cell.error = 16 * std::max(cell.noise, std::min(cell.error, shown)) +
                 64 * expected.epsilon * std::abs(cell.value);
    return cell;
  });
}

double undetermined_share(const Reference& a) {
  double stored = 0;
  Wide total_size = 0;
  for (const Cell& cell : a.cells) {
    stored += cell.stored ? 1 : 0;
    total_size += is_finite(cell) ? std::abs(cell.value) : 0;
  }
  if (stored == 0) return 0;
  const auto typical = static_cast<double>(total_size / stored);
  const auto too_wide = std::count_if(a.cells.begin(), a.cells.end(), [&](const Cell& cell) {
    return cell.error > 0.01 * std::max(typical, std::abs(cell.value));
  });
  return static_cast<double>(too_wide) / stored;
}

}  // namespace sparsefuse_test::oracle
