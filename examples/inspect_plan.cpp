// One expression as written, as rewritten, and as generated source for this CPU and for an H100.
// Planning for a GPU needs NVRTC, and no GPU.
//
//   inspect_plan          the plans side by side, and their kernels
//   inspect_plan --dot    the graph before and after rewriting, for `dot -Tsvg`
//   inspect_plan --json   the rewritten plan, for programs
#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "graphs.hpp"

namespace {

const dsl::Options as_written{.lowering = dsl::Lowering::library, .rewrite = false};
const dsl::Options rewritten{.lowering = dsl::Lowering::jit};
const dsl::Options on_a_gpu{.lowering = dsl::Lowering::jit, .target = "sm_90"};

/// Each node gathers its neighbours' features, weighted by how alike the two are.
dsl::Lazy<dsl::Matrix<float>> weighted_neighbours() {
  const auto S = graphs::to<dsl::Sparse>(graphs::rmat<float>(10)).named("S");
  const auto U = dsl::Matrix<float>::random(S.rows(), 32, 1).named("U");
  const auto V = dsl::Matrix<float>::random(S.cols(), 32, 2).named("V");
  return sigmoid(U * V.t()).mask(S) * V;
}

constexpr std::size_t column_width = 58;

/// The lines of `text`, broken at spaces to fit a column.
std::vector<std::string> column_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream input(text);
  for (std::string line; std::getline(input, line);) {
    while (line.size() > column_width) {
      const std::size_t space = line.rfind(' ', column_width);
      const std::size_t end = space == std::string::npos || space < 8 ? column_width : space;
      lines.push_back(line.substr(0, end));
      line.replace(0, end, "    ");
    }
    lines.push_back(line);
  }
  return lines;
}

void print_side_by_side(const std::string& left_text, const std::string& right_text) {
  std::vector<std::string> left = column_of(left_text), right = column_of(right_text);
  const std::size_t height = std::max(left.size(), right.size());
  left.resize(height);
  right.resize(height);
  for (std::size_t n = 0; n < height; ++n)
    std::cout << fmt::format("{:{}} | {}\n", left[n], column_width, right[n]);
  std::cout << '\n';
}

void print_kernels(const dsl::Report& report, std::string_view machine) {
  for (const dsl::Step& step : report.steps()) {
    if (step.generated)
      std::cout << fmt::format("== Source of {} for {} ==\n{}\n", step.name, machine, step.kernel);
  }
}

void print_stages(const dsl::Lazy<dsl::Matrix<float>>& expression) {
  std::cout << "== As written ==\n" << dsl::explain(as_written, expression) << '\n';

  const dsl::Report cpu_plan = dsl::explain(rewritten, expression);
  dsl::Report gpu_plan;
  std::string gpu_text;
  try {
    gpu_plan = dsl::explain(on_a_gpu, expression);
    gpu_text = gpu_plan.text();
  } catch (const dsl::CompileError&) {
    throw;  // a fault, unlike a machine without NVRTC
  } catch (const dsl::Error& error) {
    gpu_text = fmt::format("No plan: {}", error.what());
  }
  print_side_by_side("== Fused, for this CPU ==\n" + cpu_plan.text(),
                     "== Fused, for sm_90 ==\n" + gpu_text);
  print_kernels(cpu_plan, "this CPU");
  print_kernels(gpu_plan, "sm_90");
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
