// Solves with triangular factors, for a block of right-hand sides.
#pragma once

#include <cmath>
#include <type_traits>

#include "runtime/solvers/direct/front_tree.hpp"
#include "runtime/solvers/direct/wide_vectors.hpp"

namespace dsl::detail::direct {

template <class T>
struct LowerTriangle {
  const FactorStructure& structure;
  const T* const* panels;
};

/// As many right-hand sides as registers hold.
template <class T>
inline constexpr Index widest_block = 3 * Wide<T>::lanes;

/// A block is one column, or is padded to whole vectors.
template <class T>
Index block_width(Index columns) {
  constexpr Index lanes = Wide<T>::lanes;
  return columns == 1 ? 1 : (columns + lanes - 1) / lanes * lanes;
}

/// Calls `body` with a block's width as a constant.
template <class T, class Body>
void with_block_width(Index width, const Body& body) {
  constexpr Index lanes = Wide<T>::lanes;
  if (width == 1) return body(std::integral_constant<Index, 1>());
  if (width == lanes) return body(std::integral_constant<Index, lanes>());
  if (width == 2 * lanes) return body(std::integral_constant<Index, 2 * lanes>());
  body(std::integral_constant<Index, widest_block<T>>());
}

/// Overwrites a row-major block with the solution of `first * second.t()`. It must have room for
/// the ghost rows.
template <class T>
void substitute(LowerTriangle<T> first, LowerTriangle<T> second, const TreeParts& parts, T* block,
                Index width);

/// Calls `visit(number, absolute value)` with each element of the diagonal.
template <class T, class Visit>
void for_each_on_diagonal(LowerTriangle<T> triangle, const Visit& visit) {
  const FactorStructure& structure = triangle.structure;
  for (Node front = 0; front + 1 < std::ssize(structure.first_pivot); ++front) {
    const Node pivots = structure.pivots(front), order = pivots + structure.border(front);
    for (Node col = 0; col < pivots; ++col) {
      visit(structure.first_pivot[front] + col,
            std::abs(double{triangle.panels[front][panel_numbers(order, col)]}));
    }
  }
}

/// The sum of the logarithms of the diagonal's absolute values.
template <class T>
double log_of_diagonal(LowerTriangle<T> triangle);

}  // namespace dsl::detail::direct
