// Distributing what the oracle holds.
#pragma once

#include <algorithm>
#include <dsl/mpi.hpp>
#include <vector>

#include "fixtures/random.hpp"
#include "fixtures/tensors.hpp"
#include "mpi/world.hpp"

namespace sparsefuse_test {

/// Uneven runs, of which some may be empty. All ranks must roll alike.
inline dsl::Partition random_partition(Index rows, Dice& dice) {
  std::vector<Index> cuts = {0, rows};
  for (int rank = 1; rank < world_size(); ++rank)
    cuts.push_back(dice.chance(0.25) ? dice.pick({Index{0}, Index{1}, rows}) % (rows + 1)
                                     : dice.between(0, rows));
  std::ranges::sort(cuts);
  return dsl::Partition::from_counts(MPI_COMM_WORLD, cuts[world_rank() + 1] - cuts[world_rank()]);
}

template <class Tensor>
Tensor distributed(const oracle::Reference& whole, const dsl::Partition& rows,
                   dsl::Device device = dsl::cpu()) {
  return distribute(
      make_tensor<Tensor>(whole.block(rows.begin(), 0, rows.size(), whole.shape.cols), device),
      rows);
}

/// Exact in `float`, with that type's rounding or with that of `double`.
template <class T = double>
oracle::Reference random_dense(Index rows, Index cols, Dice& dice) {
  oracle::Reference result(oracle::Form::dense, {1, rows, cols}, std::numeric_limits<T>::epsilon());
  for (oracle::Cell& cell : result.cells) cell = oracle::exactly(dice.real());
  return result;
}

/// Its entries are at most `reach` from the diagonal, where each is stored with that `chance`.
template <class T = double>
oracle::Reference random_sparse(Index rows, Index cols, Index reach, double chance, Dice& dice) {
  oracle::Reference result(oracle::Form::sparse, {1, rows, cols},
                           std::numeric_limits<T>::epsilon());
  for_each_position(result.shape, [&](Index, Index i, Index j) {
    if (std::abs(i - j) <= reach && dice.chance(chance))
      result.at(0, i, j) = oracle::exactly(dice.real());
  });
  return result;
}

/// The five-point Laplacian of a grid, with `shift` more on its diagonal: this rank's rows of it.
inline dsl::Sparse<double> grid_rows(Index side, Index first, Index last, double shift = 0) {
  dsl::Coo<double> coo;
  for (Index row = first; row < last; ++row) {
    const auto add = [&](bool is_inside, Index col, double value) {
      if (!is_inside) return;
      coo.rows.push_back(row - first);
      coo.cols.push_back(col);
      coo.values.push_back(value);
    };
    add(row >= side, row - side, -1);
    add(row % side > 0, row - 1, -1);
    add(true, row, 4 + shift * static_cast<double>(row % 7));
    add(row % side < side - 1, row + 1, -1);
    add(row < side * (side - 1), row + side, -1);
  }
  return dsl::Sparse<double>::from_coo(last - first, side * side, coo.rows, coo.cols, coo.values);
}

inline dsl::Sparse<double> distributed_grid(Index side, const dsl::Partition& rows,
                                            double shift = 0) {
  return distribute(grid_rows(side, rows.begin(), rows.end(), shift), rows);
}

}  // namespace sparsefuse_test
