// Steady heat flow through a plate of two materials, by conjugate gradients with Jacobi's
// preconditioner. Each rank makes and holds only its own rows of the system. As a check, the first
// rank then solves all of it alone, with the same code.
//
//   mpirun -n 3 distributed_poisson
#include <fmt/core.h>

#include <cmath>
#include <dsl/mpi.hpp>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "ranks.hpp"

namespace {

using dsl::Index;
using Sparse = dsl::Sparse<double>;
using Vector = dsl::Vector<double>;

constexpr Index side = 100, cells = side * side;
constexpr double tolerance = 1e-9;

/// A disc conducts ten times as well as the rest.
double conductivity(Index x, Index y) {
  return std::hypot(x - side / 3, y - side / 2) < 0.25 * side ? 10 : 1;
}

/// Some rows of -div(k grad u), where u is 0 beyond the edge. Columns count through the whole
/// plate.
Sparse diffusion_rows(Index begin, Index end) {
  dsl::Coo<double> entries;
  const auto add = [&](Index cell, Index other, double value) {
    entries.rows.push_back(cell - begin);
    entries.cols.push_back(other);
    entries.values.push_back(value);
  };
  for (Index cell = begin; cell < end; ++cell) {
    const Index x = cell % side, y = cell / side;
    for (const auto& [nx, ny] : {std::pair{x - 1, y}, {x + 1, y}, {x, y - 1}, {x, y + 1}}) {
      const double conductance = 2 / (1 / conductivity(x, y) + 1 / conductivity(nx, ny));
      add(cell, cell, conductance);
      if (nx >= 0 && nx < side && ny >= 0 && ny < side) add(cell, ny * side + nx, -conductance);
    }
  }
  return Sparse::from_coo(end - begin, cells, entries.rows, entries.cols, entries.values);
}

struct Solution {
  std::vector<double> residuals;  ///< after each of `checkpoints` iterations
  Index iterations = 0;
  double residual = 0, hottest = 0;
};

constexpr Index checkpoints[] = {10, 100, 200};

/// Nothing here knows whether its operands are distributed.
Solution temperatures(const Sparse& A, const Vector& heat) {
  Solution solution;
  dsl::Cg cg{.tolerance = tolerance, .preconditioner = dsl::Preconditioner::jacobi};
  const dsl::Convergence convergence;
  const Vector u = solve(A, heat, cg, convergence);
  solution.iterations = convergence.iterations();
  solution.residual = (norm(heat - A * u) / norm(heat)).value();
  solution.hottest = max(u).value();

  for (const Index iterations : checkpoints) {
    cg.max_iterations = iterations;
    const Vector early = solve(A, heat, cg, convergence);
    solution.residuals.push_back((norm(heat - A * early) / norm(heat)).value());
  }
  return solution;
}

/// Sums are taken in another order, so the last digits may differ.
bool print_and_compare(const Solution& shared, const Solution& alone) {
  bool same = std::abs(shared.iterations - alone.iterations) <= 1 && shared.residual <= tolerance;
  const auto row = [&](const std::string& what, double a, double b) {
    fmt::print("{:24}{:>16.10g}{:>16.10g}\n", what, a, b);
    same &= std::abs(a - b) <= 1e-7 * b;
  };
  fmt::print("{:24}{:>10} ranks{:>16}\n", fmt::format("{} unknowns", cells), ranks::count(),
             "alone");
  for (std::size_t at = 0; at < std::size(checkpoints); ++at)
    row(fmt::format("residual after {}", checkpoints[at]), shared.residuals[at],
        alone.residuals[at]);
  row("highest temperature", shared.hottest, alone.hottest);
  fmt::print("{:24}{:>16}{:>16}\n", "iterations", shared.iterations, alone.iterations);
  fmt::print("{:24}{:>16.1e}{:>16.1e}\n", "last residual", shared.residual, alone.residual);
  return same;
}

}  // namespace

int main() {
  return ranks::run([] {
    const dsl::Partition rows(MPI_COMM_WORLD, cells);
    const Solution shared = temperatures(distribute(diffusion_rows(rows.begin(), rows.end()), rows),
                                         distribute(Vector::full(rows.size(), 1), rows));
    if (!ranks::is_first()) return 0;

    const Solution alone = temperatures(diffusion_rows(0, cells), Vector::full(cells, 1));
    if (print_and_compare(shared, alone)) return 0;
    std::cerr << "error: the ranks' results are not those of one process\n";
    return 1;
  });
}
