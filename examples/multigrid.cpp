// Solves a series of diffusion problems on one grid with a two-grid method. The coarse matrix is
// the Galerkin product R * A * P. Its pattern is found once, and only its values are computed again
// when those of A change.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <map>
#include <utility>

#include "graphs.hpp"

namespace {

using Sparse = dsl::Sparse<double>;
using Vector = dsl::Vector<double>;

constexpr std::int32_t coarse_side = 15;
constexpr std::int32_t fine_side = 2 * coarse_side + 1;

/// Bilinear interpolation is linear interpolation along each axis, in which a coarse point spreads
/// over three fine ones.
Sparse interpolation() {
  dsl::Coo<double> weights;
  for (dsl::Index point = 0; point < coarse_side; ++point) {
    weights.rows.insert(weights.rows.end(), {2 * point, 2 * point + 1, 2 * point + 2});
    weights.cols.insert(weights.cols.end(), 3, point);
    weights.values.insert(weights.values.end(), {0.5, 1, 0.5});
  }
  const auto line =
      Sparse::from_coo(fine_side, coarse_side, weights.rows, weights.cols, weights.values);
  return kron(line, line);
}

/// A damped Jacobi sweep, which removes the rough part of the error in x.
dsl::Plan smoother(const Sparse& A, const Vector& x, const Vector& b) {
  return dsl::compile(assign(x, x + 0.8 * (b - A * x) / diagonal(A)));
}

/// Solves A x = b for whatever values A holds at the time. Every plan is compiled once.
class TwoGridSolver {
 public:
  TwoGridSolver(const Sparse& A, const Sparse& P, const Vector& b)
      : x_(Vector::zeros(A.rows(), A.device())), residual_(0, A.device()) {
    const auto R = dsl::eval(P.t()).named("R");
    coarse_ = dsl::eval(R * A * P).named("coarse");
    galerkin_ = dsl::compile(assign(coarse_, R * A * P));
    fmt::print("{}\n", galerkin_.explain());

    const auto coarse_b = Vector::zeros(P.cols(), A.device()), coarse_x = coarse_b.clone();
    smooth_ = smoother(A, x_, b);
    restrict_ = dsl::compile(assign(coarse_b, R * (b - A * x_)), assign(coarse_x, 0 * coarse_x));
    smooth_coarse_ = smoother(coarse_, coarse_x, coarse_b);
    correct_ = dsl::compile(assign(x_, x_ + P * coarse_x));
    measure_ = dsl::compile(assign(residual_, norm(b - A * x_) / norm(b)));
  }

  /// Starts from the last solution. Returns whether it converged.
  bool solve() const {
    constexpr double tolerance = 1e-8;
    constexpr int most_cycles = 40;

    galerkin_.run();
    for (int cycles = 1; cycles <= most_cycles; ++cycles) {
      run_cycle();
      if (residual_.value() < tolerance) {
        fmt::print("residual {:.1e} after {} cycles\n", residual_.value(), cycles);
        return true;
      }
    }
    return false;
  }

  const Sparse& coarse() const { return coarse_; }

 private:
  void run_cycle() const {
    constexpr int coarse_sweeps = 60;  // a full multigrid method would recurse here instead
    smooth_.run();
    restrict_.run();
    for (int sweep = 0; sweep < coarse_sweeps; ++sweep) smooth_coarse_.run();
    correct_.run();
    smooth_.run();
    measure_.run();
  }

  Vector x_;
  dsl::Scalar<double> residual_;
  Sparse coarse_;
  dsl::Plan galerkin_, smooth_, restrict_, smooth_coarse_, correct_, measure_;
};

/// Whether `coarse` is P.t() * A * P, by plain loops on the CPU.
bool is_galerkin_product(const Sparse& coarse, const Sparse& A, const Sparse& P) {
  const dsl::Coo<double> a = A.to(dsl::cpu()).to_coo(), p = P.to(dsl::cpu()).to_coo();
  std::map<dsl::Index, std::map<dsl::Index, double>> rows_of_p;
  for (std::size_t e = 0; e < p.values.size(); ++e) rows_of_p[p.rows[e]][p.cols[e]] = p.values[e];

  std::map<std::pair<dsl::Index, dsl::Index>, double> expected;
  for (std::size_t e = 0; e < a.values.size(); ++e) {
    for (const auto& [i, left] : rows_of_p[a.rows[e]]) {
      for (const auto& [j, right] : rows_of_p[a.cols[e]]) {
        expected[{i, j}] += left * a.values[e] * right;
      }
    }
  }
  const Sparse actual = coarse.to(dsl::cpu());
  return actual.nnz() == std::ssize(expected) &&
         std::all_of(expected.begin(), expected.end(), [&](const auto& entry) {
           const auto [i, j] = entry.first;
           return std::fabs(actual(i, j) - entry.second) < 1e-12;
         });
}

}  // namespace

int main() try {
  const dsl::Device device = dsl::default_device();
  const auto laplacian = graphs::to<dsl::Sparse>(graphs::stencil<double>(fine_side)).to(device);
  const auto identity = Sparse::identity(laplacian.rows(), device);
  const auto A = laplacian.clone().named("A"), P = interpolation().to(device).named("P");
  const TwoGridSolver solver(A, P, Vector::random(A.rows(), 1, device));

  for (const double absorption : {1.0, 0.1, 0.01}) {
    A.copy_from(laplacian + absorption * identity);
    fmt::print("absorption {:<4}: ", absorption);
    if (!solver.solve() || !is_galerkin_product(solver.coarse(), A, P)) {
      std::cerr << "error: the coarse matrix is wrong, or the solver did not converge\n";
      return 1;
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
