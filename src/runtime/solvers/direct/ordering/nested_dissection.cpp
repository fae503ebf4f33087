#include "runtime/solvers/direct/ordering/nested_dissection.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "runtime/solvers/direct/ordering/minimum_degree.hpp"
#include "runtime/solvers/direct/ordering/separator.hpp"
#include "support/parallel.hpp"

namespace dsl::detail::direct {
namespace {

struct Subdomain {
  WeightedGraph graph;
  Nodes names;           ///< of its nodes, in the whole graph
  Node first_place = 0;  ///< of its share of the order
};

/// Gives the separator the last places, and returns the two sides.
std::array<Subdomain, 2> split_subdomain(const Subdomain& whole, const Bisection& cut,
                                         Nodes& order) {
  std::array<Subdomain, 2> sides;
  const WeightedGraph& graph = whole.graph;
  Nodes place(graph.size());
  std::array<Node, 3> sizes = {};
  std::array<Index, 3> edges = {};
  for (Node node = 0; node < graph.size(); ++node) {
    place[node] = sizes[cut.side_of[node]]++;
    edges[cut.side_of[node]] += std::ssize(graph.of(node));
  }
  for (const int side : {0, 1}) {
    sides[side].first_place = whole.first_place + side * sizes[0];
    sides[side].names.resize(sizes[side]);
    sides[side].graph.weights.resize(sizes[side]);
    sides[side].graph.offsets.resize(sizes[side] + 1);
    sides[side].graph.neighbours.resize(edges[side]);
  }
  for (Node node = 0; node < graph.size(); ++node) {
    const Node at = place[node];
    if (cut.side_of[node] == Bisection::separator) {
      order[whole.first_place + sizes[0] + sizes[1] + at] = whole.names[node];
      continue;
    }
    Subdomain& side = sides[cut.side_of[node]];
    side.names[at] = whole.names[node];
    side.graph.weights[at] = graph.weights[node];
    Index edge = side.graph.offsets[at];
    for (const Node other : graph.of(node)) {
      if (cut.side_of[other] != Bisection::separator) side.graph.neighbours[edge++] = place[other];
    }
    side.graph.offsets[at + 1] = edge;
  }
  for (Subdomain& side : sides) side.graph.neighbours.resize(side.graph.offsets.back());
  return sides;
}

/// Returns the sides that are still to be ordered, which are empty if it was ordered whole.
std::array<Subdomain, 2> dissect(const Subdomain& subdomain, Nodes& order) {
  constexpr Node small_enough = 100;
  const Node size = subdomain.graph.size();
  if (size > small_enough) {
    // The first few separators decide most of the work.
    const Bisection cut = bisect(subdomain.graph, size > std::ssize(order) / 12);
    if (cut.weights[Bisection::separator] < 2 * std::min(cut.weights[0], cut.weights[1]))
      return split_subdomain(subdomain, cut, order);
  }
  Node place = subdomain.first_place;
  for (const Node node : minimum_degree_order(subdomain.graph))
    order[place++] = subdomain.names[node];
  return {};
}

Nodes dissect_in_rounds(WeightedGraph graph) {
  Nodes order(graph.size());
  std::vector<Subdomain> waiting(1);
  waiting[0].names.resize(graph.size());
  std::iota(waiting[0].names.begin(), waiting[0].names.end(), 0);
  waiting[0].graph = std::move(graph);
  while (!waiting.empty()) {
    std::vector<Subdomain> next(2 * waiting.size());
    parallel_for_workers(std::ssize(waiting), num_threads(), Dealing::uneven,
                         [&](int /*worker*/, Index at, Index last) {
                           for (; at < last; ++at) {
                             std::ranges::move(dissect(std::exchange(waiting[at], {}), order),
                                               next.begin() + 2 * at);
                           }
                         });
    std::erase_if(next, [](const Subdomain& side) { return side.names.empty(); });
    waiting = std::move(next);
  }
  return order;
}

}  // namespace

Nodes nested_dissection_order(const Adjacency& graph) {
  const Grouping twins = group_twins(graph);
  WeightedGraph whole{graph, Nodes(graph.size(), 1), {}};
  if (twins.groups == graph.size()) return dissect_in_rounds(std::move(whole));

  whole = contracted(whole, twins);
  Nodes next_place = whole.weights, order(graph.size());
  Node place = 0;
  for (const Node group : dissect_in_rounds(std::move(whole)))
    place += std::exchange(next_place[group], place);
  for (Node node = 0; node < graph.size(); ++node) order[next_place[twins.group_of[node]]++] = node;
  return order;
}

}  // namespace dsl::detail::direct
