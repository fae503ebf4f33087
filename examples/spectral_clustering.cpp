// Tells apart the three arms of a noisy spiral, which no straight cuts could do. The smallest
// eigenvectors of the neighbour graph's Laplacian are nearly constant on each arm, so in their
// coordinates the arms are three tight bundles at right angles (Ng, Jordan and Weiss, 2001).
//
//   spectral_clustering [PICTURE.ppm]
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <numbers>
#include <numeric>
#include <vector>

#include "picture.hpp"

namespace {

using dsl::Index;
using Matrix = dsl::Matrix<double>;
using Sparse = dsl::Sparse<double>;

constexpr Index points = 1500, arms = 3, neighbours = 10;

/// Point i is on arm i % 3.
Matrix spiral() {
  const Matrix X = 0.045 * Matrix::randn(points, 2, 1);
  for (Index i = 0; i < points; ++i) {
    const double radius = 0.15 + 0.75 * static_cast<double>(i) / points;
    const double angle = 2 * std::numbers::pi * static_cast<double>(i % arms) / arms + 5 * radius;
    X(i, 0) += radius * std::cos(angle);
    X(i, 1) += radius * std::sin(angle);
  }
  return X;
}

/// Joins two points if each is among the other's nearest, and less firmly if only one is.
Sparse neighbour_graph(const Matrix& X) {
  const auto squares = row_sum(square(X));
  const Sparse nearest = row_topk(2 * X * X.t() - squares - squares.t(), neighbours + 1);
  return ones_like(nearest) + ones_like(nearest).t();
}

std::vector<Index> clusters(const Sparse& W) {
  const auto scale = diag(rsqrt(row_sum(W)));
  const Sparse laplacian = Sparse::identity(points, W.device()) - scale * W * scale;
  const auto [values, V] = dsl::eigsh(laplacian, arms, dsl::smallest);
  fmt::print("the {} smallest eigenvalues are at most {:.1e}\n", arms, max(values).value());

  // Each new leader is the point least like those before it, and every point joins its nearest.
  const Matrix directions = V / row_norm(V);
  std::vector<Index> leaders{0};
  const auto likeness = [&] {
    return directions * take_rows(directions, dsl::Indices(leaders)).t();
  };
  while (std::ssize(leaders) < arms) leaders.push_back(row_argmax(-row_max(likeness()).t())[0]);
  return row_argmax(likeness());
}

/// Under the best match of clusters to arms.
double share_on_own_arm(const std::vector<Index>& cluster_of) {
  std::array<Index, arms> arm_of{};
  std::iota(arm_of.begin(), arm_of.end(), 0);
  Index most = 0;
  do {
    Index right = 0;
    for (Index i = 0; i < points; ++i) right += arm_of[cluster_of[i]] == i % arms ? 1 : 0;
    most = std::max(most, right);
  } while (std::next_permutation(arm_of.begin(), arm_of.end()));
  return static_cast<double>(most) / points;
}

Matrix scatter_plot(const Matrix& X, const std::vector<Index>& cluster_of) {
  const auto pixel = [](double at) {
    return std::clamp<Index>(std::lround(128 + 120 * at), 0, 255);
  };
  const auto plot = Matrix::zeros(256, 256);
  for (Index i = 0; i < points; ++i)
    plot(pixel(X(i, 1)), pixel(X(i, 0))) = static_cast<double>(1 + cluster_of[i]);
  return plot;
}

}  // namespace

int main(int argc, char** argv) try {
  const Matrix X = spiral();
  const std::vector<Index> cluster_of = clusters(neighbour_graph(X.to(dsl::default_device())));

  const double share = share_on_own_arm(cluster_of);
  fmt::print("{:.1f}% of {} points are clustered with their own arm\n", 100 * share, points);
  write_picture(argc > 1 ? argv[1] : "spectral_clustering.ppm", scatter_plot(X, cluster_of), 0,
                arms);
  if (share > 0.98) return 0;
  std::cerr << "error: the clusters are not the arms\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
