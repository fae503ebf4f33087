// Three hot spots spread through a square plate whose edge is held at 0. The matrices are assembled
// on a mesh, one of them is factored, and every step in time is a solve with that factor.
//
//   heat [PICTURE.ppm]
#include <fmt/core.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>

#include "mesh.hpp"
#include "picture.hpp"

namespace {

using Sparse = dsl::Sparse<double>;
using Vector = dsl::Vector<double>;

constexpr double duration = 0.004;

/// By the method of images: a cold reflection in each edge keeps that edge at 0.
double exact_temperature(double x, double y, double time) {
  const double spread = 4 * time + 0.01;
  const auto along = [&](double at, double centre) {
    const auto bell = [&](double from) { return std::exp(-(at - from) * (at - from) / spread); };
    return bell(centre) - bell(-centre) - bell(2 - centre);
  };
  const auto spot = [&](double cx, double cy) { return along(x, cx) * along(y, cy); };
  return (spot(0.2, 0.25) + 0.7 * spot(0.6, 0.4) + spot(0.7, 0.85)) * 0.01 / spread;
}

Vector exact_field(const Mesh& mesh, double time) {
  return mesh.sample([time](double x, double y) { return exact_temperature(x, y, time); });
}

/// Crank and Nicolson's method for M u' = -K u.
Vector simulate(const Mesh& mesh, int steps) {
  const double dt = duration / steps;
  const Sparse M = mesh.mass(), K = mesh.stiffness(mesh.sample([](double, double) { return 1; }));
  const Vector u = mesh.inside(exact_field(mesh, 0));

  const auto F = dsl::factor(M + dt / 2 * K, dsl::Cholesky{});
  const Sparse B = M - dt / 2 * K;
  const dsl::Plan step = dsl::compile(assign(u, solve(F, B * u)));
  for (int n = 0; n < steps; ++n) step.run();
  return mesh.with_boundary(u);
}

}  // namespace

int main(int argc, char** argv) try {
  // The method is of second order, so halving the cells and the steps quarters the error.
  double error = 0, gain = 0;
  for (const int cells : {64, 128}) {
    const Mesh mesh(cells, dsl::default_device());
    const Vector u = simulate(mesh, cells / 2), exact = exact_field(mesh, duration);
    const double coarser_error = error;
    error = (norm(u - exact) / norm(exact)).value();
    gain = coarser_error / error;
    fmt::print("{:5} triangles, {} steps: relative error {:.2e}\n", mesh.triangles(), cells / 2,
               error);
    if (cells == 128) write_picture(argc > 1 ? argv[1] : "heat.ppm", mesh.as_grid(u), 0, 0.4);
  }
  if (error < 1e-3 && std::fabs(gain - 4) < 0.2) return 0;
  std::cerr << "error: the temperatures do not converge to the exact ones at second order\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
