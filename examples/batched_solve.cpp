// Many small regularized systems, (A + lambda I) x = b, solved at once. It prints the plan of
// library calls for this CPU and for an H100, whose set-up is hoisted out of both the batch and the
// runs, and then the fused plan, which stores no factor. Planning for a GPU needs no GPU.
#include <fmt/core.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <string>

#include "batches.hpp"

namespace {

using Batch = dsl::Batch<double>;

constexpr dsl::Index count = 2000, n = 8;

dsl::Lazy<Batch> regularized_solution(const Batch& A, const dsl::Scalar<double>& lambda,
                                      const Batch& b) {
  const auto I = dsl::Matrix<double>::identity(n, A.device()).named("I");
  return cholesky_solve(cholesky(A + lambda * I), b);
}

std::string gpu_plan_of(const dsl::Lazy<Batch>& expression) try {
  return dsl::explain({.lowering = dsl::Lowering::library, .target = "sm_90"}, expression).text();
} catch (const dsl::CompileError&) {
  throw;  // a fault, unlike a machine without NVRTC
} catch (const dsl::Error& error) {
  return fmt::format("No plan: {}\n", error.what());
}

void print_plans(const dsl::Lazy<Batch>& expression) {
  const dsl::Options library{.lowering = dsl::Lowering::library};
  std::cout << "== Library calls, for this CPU ==\n" << dsl::explain(library, expression) << '\n';
  std::cout << "== Library calls, for sm_90 ==\n" << gpu_plan_of(expression) << '\n';
  std::cout << "== Fused, for this CPU ==\n" << dsl::explain(expression) << '\n';
}

/// The norm of (A + lambda I) x - b over the whole batch, by plain loops.
double residual_of(const Batch& A, double lambda, const Batch& x, const Batch& b) {
  double squares = 0;
  for (dsl::Index k = 0; k < count; ++k) {
    for (dsl::Index i = 0; i < n; ++i) {
      double residual = lambda * x(k, i, 0) - b(k, i, 0);
      for (dsl::Index j = 0; j < n; ++j) residual += A(k, i, j) * x(k, j, 0);
      squares += residual * residual;
    }
  }
  return std::sqrt(squares);
}

}  // namespace

int main() try {
  const Batch A = batches::to<dsl::Batch>(batches::positive_definite(count, n), n).named("A");
  const Batch b = Batch::random(count, n, 1, 1).named("b");
  const auto lambda = dsl::Scalar<double>(0).named("lambda");
  print_plans(regularized_solution(A, lambda, b));

  // One plan serves every lambda, on a GPU if there is one.
  const dsl::Device device = dsl::default_device();
  const Batch x = Batch::zeros(count, n, 1, device);
  const dsl::Plan plan =
      dsl::compile(assign(x, regularized_solution(A.to(device), lambda, b.to(device))));
  for (const double value : {0.1, 1.0, 10.0}) {
    lambda.set(value);
    plan.run();
    const double residual = residual_of(A, value, x.to(dsl::cpu()), b);
    fmt::print("lambda {:4}: {} systems of order {}, residual {:.1e}\n", value, count, n, residual);
    if (residual < 1e-10) continue;
    std::cerr << "error: the systems are not solved\n";
    return 1;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
