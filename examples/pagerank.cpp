// PageRank by power iteration. An entry at (i, j) is a link from page i to page j.
//
//   pagerank [graph.mtx]
#include <fmt/core.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>

#include "graphs.hpp"

namespace {

using Sparse = dsl::Sparse<double>;
using Vector = dsl::Vector<double>;

/// Runs on a GPU if there is one, and returns the ranks on the CPU.
Vector pagerank(const Sparse& graph, double damping = 0.85) {
  constexpr double tolerance = 1e-10;
  constexpr int most_steps = 500;

  const dsl::Device device = dsl::default_device();
  const auto n = static_cast<double>(graph.rows());
  const auto links = ones_like(graph.to(device));
  const Vector degree = row_sum(links);
  const auto rank = Vector::full(graph.rows(), 1 / n, device);
  const dsl::Scalar<double> change(1, device);

  // A page shares its rank among its links. One with no links shares it among all pages.
  const auto followed = links.t() * (rank / maximum(degree, 1));
  const auto stranded = dot(rank, equal(degree, 0));
  const auto next = damping * (followed + stranded / n) + (1 - damping) / n;
  const dsl::Plan step = dsl::compile(assign(rank, next), assign(change, sum(abs(next - rank))));

  for (int i = 0; i < most_steps && change.value() > tolerance; ++i) step.run();
  return rank.to(dsl::cpu());
}

/// Two pages link to a third, which links nowhere. On paper, the ranks are 10 : 10 : 27.
bool ranks_a_known_graph() {
  const Vector rank = pagerank(Sparse::from_coo(3, 3, {0, 1}, {2, 2}, {1.0, 1.0}));
  return norm(rank - Vector{10, 10, 27} / 47).value() < 1e-8;
}

}  // namespace

int main(int argc, char** argv) try {
  const Sparse graph = argc > 1 ? dsl::read_sparse<double>(argv[1])
                                : graphs::to<dsl::Sparse>(graphs::rmat<double>(14));
  if (argc > 2 || graph.rows() != graph.cols() || graph.rows() == 0) {
    std::cerr << "usage: pagerank [graph.mtx], for a square matrix with at least one row\n";
    return 2;
  }
  const Vector rank = pagerank(graph);

  const dsl::Index best = row_argmax(rank.t()).front();
  const double total = sum(rank).value();
  fmt::print("{} pages, {} links\n", graph.rows(), graph.nnz());
  fmt::print("page {} (from 0) ranks highest, with {:.5f} of {:.5f}\n", best, rank(best), total);

  if (std::fabs(total - 1) < 1e-8 && ranks_a_known_graph()) return 0;
  std::cerr << "error: the ranks are wrong\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
