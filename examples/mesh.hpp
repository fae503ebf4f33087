// Linear finite elements on the unit square, for fields that are 0 on its boundary.
#pragma once

#include <array>
#include <dsl/dsl.hpp>
#include <vector>

/// A grid of squares, each cut into two triangles. Nodes are numbered row by row.
class Mesh {
 public:
  using Index = dsl::Index;

  Mesh(Index cells, dsl::Device device) : side_(cells + 1), device_(device) {
    std::vector<Index> corners, interior;
    for (Index row = 0; row < cells; ++row) {
      for (Index col = 0; col < cells; ++col) {
        const Index node = row * side_ + col, above = node + side_;
        corners.insert(corners.end(), {node, node + 1, above, above + 1, above, node + 1});
        if (row > 0 && col > 0) interior.push_back(node);
      }
    }
    corners_ = dsl::Indices(corners);
    interior_ = dsl::Indices(interior);
  }

  Index nodes() const { return side_ * side_; }
  Index triangles() const { return corners_.size() / 3; }

  /// `field(x, y)` at every node.
  template <class Field>
  dsl::Vector<double> sample(const Field& field) const {
    const auto values = dsl::Vector<double>::zeros(nodes());
    for (Index node = 0; node < nodes(); ++node) {
      const auto [x, y] = position(node);
      values(node) = field(x, y);
    }
    return values.to(device_);
  }

  /// Fixing the boundary at 0 leaves only these rows as unknowns.
  auto inside(const dsl::AnyExpression auto& at_nodes) const {
    return take_rows(at_nodes, interior_);
  }
  /// The other way.
  auto with_boundary(const dsl::Vector<double>& u) const {
    return scatter_rows(u, interior_, nodes());
  }
  dsl::Matrix<double> as_grid(const dsl::AnyExpression auto& at_nodes) const {
    return reshape(at_nodes, side_, side_);
  }

  /// The matrix of -div(k grad u), for the conductivity k at each node.
  auto stiffness(const dsl::AnyExpression auto& conductivity) const {
    const auto mean_of_corners =
        col_mean(reshape(take_rows(conductivity, corners_), triangles(), 3, 1));
    return assembled(hadamard(mean_of_corners, right_triangle_stiffness()));
  }

  /// The integrals of products of basis functions.
  auto mass() const {
    const auto areas =
        dsl::Batch<double>::full(triangles(), 1, 1, 1 / static_cast<double>(triangles()), device_);
    return assembled(
        hadamard(areas, dsl::Matrix<double>{{2, 1, 1}, {1, 2, 1}, {1, 1, 2}}.to(device_) / 12));
  }

 private:
  std::array<double, 2> position(Index node) const {
    const Index row = node / side_, col = node % side_;
    const auto cells = static_cast<double>(side_ - 1);
    return {static_cast<double>(col) / cells, static_cast<double>(row) / cells};
  }

  /// Of any size, with the right angle at its first corner.
  dsl::Matrix<double> right_triangle_stiffness() const {
    return dsl::Matrix<double>{{1, -0.5, -0.5}, {-0.5, 0.5, 0}, {-0.5, 0, 0.5}}.to(device_);
  }

  dsl::Lazy<dsl::Sparse<double>> assembled(const dsl::Lazy<dsl::Batch<double>>& elements) const {
    return take_cols(take_rows(assemble(elements, corners_, nodes()), interior_), interior_);
  }

  Index side_;
  dsl::Device device_;
  dsl::Indices corners_;  ///< three for each triangle
  dsl::Indices interior_;
};
