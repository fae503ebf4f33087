#include "runtime/solvers/direct/tree_parts.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "support/parallel.hpp"

namespace dsl::detail::direct {
namespace {

struct TreeCut {
  TreeParts parts;
  double top_work = 0, longest_part = 0;
};

/// The top has the nodes whose subtrees hold more than `most` work. The other subtrees are joined
/// into runs of up to that much, which are dealt out, longest first.
TreeCut cut_tree_at(const Nodes& parent, const std::vector<double>& work,
                    const std::vector<double>& subtree_work, int parts, double most) {
  struct Run {
    NodeRange nodes;
    double work;
  };
  TreeCut cut;
  NodeRanges& top = cut.parts.top;
  std::vector<Run> runs;
  Node first = 0;
  for (Node node = 0; node < std::ssize(parent); ++node) {
    if (subtree_work[node] > most) {
      if (top.empty() || top.back().last != node) top.push_back({node, node});
      first = ++top.back().last;
      cut.top_work += work[node];
    } else if (parent[node] == no_node || subtree_work[parent[node]] > most) {
      if (runs.empty() || runs.back().nodes.last != first ||
          runs.back().work + subtree_work[node] > most / 4)
        runs.push_back({{first, first}, 0});
      first = runs.back().nodes.last = node + 1;
      runs.back().work += subtree_work[node];
    }
  }

  std::ranges::stable_sort(runs, std::greater(), &Run::work);
  std::vector<double> loads(std::min<Index>(parts, std::ssize(runs)));
  cut.parts.below.resize(loads.size());
  for (const Run& run : runs) {
    const auto lightest = std::ranges::min_element(loads);
    cut.parts.below[lightest - loads.begin()].push_back(run.nodes);
    cut.longest_part = std::max(cut.longest_part, *lightest += run.work);
  }
  for (NodeRanges& part : cut.parts.below) std::ranges::sort(part, {}, &NodeRange::first);
  return cut;
}

}  // namespace

TreeParts cut_tree(const Nodes& parent, const std::vector<double>& work, int parts,
                   double top_weight) {
  TreeParts best{{}, {{0, static_cast<Node>(parent.size())}}};
  const double total = std::accumulate(work.begin(), work.end(), 0.0);
  if (parts == 1 || total < 4 * threads_pay_from_work) return best;

  std::vector<double> subtree_work = work;
  for (Node node = 0; node < std::ssize(parent); ++node) {
    if (parent[node] != no_node) subtree_work[parent[node]] += subtree_work[node];
  }
  double least_time = 0.95 * total;
  for (const double share : {1.1, 0.7, 0.4, 0.2, 0.1, 0.05}) {
    TreeCut cut = cut_tree_at(parent, work, subtree_work, parts, share * total / parts);
    if (top_weight * cut.top_work >= least_time) break;
    const double time = top_weight * cut.top_work + cut.longest_part;
    if (time >= least_time || cut.parts.below.size() < 2) continue;
    least_time = time;
    best = std::move(cut.parts);
  }
  return best;
}

}  // namespace dsl::detail::direct
