// An Eigen program in which one fused expression takes the place of a loop. The matrices stay
// Eigen's, and nothing is converted.
#include <fmt/core.h>

#include <Eigen/SparseCore>
#include <cmath>
#include <dsl/eigen.hpp>
#include <exception>
#include <iostream>

#include "graphs.hpp"

namespace {

using Graph = Eigen::Map<const Eigen::SparseMatrix<float, Eigen::RowMajor>>;
using Features = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Each node takes a mean of its neighbours, which favours those that are like itself.
Features attend_with_a_loop(const Graph& graph, const Features& x) {
  Features y = Features::Zero(x.rows(), x.cols());
  for (Eigen::Index i = 0; i < graph.rows(); ++i) {
    float total = 0;
    for (Graph::InnerIterator edge(graph, i); edge; ++edge) {
      const float weight = std::exp(x.row(i).dot(x.row(edge.col())) / 4);
      y.row(i) += weight * x.row(edge.col());
      total += weight;
    }
    if (total > 0) y.row(i) /= total;
  }
  return y;
}

/// The same as one kernel, on all cores, which writes straight into Eigen's matrix.
Features attend_fused(const Graph& graph, const Features& x) {
  Features y(x.rows(), x.cols());
  const auto X = dsl::view(x);
  dsl::view(y).copy_from(softmax((X * X.t() / 4).mask(dsl::view(graph))) * X);
  return y;
}

}  // namespace

int main() try {
  const graphs::Csr<float> csr = graphs::rmat<float>(11);
  const Graph graph(csr.n, csr.n, std::ssize(csr.cols), csr.offsets.data(), csr.cols.data(),
                    csr.values.data());
  const Features x = Features::Random(csr.n, 16);

  const float difference = (attend_fused(graph, x) - attend_with_a_loop(graph, x)).norm();
  fmt::print("{} nodes, {} edges; the results differ by {:.1e}\n", graph.rows(), graph.nonZeros(),
             difference);
  return difference < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
