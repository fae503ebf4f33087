// Sparse and iterative solves, of a regular matrix that is made from any value.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

constexpr Kinds solver_right_sides = kind::vector | kind::matrix | kind::batch;

/// A sparse input that outweighs a row of so many `terms`, `shift` columns from the diagonal.
Node heavy_entries(Draft& draft, Index order, Index terms, Index shift) {
  oracle::Reference pattern(oracle::Form::sparse, {1, order, order}, 0);
  for (Index i = 0; i < order; ++i) pattern.at(0, i, (i + shift) % order) = oracle::exactly(1);
  const double weight = 3 + std::ceil(std::sqrt(static_cast<double>(order * (terms + 4))));
  return draft.sparse_input(pattern, {.offset = weight});
}

/// Both are of the kind of `a`.
Node definite_system(Draft& draft, const Node& a) {
  return a * transposed(a) + heavy_entries(draft, a.rows(), a.cols(), 0);
}
Node regular_system(Draft& draft, const Node& a, Index shift) {
  const Node squared_off =
      a.rows() == a.cols() ? a : a * draft.input(kind::sparse, {1, a.cols(), a.rows()}, {});
  return squared_off + heavy_entries(draft, a.rows(), a.cols(), shift);
}

template <Kinds Systems, class Formula>
Node solved(Draft& draft, const Node& system, const oracle::Reference& read,
            const Formula& formula) {
  const Node b =
      draft.partner(system, solver_right_sides, system.rows(), draft.dice.pick<Index>({1, 1, 3}));
  return write_expecting<Systems, solver_right_sides>(solve(read.dense(), b.expected), formula,
                                                      system, b);
}

Node draw_sparse_lu(Draft& draft, const Node& a) {
  const Node system = regular_system(draft, a, 1);
  return solved<kind::sparses>(draft, system, system.expected,
                               [](const auto& m, const auto& b) { return solve(m, b); });
}

Node draw_definite_solve(Draft& draft, const Node& a) {
  const Node system = definite_system(draft, a);
  return solved<kind::matrices>(draft, system, system.expected, [](const auto& m, const auto& b) {
    return solve(m, b, dsl::Cholesky{});
  });
}

Node draw_sparse_substitution(Draft& draft, const Node& a) {
  const Node system = regular_system(draft, a, 0);
  const dsl::Side side = draft.dice.pick({dsl::lower, dsl::upper});
  return solved<kind::sparses>(
      draft, system, side == dsl::lower ? tril(system.expected) : triu(system.expected),
      [side](const auto& m, const auto& b) { return solve_triangular(m, b, side); });
}

/// With a tolerance of 0 it goes on until rounding stops it, and so is as good as a direct solve.
Node draw_krylov_solve(Draft& draft, const Node& a) {
  using enum dsl::Preconditioner;
  const dsl::Preconditioner kind = a.is(kind::sparses)
                                       ? draft.dice.pick({none, jacobi, incomplete, multigrid})
                                       : draft.dice.pick({none, jacobi});
  const Index most = 100 + 10 * a.rows(), choice = draft.dice.below(3);
  const Node system = choice == 0 ? definite_system(draft, a) : regular_system(draft, a, 0);
  const dsl::KrylovMethod method = std::array<dsl::KrylovMethod, 3>{
      dsl::Cg{0, most, kind}, dsl::BiCgStab{0, most, kind}, dsl::Gmres{0, most, kind}}[choice];
  return solved<kind::matrices>(draft, system, system.expected, [&](const auto& m, const auto& b) {
    return solve(m, b, method, dsl::Convergence());
  });
}

/// The heavy entries must outweigh the operand, and the oracle must vouch for the result.
Operation solver(std::string name, Kinds accepts, Node (*draw)(Draft&, const Node&)) {
  return {std::move(name), accepts, [draw](Draft& draft, const Node& a) -> std::optional<Node> {
            const auto is_light = [](const oracle::Cell& cell) {
              return std::abs(cell.value) <= 2;
            };
            if (a.rows() == 0 || a.rows() > 64 || a.cols() > 100 ||
                (!a.is(kind::sparses) && a.rows() > 8 && a.rows() <= 32) ||
                !std::ranges::all_of(a.expected.cells, is_light))
              return std::nullopt;
            Node result = draw(draft, a);
            const auto is_bounded = [](const oracle::Cell& cell) { return cell.error < infinity; };
            if (!std::ranges::all_of(result.expected.cells, is_bounded)) return std::nullopt;
            return result;
          }};
}

}  // namespace

std::vector<Operation> solver_operations() {
  return {solver("sparse solve", kind::sparses, draw_sparse_lu),
          solver("solve by Cholesky", kind::matrices, draw_definite_solve),
          solver("sparse solve_triangular", kind::sparses, draw_sparse_substitution),
          solver("Krylov solve", kind::matrices, draw_krylov_solve)};
}

}  // namespace sparsefuse_test::property
