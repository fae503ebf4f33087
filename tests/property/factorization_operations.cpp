// Factorizations, decompositions and solves, of a regular matrix that is made from any dense value.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

constexpr Kinds factorable = kind::matrix | kind::batch;
constexpr Kinds right_hand_sides = kind::vector | factorable;

/// Orders from 9 to 32 take long to compile, and tests/api has every one of them.
bool suits_factoring(const Node& a) {
  return a.rows() > 0 && (a.rows() <= 8 || (a.rows() > 32 && a.rows() <= 64)) && a.cols() <= 100;
}

/// A heavy diagonal, or with `shift` a heavy diagonal that many columns further on, wrapping round.
Node heavy_diagonal(Draft& draft, Index order, Index terms, Index shift) {
  oracle::Reference values = oracle::full({1, order, order}, 0);
  const double weight = 2 + std::ceil(std::sqrt(static_cast<double>(order * (terms + 4))));
  for (Index i = 0; i < order; ++i) values.at(0, i, (i + shift) % order) = oracle::exactly(weight);
  return draft.constant(values);
}

Node positive_definite_from(Draft& draft, const Node& a) {
  return a * transposed(a) + heavy_diagonal(draft, a.rows(), a.cols(), 0);
}

/// With a `shift`, it cannot be solved well without pivoting.
Node regular_from(Draft& draft, const Node& a, Index shift) {
  const Node squared_off =
      a.rows() == a.cols() ? a : a * draft.partner(a, factorable, a.cols(), a.rows());
  return squared_off + heavy_diagonal(draft, a.rows(), a.cols(), shift);
}

Node right_hand_side(Draft& draft, const Node& a) {
  return draft.partner(a, right_hand_sides, a.rows(), draft.dice.pick<Index>({1, 1, 3}));
}

Node cholesky_factor_of(const Node& a, dsl::Side side) {
  return write_expecting<factorable>(
      side == dsl::lower ? cholesky(a.expected) : cholesky(a.expected.t()).t(),
      [side](const auto& x) { return cholesky(x, side); }, a);
}

Node draw_cholesky(Draft& draft, const Node& a) {
  const dsl::Side side = draft.dice.pick({dsl::lower, dsl::upper});
  return cholesky_factor_of(positive_definite_from(draft, a), side);
}

Node draw_cholesky_solve(Draft& draft, const Node& a) {
  const Node factor = cholesky_factor_of(positive_definite_from(draft, a), dsl::lower);
  return write<factorable, right_hand_sides>(
      [](const auto& l, const auto& b) { return cholesky_solve(l, b); }, factor,
      right_hand_side(draft, factor));
}

Node draw_solve_triangular(Draft& draft, const Node& a) {
  const Node triangle = regular_from(draft, a, 0);
  return write<factorable, right_hand_sides>(
      [](const auto& l, const auto& b) { return solve_triangular(l, b); }, triangle,
      right_hand_side(draft, triangle));
}

Node draw_solve(Draft& draft, const Node& a) {
  const Node matrix = regular_from(draft, a, 1);
  return write<factorable, right_hand_sides>(
      [](const auto& m, const auto& b) { return solve(m, b); }, matrix,
      right_hand_side(draft, matrix));
}

Node draw_inverse(Draft& draft, const Node& a) {
  const Node inverted =
      write<factorable>([](const auto& m) { return inverse(m); }, regular_from(draft, a, 1));
  return draft.dice.chance(0.6) ? inverted * right_hand_side(draft, inverted) : inverted;
}

Node draw_logdet(Draft& draft, const Node& a) {
  Node result =
      write<factorable>([](const auto& m) { return logdet(m); }, regular_from(draft, a, 1));
  if (result.is(kind::scalar)) result.expected.form = oracle::Form::scalar;
  return result;
}

/// With a positive diagonal, R is the transposed Cholesky factor of A.t() A.
Node draw_qr(Draft& draft, const Node& a) {
  const Node matrix = regular_from(draft, a, 1);
  const oracle::Reference l = cholesky(matrix.expected.t() * matrix.expected);
  if (draft.dice.chance(0.5))
    return write_expecting<factorable>(
        l.t(), [](const auto& m) { return std::get<1>(qr(m)); }, matrix);
  return write_expecting<factorable>(
      solve_triangular(l, matrix.expected.t()).t(),
      [](const auto& m) { return std::get<0>(qr(m)); }, matrix);
}

/// Its eigenvalues and singular values are far apart, so that their vectors have gradients.
Node with_distinct_values(Draft& draft, const Node& square) {
  const Index order = square.rows();
  oracle::Reference steps = oracle::full({1, order, order}, 0);
  for (Index i = 0; i < order; ++i)
    steps.at(0, i, i) = oracle::exactly(static_cast<double>(3 * order * (1 + (i + 2) % order)));
  return tanh(square) + draft.constant(steps);
}

// The signs of vectors are arbitrary, so these two make the inverse of them.
Node draw_eigh(Draft& draft, const Node& a) {
  const Node matrix = with_distinct_values(draft, a * transposed(a));
  return write_expecting<factorable>(
      inverse(matrix.expected),
      [](const auto& m) {
        const auto [w, v] = eigh(m);
        return v * (v.t() / w);
      },
      matrix);
}

Node draw_svd(Draft& draft, const Node& a) {
  const Node matrix =
      with_distinct_values(draft, a * draft.partner(a, factorable, a.cols(), a.rows()));
  return write_expecting<factorable>(
      inverse(matrix.expected),
      [](const auto& m) {
        const auto [u, s, v] = svd(m);
        return v * (u.t() / s);
      },
      matrix);
}

Node draw_lstsq(Draft& draft, const Node& a) {
  const Node matrix = regular_from(draft, a, 1), b = right_hand_side(draft, matrix);
  return write_expecting<factorable, right_hand_sides>(
      solve(matrix.expected, b.expected), [](const auto& m, const auto& y) { return lstsq(m, y); },
      matrix, b);
}

Node draw_det(Draft& draft, const Node& a) {
  Node result = write<factorable>([](const auto& m) { return det(m); }, regular_from(draft, a, 1));
  if (result.is(kind::scalar)) result.expected.form = oracle::Form::scalar;
  return result;
}

/// A matrix that the oracle cannot vouch for could make the whole plan throw.
Operation factorization(std::string name, Node (*draw)(Draft&, const Node&)) {
  return {std::move(name), factorable, [draw](Draft& draft, const Node& a) -> std::optional<Node> {
            if (!suits_factoring(a)) return std::nullopt;
            Node result = draw(draft, a);
            const auto is_bounded = [](const oracle::Cell& cell) { return cell.error < infinity; };
            if (!std::ranges::all_of(result.expected.cells, is_bounded)) return std::nullopt;
            return result;
          }};
}

}  // namespace

std::vector<Operation> factorization_operations() {
  return {factorization("cholesky", draw_cholesky),
          factorization("cholesky_solve", draw_cholesky_solve),
          factorization("solve_triangular", draw_solve_triangular),
          factorization("solve", draw_solve),
          factorization("inverse", draw_inverse),
          factorization("logdet", draw_logdet),
          factorization("qr", draw_qr),
          factorization("eigh", draw_eigh),
          factorization("svd", draw_svd),
          factorization("lstsq", draw_lstsq),
          factorization("det", draw_det)};
}

}  // namespace sparsefuse_test::property
