// A layer of GATv2 (Brody et al., ICLR 2022) on a list of edges. Unlike GAT's, its score is no sum
// of two nodes' own scores, so each edge has features of its own. None of them is ever stored.
#pragma once

#include <dsl/dsl.hpp>

namespace gatv2 {

using Batch = dsl::Batch<float>;

/// In any order, with repeats. Messages go from each source to its target.
struct Edges {
  dsl::Indices source, target;
};

/// The heads are a batch. `L` and `R` have a row for each node, as a target and as a source, and
/// `a` a column for each head. `drop` is applied to the attention weights.
template <class Drop>
dsl::Lazy<Batch> attend(const Edges& edges, const dsl::Lazy<Batch>& L, const dsl::Lazy<Batch>& R,
                        const Batch& a, const Drop& drop) {
  const auto& [source, target] = edges;
  const auto score = leaky_relu(take_rows(L, target) + take_rows(R, source), 0.2) * a;
  const auto weight = drop(segment_softmax(score, target));
  return scatter_rows(hadamard(weight, take_rows(R, source)), target, L.rows());
}

}  // namespace gatv2
