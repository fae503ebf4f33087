// The oracle's factorizations. Each is exact for a matrix close to its operand, so its bound is
// what the operand's own error and that distance do to the result, to first order and doubled.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "oracle/bounds.hpp"
#include "oracle/reference.hpp"

namespace sparsefuse_test::oracle {
namespace {

struct Grid {
  template <class Element>
  Grid(Index m, Index n, const Element& element) : rows(m), cols(n) {
    for_each_position({1, m, n}, [&](Index, Index i, Index j) { values.push_back(element(i, j)); });
  }

  Wide& operator()(Index i, Index j) { return values.data()[i * cols + j]; }
  Wide operator()(Index i, Index j) const { return values.data()[i * cols + j]; }

  Index rows, cols;
  std::vector<Wide> values;
};

Grid operator*(const Grid& a, const Grid& b) {
  return {a.rows, b.cols, [&](Index i, Index j) {
            Wide total = 0;
            for (Index p = 0; p < a.cols; ++p) total += a(i, p) * b(p, j);
            return total;
          }};
}

Grid operator+(const Grid& a, const Grid& b) {
  return {a.rows, a.cols, [&](Index i, Index j) { return a(i, j) + b(i, j); }};
}

Grid transposed(const Grid& a) {
  return {a.cols, a.rows, [&](Index i, Index j) { return a(j, i); }};
}

Grid magnitudes(const Grid& a) {
  return {a.rows, a.cols, [&](Index i, Index j) { return std::abs(a(i, j)); }};
}

Wide largest_magnitude(const Grid& a) {
  Wide largest = 0;
  for (const Wide value : a.values) largest = std::max(largest, std::abs(value));
  return largest;
}

/// Gauss-Jordan elimination with partial pivoting. A singular matrix leaves NaN or infinities.
struct Elimination {
  explicit Elimination(Grid a)
      : inverse(a.rows, a.rows, [](Index i, Index j) { return i == j ? 1 : 0; }),
        largest(largest_magnitude(a)) {
    for (Index p = 0; p < a.rows; ++p) {
      Index best = p;
      for (Index i = p; i < a.rows; ++i) best = std::abs(a(i, p)) > std::abs(a(best, p)) ? i : best;
      const Wide pivot = a(best, p);
      determinant *= best == p ? pivot : -pivot;
      log_determinant += std::log(std::abs(pivot));
      size_of_logs += std::abs(std::log(std::abs(pivot)));
      for (Index j = 0; j < a.rows; ++j) {
        largest = std::max(largest, std::abs(a(best, j)));
        for (Grid* side : {&a, &inverse}) {
          std::swap((*side)(p, j), (*side)(best, j));
          (*side)(p, j) /= pivot;
        }
      }
      for (Index i = 0; i < a.rows; ++i) {
        const Wide multiple = i == p ? 0 : a(i, p);
        for (Index j = 0; j < a.rows; ++j) {
          a(i, j) -= multiple * a(p, j);
          inverse(i, j) -= multiple * inverse(p, j);
        }
      }
    }
  }

  Grid inverse;
  Wide largest;  ///< of the matrix and its upper factor
  Wide determinant = 1;
  Wide log_determinant = 0;
  Wide size_of_logs = 0;
};

/// One matrix of an operand or a result.
struct Member {
  Member(Grid of_values, Grid of_errors, Grid of_noises, bool is_steep)
      : values(std::move(of_values)),
        errors(std::move(of_errors)),
        noises(std::move(of_noises)),
        steep(is_steep) {}

  Member(const Reference& a, Index k)
      : values(a.shape.rows, a.shape.cols,
               [&](Index i, Index j) { return a.at(k, i, j).precise(); }),
        errors(a.shape.rows, a.shape.cols, [&](Index i, Index j) { return a.at(k, i, j).error; }),
        noises(a.shape.rows, a.shape.cols, [&](Index i, Index j) { return a.at(k, i, j).noise; }),
        steep(std::ranges::any_of(a.cells, &Cell::steep)) {}

  /// Adds the backward error of eliminating among elements up to `largest`.
  void charge_elimination(Wide largest, double epsilon) {
    for (Wide& error : errors.values)
      error += 3 * roundings_in_sum(values.rows) * epsilon * largest;
    for (Wide& noise : noises.values) noise += epsilon * largest / 2;
  }

  Grid values, errors, noises;
  bool steep;
};

/// Whether first order is enough: the errors of `a` leave it far from singular.
bool is_well_posed(const Member& a, const Grid& inverse) {
  const Grid ones(a.values.rows, 1, [](Index, Index) { return 1; });
  return std::ranges::all_of((magnitudes(inverse) * (a.errors * ones)).values,
                             [](Wide growth) { return growth < 0.25; });
}

Member without_bounds(Member result) {
  std::ranges::fill(result.errors.values, infinity);
  return result;
}

/// The array whose matrix `k` is `member(k)`, rounded.
template <class MakeMember>
Reference gathered(Form form, const Shape& shape, double epsilon, const MakeMember& member) {
  std::vector<Member> members;
  members.reserve(static_cast<std::size_t>(shape.batch));
  for (Index k = 0; k < shape.batch; ++k) members.push_back(member(k));
  return generate(form, shape, epsilon, [&](Index k, Index i, Index j) {
    const Member& of = members[static_cast<std::size_t>(k)];
    const Estimate estimate{of.values(i, j), 2 * of.errors(i, j), squared(of.noises(i, j)),
                            of.steep};
    return estimate.rounded({epsilon}).in({epsilon});
  });
}

/// Reads the lower triangle. A pivot that is not positive leaves NaN or infinities.
Grid cholesky_factor(Grid a) {
  for (Index j = 0; j < a.rows; ++j) {
    for (Index i = j; i < a.rows; ++i) {
      for (Index p = 0; p < j; ++p) a(i, j) -= a(i, p) * a(j, p);
      a(i, j) = i == j ? std::sqrt(a(j, j)) : a(i, j) / a(j, j);
      if (i != j) a(j, i) = 0;
    }
  }
  return a;
}

}  // namespace

Reference cholesky(const Reference& a) {
  const Reference symmetric = where(tril(ones_like(a)), a, a.t());
  return tril(gathered(Form::dense, a.shape, a.epsilon, [&](Index k) {
    Member operand(symmetric, k);
    operand.charge_elimination(largest_magnitude(operand.values), a.epsilon);
    const Grid factor = cholesky_factor(operand.values), inverse = Elimination(factor).inverse;
    // A change dA changes L by L times the lower triangle of inv(L) dA inv(L).t(), at most.
    const auto effect = [&](const Grid& change) {
      const Grid inner = magnitudes(inverse) * change * transposed(magnitudes(inverse));
      return magnitudes(factor) * Grid(inner.rows, inner.cols,
                                       [&](Index i, Index j) { return j <= i ? inner(i, j) : 0; });
    };
    const Member result(factor, effect(operand.errors), effect(operand.noises), operand.steep);
    return is_well_posed(operand, transposed(inverse) * inverse) ? result : without_bounds(result);
  }));
}

Reference solve(const Reference& a, const Reference& b) {
  const Shape shape{broadcast(a.shape.batch, b.shape.batch), b.shape.rows, b.shape.cols};
  return gathered(Form::dense, shape, a.epsilon, [&](Index k) {
    Member left(a, k);
    const Member right(b, k);
    const Elimination eliminated(left.values);
    left.charge_elimination(eliminated.largest, a.epsilon);
    const Grid x = eliminated.inverse * right.values, gain = magnitudes(eliminated.inverse);
    const Member result(x, gain * (right.errors + left.errors * magnitudes(x)),
                        gain * (right.noises + left.noises * magnitudes(x)),
                        left.steep || right.steep);
    return is_well_posed(left, eliminated.inverse) ? result : without_bounds(result);
  });
}

Reference solve_triangular(const Reference& triangle, const Reference& b) {
  return solve(tril(triangle), b);
}

Reference cholesky_solve(const Reference& factor, const Reference& b) {
  return solve(tril(factor).t(), solve_triangular(factor, b));
}

Reference inverse(const Reference& a) {
  return solve(a, diag(full({1, a.shape.rows, 1}, 1)).dense());
}

Reference logdet(const Reference& a) {
  return gathered(Form::dense, {a.shape.batch, 1, 1}, a.epsilon, [&](Index k) {
    Member operand(a, k);
    const Elimination eliminated(operand.values);
    operand.charge_elimination(eliminated.largest, a.epsilon);
    const auto single = [](Wide value) { return Grid(1, 1, [=](Index, Index) { return value; }); };
    const auto effect = [&](const Grid& change, double roundings) {
      Wide total = roundings * a.epsilon * eliminated.size_of_logs;
      for_each_position({1, change.rows, change.cols}, [&](Index, Index i, Index j) {
        total += std::abs(eliminated.inverse(j, i)) * change(i, j);
      });
      return single(total);
    };
    const Member result(single(eliminated.log_determinant),
                        effect(operand.errors, roundings_in_sum(a.shape.rows)),
                        effect(operand.noises, 1), operand.steep);
    return is_well_posed(operand, eliminated.inverse) ? result : without_bounds(result);
  });
}

Reference det(const Reference& a) {
  return gathered(Form::dense, {a.shape.batch, 1, 1}, a.epsilon, [&](Index k) {
    Member operand(a, k);
    const Elimination eliminated(operand.values);
    operand.charge_elimination(eliminated.largest, a.epsilon);
    const auto single = [](Wide value) { return Grid(1, 1, [=](Index, Index) { return value; }); };
    const auto effect = [&](const Grid& change) {
      Wide share = 0;
      for_each_position({1, change.rows, change.cols}, [&](Index, Index i, Index j) {
        share += std::abs(eliminated.inverse(j, i)) * change(i, j);
      });
      return single(share * std::abs(eliminated.determinant));
    };
    const Member result(single(eliminated.determinant), effect(operand.errors),
                        effect(operand.noises), operand.steep);
    return is_well_posed(operand, eliminated.inverse) ? result : without_bounds(result);
  });
}

}  // namespace sparsefuse_test::oracle
