#include "runtime/solvers/direct/front_schedule.hpp"

#include <utility>

namespace dsl::detail::direct {
namespace {

/// In simple operations: assembly, and then elimination.
std::vector<double> work_of_fronts(const FrontTree& tree) {
  std::vector<double> work(tree.fronts());
  for (Node front = 0; front < tree.fronts(); ++front) {
    const double pivots = tree.structure.pivots(front), border = tree.structure.border(front);
    const double terms = pivots * (pivots * pivots / 3 + border * (pivots + border)) / 2;
    work[front] = 200 + (pivots + border) * (pivots + border + 20) + terms / 6;
  }
  return work;
}

}  // namespace

FrontSchedule::FrontSchedule(const FrontTree& tree, FactorKind kind, int threads)
    : lane_of(tree.fronts()) {
  constexpr double top_weight = 0.7;
  TreeParts parts = cut_tree(tree.parent, work_of_fronts(tree), threads, top_weight);
  for (NodeRanges& part : parts.below) lanes.push_back({std::move(part)});
  lanes.push_back({std::move(parts.top)});

  const bool is_lu = kind == FactorKind::lu;
  const auto update_numbers = [&](Node front) {
    const Index border = tree.structure.border(front);
    return is_lu ? border * border : border * (border + 1) / 2;
  };
  for (std::size_t at = 0; at < lanes.size(); ++at) {
    Lane& lane = lanes[at];
    Index used = 0;
    for (const auto [first, last] : lane.fronts) {
      for (Node front = first; front < last; ++front) {
        lane_of[front] = static_cast<std::uint16_t>(at);
        for (Node child = tree.first_child[front]; child != no_node;
             child = tree.next_sibling[child])
          used -= lane_of[child] == at ? update_numbers(child) : 0;
        used += update_numbers(front);
        const Index pivots = tree.structure.pivots(front);
        const Index order = pivots + tree.structure.border(front);
        lane.largest_order = std::max(lane.largest_order, order);
        lane.stack = std::max(lane.stack, used);
        lane.panels += (is_lu ? 2 : 1) * panel_numbers(order, pivots);
      }
    }
  }
}

}  // namespace dsl::detail::direct
