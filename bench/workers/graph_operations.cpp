#include "graph_operations.hpp"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gatv2.hpp"
#include "plan_forms.hpp"
#include "searches.hpp"
#include "workloads/operands.hpp"

namespace bench {
namespace {

using dsl::Index;
using Matrix = dsl::Matrix<float>;

/// A graph's entries as edges, from the column to the row.
struct EdgeList {
  explicit EdgeList(const Parameters& parameters)
      : EdgeList(graphs::to<dsl::Sparse>(graph(parameters))) {}
  explicit EdgeList(const dsl::Sparse<float>& S)
      : n(S.rows()), source(S.col_indices()), target(S.row_indices()) {}

  Index n;
  dsl::Indices source, target;
};

/// Multiples of 1/256 in [-1, 1]. Their products are exact, so all libraries take the same side of
/// a kink.
Matrix coarse_matrix(Index rows, Index cols, std::uint64_t seed) {
  const Matrix matrix = random_matrix(rows, cols, seed);
  for (float& x : std::span(matrix.data(), rows * cols)) x = std::floor(256 * x) / 256;
  return matrix;
}

/// The output of a layer, and its gradients for the input and all weights.
Forms gatv2_layer(const Parameters& parameters) {
  const EdgeList edges(parameters);
  const Index k = parameters.number("k"), heads = parameters.number("heads");
  const Matrix X = coarse_matrix(edges.n, k, 1), G = random_matrix(edges.n, k, 5);
  const Matrix of_targets = coarse_matrix(k, k, 2) / 4, of_sources = coarse_matrix(k, k, 3) / 4;
  const gatv2::Batch a = reshape(random_matrix(1, k, 4), heads, k / heads, 1);

  const auto projected = [&](const Matrix& W) { return split_heads(X * W, 1, heads); };
  const dsl::Lazy Y = merge_heads(gatv2::attend({edges.source, edges.target}, projected(of_targets),
                                                projected(of_sources), a, std::identity()),
                                  heads);
  const auto [dX, d_targets, d_sources, da] = grad(dot(Y, G), X, of_targets, of_sources, a);
  // A weight's gradient sums over the nodes. Unscaled, it would widen the others' tolerance.
  const double scale = 1 / std::sqrt(edges.n);
  return {computing_all<Matrix>(
      "edges", {Y, dX, scale * d_targets, scale * d_sources, scale * reshape(da, 1, k)})};
}

Forms max_aggregation(const Parameters& parameters) {
  const auto S = graphs::to<dsl::Sparse>(graph(parameters));
  const EdgeList edges(S);
  const Index k = parameters.number("k");
  // No two rows tie, since libraries differ in who gets the gradient then.
  const Matrix H = coarse_matrix(edges.n, k, 1), G = random_matrix(edges.n, k, 2);
  for (Index i = 0; i < edges.n; ++i) {
    for (Index j = 0; j < k; ++j) H(i, j) += static_cast<float>(i) * 0x1p-23F;
  }
  const auto with_gradient = [&](const std::string& name, const dsl::Lazy<Matrix>& Y) {
    return computing_all<Matrix>(name, {Y, grad(dot(Y, G), H)});
  };
  return {with_gradient("edges", scatter_rows(take_rows(H, edges.source), edges.target, edges.n,
                                              dsl::Reduce::max)),
          with_gradient("semiring", product(S, H, {dsl::Reduce::max, dsl::Combine::second}))};
}

Forms edge_features(const Parameters& parameters) {
  const EdgeList edges(parameters);
  const Index k = parameters.number("k");
  const Matrix H = random_matrix(edges.n, k, 1), E = random_matrix(edges.source.size(), k, 2);
  return computing(scatter_rows(relu(take_rows(H, edges.source) + E), edges.target, edges.n));
}

/// Each run takes the next steps of a long cycle, so the rows that it needs are in no cache.
Forms embedding_steps(const Parameters& parameters) {
  const Index rows = parameters.number("rows"), pairs = parameters.number("pairs");
  const Index steps = parameters.number("steps"), cycle = parameters.number("cycle");
  const Matrix E = random_matrix(rows, parameters.number("k"), 1);
  std::vector<Index> ids;
  for (const double draw : elements_of(random_matrix(2 * cycle, pairs, 2)))
    ids.push_back(static_cast<Index>((draw + 1) / 2 * static_cast<double>(rows)));
  const auto list = [ids, pairs](Index which) {
    return dsl::Indices(std::span(ids).subspan(which * pairs, pairs));
  };
  const auto run = [=, step = Index{0}]() mutable {
    for (const Index end = step + steps; step < end; ++step) {
      const auto u = take_rows(E, list(step % cycle * 2)),
                 v = take_rows(E, list(step % cycle * 2 + 1));
      const auto loss = -sum(log_sigmoid(row_sum(hadamard(u, v))));
      dsl::run(assign(E, E - 0.125 * grad(loss, E)));
    }
  };
  return {{"run, with new lists", run, [=] { return elements_of(Matrix(take_rows(E, list(0)))); }}};
}

/// The result has -1 for a node that is not reached.
Forms levels(const Parameters& parameters) {
  const auto A = graphs::to<dsl::Sparse>(search_graph<double>(parameters));
  const auto found = std::make_shared<searches::Sparse>();
  return {{"searches.hpp", [=] { *found = searches::levels(A, 0); },
           [=] { return elements_of(eval(found->with_values(found->values() + 1).dense() - 1)); }}};
}

Forms shortest_paths(const Parameters& parameters) {
  const auto A = graphs::to<dsl::Sparse>(search_graph<double>(parameters));
  const auto found = std::make_shared<searches::Vector>();
  return {{"searches.hpp", [=] { *found = searches::distances(A, 0); },
           [=] { return with_unreached_marked(elements_of(*found)); }}};
}

}  // namespace

Operations graph_operations() {
  return {{"gatv2", gatv2_layer},
          {"max_aggregation", max_aggregation},
          {"edge_features", edge_features},
          {"embedding_steps", embedding_steps},
          {"levels", levels},
          {"shortest_paths", shortest_paths}};
}

}  // namespace bench
