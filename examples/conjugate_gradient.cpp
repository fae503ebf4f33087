// Solves Poisson's equation on a grid by conjugate gradients. One step is compiled once, and then
// run until the residual is small.
#include <fmt/core.h>

#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>

#include "graphs.hpp"

namespace {

using Vector = dsl::Vector<double>;

/// Solves A x = b for a symmetric, positive definite A.
Vector conjugate_gradient(const dsl::Sparse<double>& A, const Vector& b, double tolerance) {
  const auto x = Vector::zeros(b.size(), b.device()).named("x");
  const auto r = b.clone().named("r");
  const auto p = b.clone().named("p");
  const auto rr = dsl::eval(dot(r, r)).named("rr");

  const auto q = A * p;
  const auto alpha = rr / dot(p, q);
  const auto next_r = r - alpha * q;
  const auto next_rr = dot(next_r, next_r);
  // Every right-hand side sees the values from before the step.
  const dsl::Plan step = dsl::compile(assign(x, x + alpha * p), assign(r, next_r),
                                      assign(p, next_r + next_rr / rr * p), assign(rr, next_rr));
  fmt::print("{}\n", step.explain());

  const double goal = tolerance * tolerance * rr.value();
  dsl::Index steps = 0;
  for (; rr.value() > goal && steps < b.size(); ++steps) step.run();
  fmt::print("{} unknowns, {} steps on {}\n", b.size(), steps, to_string(b.device()));
  return x;
}

}  // namespace

int main() try {
  const dsl::Device device = dsl::default_device();
  const auto A = graphs::to<dsl::Sparse>(graphs::stencil<double>(128)).to(device).named("A");
  const auto solution = Vector::random(A.rows(), 1, device);

  const Vector x = conjugate_gradient(A, A * solution, 1e-10);

  const double error = (norm(x - solution) / norm(solution)).value();
  fmt::print("relative error {:.1e}\n", error);
  return error < 1e-6 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
