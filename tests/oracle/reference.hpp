// The oracle: every operation as plain loops over dense arrays, sharing no code with the library.
// It spells operations as the library does, so that one generic lambda can drive both.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <vector>

#include "oracle/function_behaviour.hpp"

namespace sparsefuse_test {

using Index = std::int64_t;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// An element of a matrix that a test writes out: a number, or `_` where nothing is stored.
struct Literal {
  constexpr Literal() = default;
  constexpr Literal(double number) : value(number), stored(true) {}

  double value = 0;
  bool stored = false;
};
inline constexpr Literal _;
using LiteralRows = std::initializer_list<std::initializer_list<Literal>>;

namespace oracle {

/// The oracle's own arithmetic, with more digits and more range than `double`.
using Wide = long double;

/// One element, and how far from it the program may land when it is run as written.
struct Cell {
  Wide precise() const { return Wide{value} + remainder; }

  double value = 0;
  /// A bound. It is infinite if the contract leaves the element open, as it does for inf - inf.
  double error = 0;
  /// The error to expect, if roundings are independent. It is often far below the bound.
  double noise = 0;
  /// The digits that `value` has no room for.
  double remainder = 0;
  bool stored = true;
  /// Whether it depends on an element at which a derivative is not finite, as that of `sqrt` at 0.
  bool steep = false;
};

inline constexpr Cell absent{.stored = false};
Cell exactly(double value);

struct Shape {
  Index batch = 1;
  Index rows = 1;
  Index cols = 1;

  bool operator==(const Shape&) const = default;
};

/// Calls `visit(k, i, j)` at every position, in row-major order.
template <class Visit>
void for_each_position(const Shape& shape, const Visit& visit) {
  for (Index k = 0; k < shape.batch; ++k)
    for (Index i = 0; i < shape.rows; ++i)
      for (Index j = 0; j < shape.cols; ++j) visit(k, i, j);
}

enum class Form : std::uint8_t { scalar, dense, sparse };

struct Outside;

/// The expected value of any tensor or expression.
struct Reference {
  /// An exact scalar.
  Reference(double number);
  /// Zeros, or a sparse matrix with no entries.
  Reference(Form of_form, Shape of_shape, double of_epsilon);

  bool is_sparse() const { return form == Form::sparse; }

  /// An extent of 1 broadcasts.
  const Cell& at(Index k, Index i, Index j) const { return cells[position(k, i, j)]; }
  Cell& at(Index k, Index i, Index j) { return cells[position(k, i, j)]; }

  /// The same values, each allowed to be off by `tolerance` more.
  Reference within(double tolerance) const;

  Reference t() const;
  Reference dense() const;
  Reference mask(const Reference& pattern) const;
  Reference mask(const Outside& outside) const;
  Reference values() const;
  Reference with_values(const Reference& column) const;
  Reference block(Index top, Index left, Index m, Index n) const;
  Reference col(Index j) const;
  Reference operator[](Index item) const;

  Form form;
  Shape shape;
  /// The cost of one rounding. It is the element type's epsilon, twice its unit roundoff, which
  /// pays for the oracle's own rounding as well. Numbers and literals have no type, and have 0.
  double epsilon;
  std::vector<Cell> cells;

 private:
  std::size_t position(Index k, Index i, Index j) const {
    const Index item = shape.batch == 1 ? 0 : k;
    const Index row = item * shape.rows + (shape.rows == 1 ? 0 : i);
    return static_cast<std::size_t>(row * shape.cols + (shape.cols == 1 ? 0 : j));
  }
};

struct Outside {
  Reference pattern;
};
inline Outside operator!(const Reference& pattern) { return {pattern}; }

// Exact values, written out.
Reference vector(std::initializer_list<double> values);
Reference matrix(LiteralRows rows);
Reference sparse(LiteralRows rows);
Reference batch(const std::vector<Reference>& items);
Reference full(const Shape& shape, double value);

// Elementwise.
Reference operator+(const Reference& a, const Reference& b);
Reference operator-(const Reference& a, const Reference& b);
Reference operator/(const Reference& a, const Reference& b);
Reference hadamard(const Reference& a, const Reference& b);
Reference maximum(const Reference& a, const Reference& b);
Reference minimum(const Reference& a, const Reference& b);
Reference pow(const Reference& a, const Reference& b);
Reference operator<(const Reference& a, const Reference& b);
Reference operator<=(const Reference& a, const Reference& b);
Reference operator>(const Reference& a, const Reference& b);
Reference operator>=(const Reference& a, const Reference& b);
Reference equal(const Reference& a, const Reference& b);
Reference where(const Reference& condition, const Reference& a, const Reference& b);
Reference operator-(const Reference& a);
#define TESTED_FUNCTION(name, operands, ...) \
  Reference name(PARAMETERS_##operands(const Reference&));
#include "oracle/functions.def"
#undef TESTED_FUNCTION
Reference abs(const Reference& a);
Reference square(const Reference& a);
Reference sqrt(const Reference& a);
Reference tanh(const Reference& a);
Reference relu(const Reference& a);
Reference leaky_relu(const Reference& a, double slope);
Reference exp(const Reference& a);
Reference log(const Reference& a);
Reference rsqrt(const Reference& a);
/// Keeps the elements at which `kept` is not 0.
Reference dropout(const Reference& a, double p, const Reference& kept);
/// `a` after a trip through `float`.
Reference rounded_to_float(const Reference& a);

struct Format16 {
  /// The nearest number, with ties to even.
  double nearest(Wide x) const;

  int digits;
  int max_exponent;  ///< that of the first power of two that is too large
};
inline constexpr Format16 bfloat16{8, 128}, half{11, 16};
/// `a` after a trip through 16 bits.
Reference rounded_to(Format16 format, const Reference& a);

// Structure.
Reference tril(const Reference& a, Index diagonal = 0);
Reference triu(const Reference& a, Index diagonal = 0);
Reference band(Index m, Index n, Index below, Index above);
Reference block_diagonal(const std::vector<Index>& lengths);
Reference diag(const Reference& a);
Reference diagonal(const Reference& a);
Reference ones_like(const Reference& a);
Reference flatten(const Reference& a);
Reference unflatten(const Reference& a, Index m, Index n);
Reference split_cols(const Reference& a, Index heads);
Reference concat_cols(const Reference& a);
/// The elements that are not 0. One that rounding could make 0 is undetermined.
Reference prune(const Reference& a);
inline Reference as_written(const Reference& a) { return a; }

// Products and reductions.
Reference operator*(const Reference& a, const Reference& b);
Reference sum(const Reference& a);
Reference mean(const Reference& a);
Reference max(const Reference& a);
Reference min(const Reference& a);
Reference dot(const Reference& a, const Reference& b);
Reference norm(const Reference& a);
Reference row_norm(const Reference& a);
Reference row_sum(const Reference& a);
Reference row_max(const Reference& a);
Reference col_sum(const Reference& a);
inline Reference row_mean(const Reference& a) {
  return row_sum(a) / static_cast<double>(a.shape.cols);
}
inline Reference col_mean(const Reference& a) { return row_mean(a.t()).t(); }
inline Reference row_min(const Reference& a) { return -row_max(-a); }
inline Reference col_max(const Reference& a) { return row_max(a.t()).t(); }
inline Reference col_min(const Reference& a) { return row_min(a.t()).t(); }
Reference row_logsumexp(const Reference& a);
inline Reference trace(const Reference& a) { return col_sum(diagonal(a)); }
/// Undetermined where rounding could change the choice.
Reference row_topk(const Reference& a, Index k);
Reference batch_sum(const Reference& a);
Reference softmax(const Reference& a);
Reference log_softmax(const Reference& a);

// Lists of indices, stacks and semirings.
using Ids = std::vector<Index>;
enum class Reduce : std::uint8_t { sum, mean, max, min };
enum class Combine : std::uint8_t { times, plus, min, max, first, second, pair };
Reference take_rows(const Reference& a, const Ids& ids);
inline Reference take_cols(const Reference& a, const Ids& ids) { return take_rows(a.t(), ids).t(); }
Reference scatter_rows(const Reference& a, const Ids& ids, Index n, Reduce how = Reduce::sum);
Reference segment_softmax(const Reference& a, const Ids& ids);
Reference assemble(const Reference& elements, const Ids& row_dofs, const Ids& col_dofs, Index m,
                   Index n);
Reference vstack(const Reference& a, const Reference& b);
inline Reference hstack(const Reference& a, const Reference& b) { return vstack(a.t(), b.t()).t(); }
Reference kron(const Reference& a, const Reference& b);
Reference reshape(const Reference& a, Index b, Index m, Index n);
inline Reference reshape(const Reference& a, Index m, Index n) { return reshape(a, 1, m, n); }
Reference split_heads(const Reference& a, Index sequences, Index heads);
Reference merge_heads(const Reference& a, Index heads);
Reference repeat(const Reference& a, Index times);
Reference product(const Reference& a, const Reference& b, Reduce reduce, Combine combine);
Reference layer_norm(const Reference& a, double epsilon = 1e-5);
Reference cross_entropy(const Reference& logits, const Ids& labels);

// Factorizations. Triangles are lower ones. A matrix that is nearly singular gives undetermined
// cells.
Reference cholesky(const Reference& a);
Reference cholesky_solve(const Reference& factor, const Reference& b);
Reference solve_triangular(const Reference& triangle, const Reference& b);
Reference solve(const Reference& a, const Reference& b);
Reference inverse(const Reference& a);
Reference logdet(const Reference& a);
Reference det(const Reference& a);

/// What a rewritten plan must meet: `expected`, within 16 times the error of the plan as written
/// plus 64 ulp. That error is what `unrewritten` shows, or the noise where luck made it smaller.
Reference after_rewriting(const Reference& expected, const Reference& unrewritten);

/// The share of stored elements whose bound is too wide to catch a wrong answer: over 1% of the
/// element and of a typical one.
double undetermined_share(const Reference& a);

}  // namespace oracle
}  // namespace sparsefuse_test
