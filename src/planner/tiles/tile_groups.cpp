#include "planner/tiles/tile_groups.hpp"

#include <algorithm>
#include <map>

#include "ir/tile_kernel.hpp"

namespace dsl::detail {
namespace {

constexpr std::size_t most_drains_in_kernel = 10, most_nodes_of_row_values = 12;
/// A GPU keeps a product's sums in registers.
constexpr int most_products_on_gpu = 2;

/// A transposed product shares the kernel that goes along rows, if its columns fill vectors and
/// the sums of the parts stay small. Otherwise the transpose is computed, in a kernel of its own.
bool sums_down_columns(const Node& product, const Machine& machine) {
  constexpr double narrowest = 17, most_spare_bytes = 16 << 20;
  if (machine.gpu() || product.shape.cols.bound() < narrowest) return false;
  const auto parts = static_cast<double>(column_sum_parts(product.shape.batch.bound()));
  return (parts - 1) * element_bound(product.shape) * static_cast<double>(size_of(product.dtype)) <=
         most_spare_bytes;
}

bool share_work(const TileGroup& a, const TileGroup& b) {
  return a.mask == b.mask && std::ranges::any_of(a.recipe.inlined, [&](Oriented node) {
           return b.recipe.inlined.contains(node);
         });
}

class DrainGrouper {
 public:
  DrainGrouper(Graph& graph, std::span<const NodeId> outputs, const Streaming& streaming,
               const Machine& machine)
      : graph_(graph), nodes_(graph.reachable(outputs)), machine_(machine) {
    for (const NodeId id : nodes_) {
      if (const auto drain = drain_at(id, streaming)) alone_[id] = group_of(*drain, streaming);
    }
  }

  TileGroups run() {
    place_all();
    if (delay_lone_drains()) place_all();
    std::erase_if(groups_, [](const TileGroup& group) { return group.drains.empty(); });
    std::ranges::stable_sort(groups_, {}, &TileGroup::stage);
    return {std::move(groups_), std::move(ready_at_)};
  }

 private:
  std::optional<Drain> drain_at(NodeId id, const Streaming& streaming) const {
    using enum TileResult::Code;
    const Node& node = graph_[id];
    if (streaming.drained[id] != 0U) return {};
    if (node.reduces(Axis::row)) return Drain{id, row};
    if (node.op() == Op::sample) return Drain{id, sample};
    if (node.op() == Op::row_top) return Drain{id, top};
    if (node.op() != Op::product) return {};
    const bool by_columns =
        streaming.flipped[node.operands[0]] && sums_down_columns(node, machine_);
    return Drain{id, by_columns ? transposed_product : product};
  }

  TileGroup group_of(const Drain& drain, const Streaming& streaming) const {
    const Node &node = graph_[drain.id], &matrix = graph_.operand(node);
    TileGroup group{.mask = {{node.shape.batch, matrix.shape.rows, matrix.shape.cols},
                             node.sparse() ? node.pattern : matrix.pattern},
                    .drains = {drain},
                    .recipe = recipe_for(graph_, streaming.inlined, drain.matrix(graph_))};
    if (node.op() == Op::product) group.recipe.inputs.insert(node.operands[1]);
    if (drain.matrix(graph_).flipped) {
      std::swap(group.mask.shape.rows, group.mask.shape.cols);
      if (matrix.sparse()) group.mask.pattern = graph_.patterns.transpose(matrix.pattern);
    }
    return group;
  }

  void place_all() {
    groups_.clear();
    places_.clear();
    ready_at_.assign(graph_.size(), 0);
    for (const NodeId id : nodes_) {
      for (const NodeId operand : graph_[id].operands)
        ready_at_[id] = std::max(ready_at_[id], ready_at_[operand]);
      if (const auto own = alone_.find(id); own != alone_.end())
        ready_at_[id] = place(own->second, ready_at_[id]) + 1;
    }
  }

  /// Returns its stage. By `loads_all`, all that it reads is in memory.
  int place(TileGroup group, int loads_all) {
    loads_all = std::max(loads_all, group.stage);
    const std::set<std::size_t> feeders = join_reductions_in_row(group);
    if (group.stage < loads_all && try_merging(group, feeders)) return group.stage;
    group = alone_.at(group.drains.front().id);
    group.stage = loads_all;
    for (std::size_t index = 0; index < groups_.size(); ++index) {
      const TileGroup& other = groups_[index];
      if (other.stage == group.stage && share_work(group, other) && try_merging(group, {index}))
        return group.stage;
    }
    try_merging(group, {});
    return group.stage;
  }

  /// Moves the group to the first stage that it could have if it joined the kernels whose
  /// reductions it reads in the same row, and returns those.
  std::set<std::size_t> join_reductions_in_row(TileGroup& group) const {
    const auto wait_for = [&](int stage) { group.stage = std::max(group.stage, stage); };
    for (const NodeId id : group.recipe.inputs) wait_for(ready_at_[id]);
    std::set<std::size_t> feeders;
    std::set<Oriented> computed;
    std::vector pending(group.recipe.loaded.begin(), group.recipe.loaded.end());
    while (!pending.empty()) {
      const auto [id, flipped] = pending.back();
      pending.pop_back();
      const Node& node = graph_[id];
      const bool is_in_row =
          !flipped && ready_at_[id] > 0 && node.shape.cols == 1 && !node.scalar();
      if (node.op() == Op::transpose && !node.sparse()) {
        pending.push_back({node.operands[0], !flipped});
      } else if (is_in_row && node.reduces(Axis::row) && places_.contains(id) &&
                 alone_.at(id).mask == group.mask) {
        feeders.insert(places_.at(id));
        wait_for(ready_at_[id] - 1);
      } else if (is_in_row && (node.op() == Op::map || node.op() == Op::cast) &&
                 computed.size() < most_nodes_of_row_values) {
        if (!computed.insert({id}).second) continue;
        for (const NodeId operand : node.operands) pending.push_back({operand});
      } else {
        group.recipe.loaded.insert({id, flipped});
        wait_for(ready_at_[id]);
      }
    }
    std::erase_if(feeders, [&](std::size_t index) { return groups_[index].stage < group.stage; });
    return feeders;
  }

  /// Makes one kernel of the group and those others, unless that would be too large.
  bool try_merging(TileGroup group, const std::set<std::size_t>& others) {
    for (const std::size_t index : others) {
      const TileGroup& other = groups_[index];
      group.drains.insert(group.drains.end(), other.drains.begin(), other.drains.end());
      group.recipe.add(other.recipe);
    }
    const auto products = std::ranges::count(group.drains, TileResult::Code::product, &Drain::code);
    if (!others.empty() && (group.drains.size() > most_drains_in_kernel || !group.recipe.fits() ||
                            (machine_.gpu() && products > most_products_on_gpu)))
      return false;
    for (const std::size_t index : others) groups_[index] = {.stage = -1};
    std::ranges::sort(group.drains, {}, &Drain::id);
    for (const Drain& drain : group.drains) places_[drain.id] = groups_.size();
    groups_.push_back(std::move(group));
    return true;
  }

  /// A drain with a kernel to itself waits for a later one on the same matrix, if its readers can.
  bool delay_lone_drains() {
    std::vector<int> latest(graph_.size(), std::numeric_limits<int>::max());
    bool delays = false;
    for (auto id = nodes_.rbegin(); id != nodes_.rend(); ++id) {
      int deadline = latest[*id];
      if (places_.contains(*id)) {
        const TileGroup& own = groups_[places_.at(*id)];
        const auto later = std::ranges::find_if(groups_, [&](const TileGroup& other) {
          return own.drains.size() == 1 && other.stage > own.stage && other.stage <= deadline &&
                 share_work(own, other);
        });
        if (later != groups_.end()) alone_.at(*id).stage = later->stage, delays = true;
        deadline = own.stage - 1;
      }
      for (const NodeId operand : graph_[*id].operands)
        latest[operand] = std::min(latest[operand], deadline);
    }
    return delays;
  }

  Graph& graph_;
  std::vector<NodeId> nodes_;
  Machine machine_;
  std::map<NodeId, TileGroup>
      alone_;                      ///< each drain by itself, at the first stage that it may have
  std::vector<TileGroup> groups_;  ///< those that have been merged into others are empty
  std::map<NodeId, std::size_t> places_;
  std::vector<int> ready_at_;
};

}  // namespace

TileGroups group_drains(Graph& graph, std::span<const NodeId> outputs, const Streaming& streaming,
                        const Machine& machine) {
  return DrainGrouper(graph, outputs, streaming, machine).run();
}

}  // namespace dsl::detail
