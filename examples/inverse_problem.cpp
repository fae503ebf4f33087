// Recovers the conductivity of a plate from the temperatures that known sources of heat give it.
// The loss is written through the assembly and a sparse solve, and its gradient follows from that:
// one more solve with the same factor. The pattern is analysed once, when the plan is compiled.
//
//   inverse_problem [PICTURE.ppm]    the true conductivity is on the left
#include <fmt/core.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <numbers>
#include <vector>

#include "mesh.hpp"
#include "picture.hpp"

namespace {

using Matrix = dsl::Matrix<double>;
using Sparse = dsl::Sparse<double>;
using Vector = dsl::Vector<double>;

/// One inclusion conducts well, and another badly.
double conductivity(double x, double y) {
  const auto bump = [&](double cx, double cy) {
    return std::exp(-40 * ((x - cx) * (x - cx) + (y - cy) * (y - cy)));
  };
  return 1 + 1.5 * bump(0.35, 0.65) - 0.6 * bump(0.7, 0.3);
}

/// The measurements come from formulas, and owe nothing to the mesh or the solver.
struct Experiment {
  double temperature(double x, double y) const {
    return std::sin(std::numbers::pi * waves_across * x) *
           std::sin(std::numbers::pi * waves_up * y);
  }

  /// The heat that flows out of a tiny square, for its area: -div(k grad u).
  double source(double x, double y) const {
    constexpr double h = 1e-4;
    const auto flow = [&](double dx, double dy) {
      return conductivity(x + dx / 2, y + dy / 2) *
             (temperature(x, y) - temperature(x + dx, y + dy));
    };
    return (flow(h, 0) + flow(-h, 0) + flow(0, h) + flow(0, -h)) / (h * h);
  }

  int waves_across, waves_up;
};

/// A column for each experiment.
Matrix record(const Mesh& mesh, double (Experiment::*quantity)(double, double) const) {
  std::vector<Vector> columns;
  for (const Experiment experiment : {Experiment{1, 1}, {1, 2}, {2, 1}})
    columns.push_back(
        mesh.sample([&](double x, double y) { return (experiment.*quantity)(x, y); }));
  return mesh.inside(hstack(columns));
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr int steps = 200;
  const dsl::Device device = dsl::default_device();
  const Mesh mesh(40, device);
  const Matrix measured = record(mesh, &Experiment::temperature);
  const Matrix loads = mesh.mass() * record(mesh, &Experiment::source);

  // The unknown is a logarithm, so that no step can make the conductivity negative.
  const auto log_k = Vector::zeros(mesh.nodes(), device);
  const auto misfit = solve(mesh.stiffness(exp(log_k)), loads, dsl::Cholesky{}) - measured;
  // Slopes show the conductivity more sharply than temperatures do, so this squares the misfit's.
  const Sparse laplacian = mesh.stiffness(Vector::full(mesh.nodes(), 1, device));
  const auto loss = dot(misfit, laplacian * misfit);

  const dsl::Scalar<double> latest_loss(0, device);
  std::vector<dsl::Assignment> assignments = dsl::Adam({.rate = 0.03}, log_k).step(loss);
  assignments.push_back(assign(latest_loss, loss));
  const dsl::Plan improve = dsl::compile(assignments);
  for (int step = 1; step <= steps; ++step) {
    improve.run();
    if (step == 1 || step % 40 == 0)
      fmt::print("step {:3}: loss {:.2e}\n", step, latest_loss.value());
  }

  const Vector truth = mesh.sample(conductivity), found = exp(log_k);
  const double error = (norm(mesh.inside(found - truth)) / norm(mesh.inside(truth))).value();
  fmt::print("the conductivity inside the plate is off by {:.1f}%\n", 100 * error);
  write_picture(argc > 1 ? argv[1] : "inverse_problem.ppm",
                hstack(mesh.as_grid(truth), mesh.as_grid(found)), 0, 2.5);
  if (error < 0.02) return 0;
  std::cerr << "error: the descent has not found the conductivity\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
