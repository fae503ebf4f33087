#include "runtime/solvers/direct/ordering/separator.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

namespace dsl::detail::direct {
namespace {

using SideWeights = std::array<Index, 3>;

double cost_of_sides(const SideWeights& weights) {
  const auto [one, other, between] = weights;
  if (one == 0 || other == 0) return std::numeric_limits<double>::infinity();
  return static_cast<double>(between) * static_cast<double>(one + other) /
         static_cast<double>(one * other);
}

Index total_weight(const WeightedGraph& graph) {
  return std::accumulate(graph.weights.begin(), graph.weights.end(), Index{0});
}

/// A breadth-first search. At any moment its queue separates what it has left from what it has not
/// reached, and this keeps the best such cut.
struct BreadthFirstCut {
  BreadthFirstCut(const WeightedGraph& graph, Node start) : order(graph.size() + 1) {
    const Index total = total_weight(graph);
    std::vector<std::uint8_t> is_reached(graph.size());
    SideWeights now = {0, total, 0};
    double least = std::numeric_limits<double>::infinity();
    Node end = 0;
    const auto reach = [&](Node node) {
      const int is_new = 1 - std::exchange(is_reached[node], 1);
      order[end] = node;
      end += is_new;
      now[1] -= Index{is_new} * graph.weights[node];
    };
    reach(start);
    for (Node at = 0, unreached = 0; at < graph.size(); ++at) {
      if (at == end) {  // another component
        while (is_reached[unreached] != 0) ++unreached;
        reach(unreached);
      }
      for (const Node other : graph.of(order[at])) reach(other);
      now[0] += graph.weights[order[at]];
      now[2] = total - now[0] - now[1];
      if (4 * std::min(now[0], now[1]) < std::max(now[0], now[1])) continue;
      if (const double cost = cost_of_sides(now); cost < least)
        least = cost, left = at + 1, reached = end;
    }
    order.pop_back();
  }

  Bisection bisection(const WeightedGraph& graph) const {
    Bisection cut{std::vector<std::uint8_t>(graph.size())};
    for (Node at = 0; at < graph.size(); ++at) {
      const std::uint8_t side = at < left ? 0 : at < reached ? Bisection::separator : 1;
      cut.side_of[order[at]] = side;
      cut.weights[side] += graph.weights[order[at]];
    }
    return cut;
  }

  Nodes order;
  Node left = 0, reached = 0;
};

/// Fiduccia and Mattheyses's refinement, for nodes. A node that leaves the separator for one side
/// pulls in its neighbours on the other. Each pass feeds one side, and keeps its best state.
class SeparatorRefiner {
 public:
  SeparatorRefiner(const WeightedGraph& graph, Bisection& cut)
      : graph_(graph), cut_(cut), gains_(graph.size()) {
    for (Node node = 0; node < graph.size(); ++node) {
      if (cut.side_of[node] == Bisection::separator) members_.push_back(node);
    }
  }

  void refine() {
    constexpr int most_passes = 12;
    const int first = cut_.weights[0] < cut_.weights[1] ? 0 : 1;
    for (int pass = 0, in_vain = 0; pass < most_passes && in_vain < 2; ++pass)
      in_vain = feed(static_cast<std::uint8_t>((first + pass) % 2)) ? 0 : in_vain + 1;
  }

 private:
  struct Change {
    Node node;
    std::uint8_t from;
  };
  /// The gain, and then how late it was offered, so that a pass keeps pushing at one place.
  using Offer = std::pair<std::int64_t, Node>;

  bool feed(std::uint8_t side) {
    const auto other = static_cast<std::uint8_t>(1 - side);
    const Index patience = std::min<Index>(std::ssize(members_) / 2 + 8, 300);
    offers_.clear();
    changes_.clear();
    clock_ = 0;
    for (const Node node : members_) enter(node, other);
    double least = cut_.cost();
    std::size_t kept = 0;
    for (Index since_best = 0; !offers_.empty() && since_best < patience;) {
      std::ranges::pop_heap(offers_);
      const Node node = offers_.back().second;
      offers_.pop_back();
      // Gains only rise, so a node's latest offer comes out first.
      if (cut_.side_of[node] != Bisection::separator) continue;
      if (cut_.weights[side] > 3 * cut_.weights[other]) break;
      move(node, side);
      for (const Node pulled : graph_.of(node)) {
        if (cut_.side_of[pulled] == other) pull(pulled, other);
      }
      ++since_best;
      if (const double cost = cut_.cost(); cost < least)
        least = cost, kept = changes_.size(), since_best = 0;
    }
    for (; changes_.size() > kept; changes_.pop_back())
      place(changes_.back().node, changes_.back().from);
    for (const Change& change : changes_) {
      if (change.from == other) members_.push_back(change.node);
    }
    std::erase_if(members_, [&](Node node) { return cut_.side_of[node] != Bisection::separator; });
    return kept > 0;
  }

  void enter(Node node, std::uint8_t other) {
    Node gain = graph_.weights[node];
    for (const Node neighbour : graph_.of(node))
      gain -= cut_.side_of[neighbour] == other ? graph_.weights[neighbour] : 0;
    offer(node, gain);
  }

  void pull(Node node, std::uint8_t other) {
    for (const Node neighbour : graph_.of(node)) {
      if (cut_.side_of[neighbour] == Bisection::separator)
        offer(neighbour, gains_[neighbour] + graph_.weights[node]);
    }
    move(node, Bisection::separator);
    enter(node, other);
  }

  void offer(Node node, Node gain) {
    gains_[node] = gain;
    offers_.emplace_back(gain * (std::int64_t{1} << 32) + clock_++, node);
    std::ranges::push_heap(offers_);
  }

  void move(Node node, std::uint8_t side) {
    changes_.push_back({node, cut_.side_of[node]});
    place(node, side);
  }

  void place(Node node, std::uint8_t side) {
    cut_.weights[std::exchange(cut_.side_of[node], side)] -= graph_.weights[node];
    cut_.weights[side] += graph_.weights[node];
  }

  const WeightedGraph& graph_;
  Bisection& cut_;
  Nodes gains_, members_;
  std::vector<Offer> offers_;
  std::vector<Change> changes_;
  std::uint32_t clock_ = 0;
};

Bisection refined(const WeightedGraph& graph, Bisection cut) {
  SeparatorRefiner(graph, cut).refine();
  return cut;
}

Bisection cheaper_of(Bisection one, Bisection other) {
  return other.cost() < one.cost() ? std::move(other) : std::move(one);
}

/// It searches from a node that is far from `start`. On a grid that finds the diagonal planes,
/// which are the smallest separators.
Bisection bisect_by_search(const WeightedGraph& graph, Node start) {
  const Node far = BreadthFirstCut(graph, start).order.back();
  return refined(graph, BreadthFirstCut(graph, far).bisection(graph));
}

/// It cuts a much coarser graph, and refines that cut on each finer one.
Bisection bisect_by_levels(const WeightedGraph& graph) {
  constexpr Node coarse_enough = 120, tries = 5;
  const Index most_weight = 3 * total_weight(graph) / coarse_enough;
  std::vector<std::pair<Nodes, WeightedGraph>> levels;
  const auto coarsest = [&]() -> const WeightedGraph& {
    return levels.empty() ? graph : levels.back().second;
  };
  while (coarsest().size() > coarse_enough) {
    Grouping pairs = group_pairs(coarsest(), most_weight);
    if (pairs.groups > coarsest().size() / 8 * 7) break;
    WeightedGraph coarser = contracted(coarsest(), pairs);
    levels.emplace_back(std::move(pairs.group_of), std::move(coarser));
  }

  Bisection cut = bisect_by_search(coarsest(), 0);
  for (Node turn = 1; turn < tries; ++turn) {
    const BreadthFirstCut search(coarsest(), coarsest().size() / tries * turn);
    cut = cheaper_of(std::move(cut), refined(coarsest(), search.bisection(coarsest())));
  }
  while (!levels.empty()) {
    Bisection finer{{}, cut.weights};
    finer.side_of.reserve(levels.back().first.size());
    for (const Node group : levels.back().first) finer.side_of.push_back(cut.side_of[group]);
    levels.pop_back();
    cut = refined(coarsest(), std::move(finer));
  }
  return cut;
}

}  // namespace

double Bisection::cost() const { return cost_of_sides(weights); }

Bisection bisect(const WeightedGraph& graph, bool thorough) {
  Bisection cut = bisect_by_search(graph, 0);
  if (!thorough || cut.cost() == 0) return cut;
  return cheaper_of(std::move(cut), bisect_by_levels(graph));
}

}  // namespace dsl::detail::direct
