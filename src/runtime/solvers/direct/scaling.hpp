// Scales a matrix for LU, whose pivots are chosen by size. Scales are powers of two, and so exact.
#pragma once

#include <span>

#include "runtime/solvers/direct/ordering/adjacency.hpp"

namespace dsl::detail::direct {

/// The first row that holds NaN or an infinity, or `no_node`.
template <class T>
Node first_row_not_finite(const Pattern& pattern, const T* values);

/// The sums of absolute values, which stop at the largest `double`.
template <class T>
void find_norms(const Pattern& pattern, const T* values, std::span<double> of_rows,
                std::span<double> of_columns);

/// Scales that bring each row's norm close to 1. A dense row is then seldom the only good pivot.
template <class T>
void equilibrate_rows(std::span<const double> norms, std::span<T> scales);

/// Scales of the rows that, with some of the columns, come near a doubly stochastic matrix, by
/// Sinkhorn and Knopp's iteration. That evens out the blocks of a saddle point with unlike units.
template <class T>
void balance_rows(const Pattern& pattern, const T* values, std::span<T> scales);

template <class T>
void scale_rows(const Pattern& pattern, const T* values, std::span<const T> scales, T* scaled);

}  // namespace dsl::detail::direct
