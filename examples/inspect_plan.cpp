// One expression as written, as rewritten, and as generated source.
//
//   inspect_plan          the two plans and the kernel
//   inspect_plan --dot    the graph before and after rewriting, for `dot -Tsvg`
//   inspect_plan --json   the rewritten plan, for programs
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <string_view>

#include "graphs.hpp"

namespace {

const dsl::Options as_written{.lowering = dsl::Lowering::library, .rewrite = false};
const dsl::Options rewritten{.lowering = dsl::Lowering::jit};

/// Each node gathers its neighbours' features, weighted by how alike the two are.
dsl::Lazy<dsl::Matrix<float>> weighted_neighbours() {
  const auto S = graphs::to<dsl::Sparse>(graphs::rmat<float>(10)).named("S");
  const auto U = dsl::Matrix<float>::random(S.rows(), 32, 1).named("U");
  const auto V = dsl::Matrix<float>::random(S.cols(), 32, 2).named("V");
  return sigmoid(U * V.t()).mask(S) * V;
}

void print_stages(const dsl::Lazy<dsl::Matrix<float>>& expression) {
  std::cout << "== As written ==\n" << dsl::explain(as_written, expression) << '\n';

  const dsl::Report report = dsl::explain(rewritten, expression);
  std::cout << "== Rewritten and fused ==\n" << report << '\n';
  for (const dsl::Step& step : report.steps()) {
    if (step.generated) std::cout << "== Source of " << step.name << " ==\n" << step.kernel << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view flag = argc == 2 ? argv[1] : "";
  const auto expression = weighted_neighbours();
  if (argc == 1) {
    print_stages(expression);
  } else if (flag == "--dot") {
    std::cout << dsl::explain(rewritten, expression).dot() << '\n';
  } else if (flag == "--json") {
    std::cout << dsl::explain(rewritten, expression).json() << '\n';
  } else {
    std::cerr << "usage: inspect_plan [--dot | --json]\n";
    return 2;
  }

  // Rewriting changes the cost, and the result only by rounding.
  const auto plain = dsl::eval(as_written, expression);
  const auto fused = dsl::eval(rewritten, expression);
  if ((norm(fused - plain) / norm(plain)).value() < 1e-5F) return 0;
  std::cerr << "error: the two plans give different results\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
