// The exact 10-nearest-neighbour graph of random points. It is written on the matrix of all
// distances, which for 100,000 points would take 40 GB, and only a tile of it exists at a time.
//
//   nearest_neighbours [POINTS]
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <dsl/dsl.hpp>
#include <exception>
#include <fstream>
#include <iostream>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace {

using dsl::Index;
using Matrix = dsl::Matrix<float>;
using Sparse = dsl::Sparse<float>;

constexpr Index neighbours = 10, dimensions = 16, usual_points = 100'000;
constexpr double most_megabytes = 200;

/// Row i has the squared distances from point i to its nearest others.
Sparse neighbour_graph(const Matrix& X) {
  const auto squares = row_sum(square(X));
  const auto distances = squares + squares.t() - 2 * X * X.t();
  const auto itself = std::numeric_limits<float>::infinity() * Sparse::identity(X.rows());
  return -row_topk(-(distances + itself), neighbours);
}

/// By brute force in double. Points that are equally near, within rounding, may change places.
bool row_is_right(const Matrix& X, const Sparse& graph, Index i) {
  constexpr double tolerance = 1e-4;
  const float* const points = X.data();
  std::vector<double> distances(X.rows());
  for (Index j = 0; j < std::ssize(distances); ++j) {
    for (Index d = 0; d < dimensions; ++d)
      distances[j] += std::pow(double{points[i * dimensions + d]} - points[j * dimensions + d], 2);
  }
  distances[i] = std::numeric_limits<double>::infinity();
  std::vector<double> nearest(neighbours);
  std::ranges::partial_sort_copy(distances, nearest);

  const dsl::Coo<float> row = eval(graph.row(i)).to_coo();
  std::vector<double> found;
  for (Index e = 0; e < std::ssize(row.cols); ++e) {
    found.push_back(distances[row.cols[e]]);
    if (!(std::abs(row.values[e] - found.back()) < tolerance)) return false;
  }
  std::ranges::sort(found);
  return std::ranges::equal(found, nearest, [](double a, double b) { return a - b < tolerance; });
}

/// The most that this process has had resident.
double peak_megabytes() {
  constexpr std::string_view label = "VmHWM:";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(label)) return std::stod(line.substr(label.size())) * 1024 / 1e6;
  }
  throw std::runtime_error("/proc/self/status does not tell the peak memory");
}

/// 0 unless all of `text` is a number.
Index parse_count(std::string_view text) {
  Index count = 0;
  return std::from_chars(text.begin(), text.end(), count).ptr == text.end() ? count : 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const Index n = argc == 2 ? parse_count(argv[1]) : usual_points;
  if (argc > 2 || n <= neighbours) {
    std::cerr << "usage: nearest_neighbours [POINTS], with more than " << neighbours << " points\n";
    return 2;
  }
  const auto X = Matrix::randn(n, dimensions, 1);

  const auto start = std::chrono::steady_clock::now();
  const Sparse graph = neighbour_graph(X);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const double megabytes = peak_megabytes();
  fmt::print("{} points in {} dimensions: {} edges in {:.2f} s, with at most {:.0f} MB in use\n", n,
             dimensions, graph.nnz(), elapsed.count(), megabytes);

  const Index samples = std::min<Index>(n, 50);
  Index right = 0;
  for (Index sample = 0; sample < samples; ++sample)
    right += row_is_right(X, graph, sample * (n - 1) / (samples - 1)) ? 1 : 0;
  fmt::print("{} of {} sampled rows agree with brute force\n", right, samples);

  if (right < samples || graph.nnz() != n * neighbours)
    throw std::runtime_error("the graph is wrong");
  if (n == usual_points && megabytes >= most_megabytes)
    throw std::runtime_error(fmt::format("it should need less than {} MB", most_megabytes));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
