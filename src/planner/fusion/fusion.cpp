// Nodes are placed from the outputs back, each as late as its readers allow. A group's depth is
// its distance from the end of the plan. Values cross only from deeper groups to shallower ones,
// so groups of one depth are independent and any of them may merge.
#include "planner/fusion/fusion.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <set>

#include "graph/function_table.hpp"
#include "ir/batch_kernel.hpp"
#include "planner/fusion/kernel_needs.hpp"
#include "planner/fusion/recomputation.hpp"
#include "planner/fusion/recomputed_messages.hpp"

namespace dsl::detail {
namespace {

// Bounds on what is computed again by each reader.
constexpr int max_cheap_nodes = 8;
constexpr int max_cheap_cost = 2;

/// A kernel's weight counts the messages that it recomputes at a discount, as its nodes share them.
constexpr int message_nodes_per_weight = 4;
/// How many earlier groups of its depth a group tries to join.
constexpr std::size_t merge_lookback = 8;

class Fuser {
 public:
  Fuser(const Graph& graph, Fusing fusing, const std::vector<int>& messages,
        const std::vector<bool>& repeated)
      : graph_(graph),
        messages_(messages),
        repeated_(repeated),
        fusing_(fusing),
        fuse_(fusing != Fusing::never),
        demands_(graph.size()),
        recipes_(graph.size()) {}

  Fusion run(std::span<const NodeId> outputs) {
    const std::vector<NodeId> nodes = graph_.reachable(outputs);
    for (const NodeId id : nodes) recipes_[id] = recipe_of(id);
    for (const NodeId id : outputs) demands_[recipes_[id].base].in_memory = true;
    for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) place(*id);
    pull_up_gathers();
    pull_up_messages();
    merge_independent_groups();
    return result();
  }

 private:
  /// What recomputing a node takes.
  struct Recipe {
    bool cheap = false;  ///< its readers recompute it
    bool free = false;   ///< it is cheap, or in memory from the start
    int nodes = 0;
    int arrays = 0;           ///< loads that differ between elements
    NodeId base = none;       ///< the node under its views
    bool only_maps = false;   ///< it is cheap, with no generator or transpose in it
    bool is_message = false;  ///< it is cheap only beside storing it
  };

  struct Demand {
    bool in_memory = false;    ///< it is an output, or is read outside the row that computes it
    int min_depth = 0;         ///< set by readers that need it finished
    std::vector<int> readers;  ///< groups that could compute it themselves
    int first_cluster = none;  ///< the first group that does
  };

  struct Input {
    NodeId id;
    bool in_row;
  };

  struct Cluster {
    int parent;
    int depth;
    std::optional<Needs> needs;  ///< empty unless it is generated
    std::vector<NodeId> nodes;
    std::vector<Input> inputs = {};  ///< what its nodes read, each other included
  };

  Recipe recipe_of(NodeId id) const {
    const Node& node = graph_[id];
    const int arrays = node.scalar() || node.op() == Op::constant ? 0 : 1;
    if (node.view()) {
      const Recipe& inner = recipes_[node.operands[0]];
      if (inner.cheap && node.op() == Op::transpose)
        return {true, inner.free, inner.nodes, inner.arrays, inner.base, false, inner.is_message};
      return {false, is_leaf(graph_[inner.base].op()), 0, arrays, inner.base};
    }
    if (messages_[id] > 0) return {true, false, messages_[id], arrays, id, false, true};
    if (fuse_ && is_generator(node.op())) return {true, true, 1, 0, id};
    const Recipe loaded{false, is_leaf(node.op()), 0, arrays, id};
    if (!fuse_ || node.op() != Op::map || node.is(Function::copy)) return loaded;
    if (!node.scalar() && info_of(node.operation.function).cost > max_cheap_cost) return loaded;

    Recipe recipe{true, true, 1, 0, id, true};
    for (const NodeId operand : node.operands) {
      const Recipe& inner = recipes_[operand];
      if (!inner.free && !graph_[operand].scalar()) return loaded;
      recipe.nodes += inner.nodes;
      recipe.arrays += inner.arrays;
      recipe.only_maps &= !inner.cheap || inner.only_maps;
    }
    return recipe.nodes <= max_cheap_nodes && recipe.arrays <= 1 ? recipe : loaded;
  }

  std::optional<Needs> needs_for(const Node& node) const {
    std::optional<Needs> needs = fuse_ ? needs_of(graph_, node, fusing_) : std::nullopt;
    if (!needs) return needs;
    needs->may_be_small |=
        node.op() == Op::map && !node.sparse() && !node.scalar() &&
        fits_within(node.shape, max_small_extent) &&
        std::ranges::all_of(node.operands, [&](NodeId id) { return suits_small_map(node, id); });
    needs->matrices = 1;
    for (const NodeId id : node.operands) {
      const Recipe& recipe = recipes_[id];
      needs->matrices += 2 * recipe.nodes + (recipe.free ? 1 : 0);
      if (!recipe.is_message) continue;
      needs->weight += recipe.nodes / message_nodes_per_weight;
      needs->independent_cols = 0;  // a gather cannot go a block of columns at a time
    }
    return needs;
  }

  /// A batch kernel broadcasts only what it loads, or recomputes from loads.
  bool suits_small_map(const Node& map, NodeId id) const {
    const Node& operand = graph_[id];
    if (recipes_[id].cheap) return recipes_[id].only_maps;
    const bool may_be_inside = (operand.op() == Op::map && !operand.scalar()) ||
                               is_small_operation(graph_, operand, fusing_);
    return !may_be_inside ||
           (operand.shape.rows == map.shape.rows && operand.shape.cols == map.shape.cols);
  }

  void place(NodeId id) {
    const Node& node = graph_[id];
    Demand& demand = demands_[id];
    if (is_leaf(node.op()) || node.view() || (!demand.in_memory && demand.readers.empty())) return;

    std::vector<int>& readers = demand.readers;
    for (int& reader : readers) reader = find(reader);
    std::ranges::sort(readers, std::greater(),
                      [&](int of) { return std::pair(clusters_[of].depth, -of); });
    readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
    if (repeated_[id] && !demand.in_memory) repeat_in_later_readers(id, readers);

    demand.first_cluster = static_cast<int>(clusters_.size());
    clusters_.push_back({demand.first_cluster, demand.min_depth, needs_for(node), {id}});
    if (!readers.empty()) join_first_readers(node, demand);
    read_operands(node, find(demand.first_cluster));
  }

  void read_operands(const Node& node, int cluster) {
    const bool is_generated = clusters_[cluster].needs.has_value();
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const NodeId operand = node.operands[position];
      const bool recomputed = recipes_[operand].cheap && !is_scalar_arithmetic(node);
      if (is_generated && !recomputed && !graph_[operand].view() &&
          reads_in_row(node, position, graph_[operand])) {
        demands_[operand].readers.push_back(cluster);
        clusters_[cluster].inputs.push_back({operand, true});
      } else if (node.op() == Op::tiles && is_generator(graph_[operand].op())) {
        for (const NodeId key : graph_[operand].operands) require(key, cluster, false);
      } else {
        require(operand, cluster,
                is_generated && may_compute_operand(node, position) &&
                    (!is_small_operation(graph_, node, fusing_) || recipes_[operand].only_maps));
      }
    }
  }

  /// Has what `id` is made from in memory before the cluster runs.
  void require(NodeId id, int cluster, bool may_recompute) {
    if (may_recompute && recipes_[id].cheap) {
      if (recipes_[id].is_message && !recomputed_.insert({cluster, id}).second) return;
      for (const NodeId operand : graph_[id].operands)
        require(operand, cluster, graph_[id].op() != Op::gather);
      return;
    }
    Demand& demand = demands_[recipes_[id].base];
    demand.in_memory = true;
    demand.min_depth = std::max(demand.min_depth, clusters_[cluster].depth + 1);
    clusters_[cluster].inputs.push_back({recipes_[id].base, false});
  }

  /// Has the readers that run after the first compute the node again, if they all can.
  void repeat_in_later_readers(NodeId id, std::vector<int>& readers) {
    const std::optional<Needs> own = needs_for(graph_[id]);
    const auto later = std::ranges::find_if(
        readers, [&](int of) { return clusters_[of].depth < clusters_[readers.front()].depth; });
    const auto with_node = [&](int reader) {
      const std::optional<Needs>& theirs = clusters_[reader].needs;
      return own && theirs && !theirs->small ? combined(*own, *theirs) : std::nullopt;
    };
    // The first reader must take it too, or it is stored after all.
    if (later != readers.begin() + 1 ||
        !std::ranges::all_of(readers, [&](int of) { return with_node(of).has_value(); }))
      return;
    for (const int reader : std::span(later, readers.end())) {
      clusters_[reader].needs = with_node(reader);
      clusters_[reader].nodes.push_back(id);
      read_operands(graph_[id], reader);
    }
    readers.resize(1);
  }

  /// Puts a node's new cluster into the first of its readers to run, or else just before them.
  void join_first_readers(const Node& node, const Demand& demand) {
    const int deepest = clusters_[demand.readers.front()].depth;
    std::vector<int> readers = demand.readers;
    const auto later =
        std::erase_if(readers, [&](int id) { return clusters_[id].depth < deepest; });

    std::optional<Needs> needs = clusters_[demand.first_cluster].needs;
    // A matrix that a batch shares is computed again for each member, if that is light work.
    if (needs && needs->domain.batch == 1 && !demand.in_memory && later == 0 &&
        needs->weight == 1 &&
        (node.op() == Op::map || node.op() == Op::sample || node.op() == Op::realign)) {
      needs->domain.batch = clusters_[readers.front()].needs.value_or(*needs).domain.batch;
    }
    for (const int reader : readers) {
      const std::optional<Needs>& theirs = clusters_[reader].needs;
      needs = needs && theirs ? combined(*needs, *theirs) : std::nullopt;
    }
    if (needs && demand.min_depth <= deepest) {
      for (const int reader : readers) absorb(readers.front(), reader);
      absorb(readers.front(), demand.first_cluster);
      clusters_[readers.front()].needs = needs;
    } else {
      clusters_[demand.first_cluster].depth = std::max(demand.min_depth, deepest + 1);
    }
  }

  /// The groups, from the first to run.
  std::vector<int> roots_by_depth() const {
    std::vector<int> roots;
    for (int id = static_cast<int>(clusters_.size()) - 1; id >= 0; --id) {
      if (clusters_[id].parent == id) roots.push_back(id);
    }
    std::ranges::stable_sort(roots, std::greater(), [&](int id) { return clusters_[id].depth; });
    return roots;
  }

  /// A sweep over a pattern moves up into the one that feeds it row by row, where the pattern and
  /// the gathered rows are still in the cache.
  void pull_up_gathers() {
    for (const int id : roots_by_depth()) {
      const std::optional<Needs> needs = clusters_[id].needs;
      if (!needs || !needs->domain.on_pattern()) continue;
      const int feeder = only_feeder_of(id);
      if (feeder == none) continue;
      std::optional<Needs>& theirs = clusters_[feeder].needs;
      if (!theirs || !same_entries(theirs->domain, needs->domain)) continue;
      if (const std::optional<Needs> both = combined(*theirs, *needs)) {
        theirs = both;
        absorb(feeder, id);
      }
    }
  }

  /// A scatter moves up into an earlier one by the same list, if they gather the same rows.
  void pull_up_messages() {
    if (recomputed_.empty()) return;
    std::map<int, std::set<NodeId>> gathers;
    for (const auto& [cluster, id] : recomputed_) {
      if (graph_[id].op() == Op::gather && graph_[id].shape.cols != 1)
        gathers[find(cluster)].insert(id);
    }
    std::vector<int> earlier;
    for (const int id : roots_by_depth()) {
      const std::optional<Needs>& needs = clusters_[id].needs;
      if (!needs || !needs->domain.on_pattern() || !gathers.contains(id)) continue;
      const auto joins = [&](int into) {
        const auto is_shared = [&](NodeId gather) { return gathers[into].contains(gather); };
        return std::ranges::any_of(gathers[id], is_shared) && is_ready_for(id, into) &&
               try_join(into, id);
      };
      if (std::ranges::none_of(std::span(earlier).last(std::min(earlier.size(), merge_lookback)),
                               joins))
        earlier.push_back(id);
    }
  }

  /// Whether all that a cluster reads of others is in memory before `other` runs.
  bool is_ready_for(int cluster, int other) const {
    return std::ranges::all_of(clusters_[cluster].inputs, [&](const Input& input) {
      const int from = demands_[input.id].first_cluster;
      return from == none || find(from) == cluster ||
             clusters_[find(from)].depth > clusters_[other].depth;
    });
  }

  /// The last group to run of those that a cluster reads, if it is one, and is read in the row.
  int only_feeder_of(int cluster) const {
    int feeder = none, depth = std::numeric_limits<int>::max();
    for (const auto& [id, in_row] : clusters_[cluster].inputs) {
      if (demands_[id].first_cluster == none || find(demands_[id].first_cluster) == cluster)
        continue;
      const int from = find(demands_[id].first_cluster);
      if (clusters_[from].depth > depth) continue;
      const bool alone = clusters_[from].depth < depth || from == feeder;
      feeder = alone && in_row ? from : none;
      depth = clusters_[from].depth;
    }
    return feeder;
  }

  /// Sweeps of one depth and domain become one, which reads their common operands once.
  void merge_independent_groups() {
    for (const int id : roots_by_depth()) {
      const auto recent = std::span(order_).last(std::min(order_.size(), merge_lookback));
      if (std::ranges::none_of(recent, [&](int earlier) { return try_merge(earlier, id); })) {
        order_.push_back(id);
      }
    }
  }

  bool try_merge(int into, int from) {
    return clusters_[into].depth == clusters_[from].depth && try_join(into, from);
  }

  bool try_join(int into, int from) {
    std::optional<Needs>& a = clusters_[into].needs;
    const std::optional<Needs>& b = clusters_[from].needs;
    if (!a || !b || a->small != b->small) return false;
    if (a->has_rows && b->has_rows && !same_entries(a->domain, b->domain)) return false;
    const std::optional<Needs> both = combined(*a, *b);
    if (!both) return false;
    a = both;
    absorb(into, from);
    return true;
  }

  void absorb(int into, int from) {
    if (into == from) return;
    clusters_[from].parent = into;
    std::vector<NodeId>& nodes = clusters_[into].nodes;
    nodes.insert(nodes.end(), clusters_[from].nodes.begin(), clusters_[from].nodes.end());
    std::vector<Input>& inputs = clusters_[into].inputs;
    inputs.insert(inputs.end(), clusters_[from].inputs.begin(), clusters_[from].inputs.end());
  }

  int find(int cluster) const {
    while (clusters_[cluster].parent != cluster) cluster = clusters_[cluster].parent;
    return cluster;
  }

  Fusion result() {
    Fusion fusion;
    for (const int id : order_) {
      Cluster& cluster = clusters_[id];
      std::ranges::sort(cluster.nodes);
      cluster.nodes.erase(std::unique(cluster.nodes.begin(), cluster.nodes.end()),
                          cluster.nodes.end());
      const Needs needs = cluster.needs.value_or(Needs{});
      fusion.groups.push_back(
          {std::move(cluster.nodes), cluster.needs && !needs.small, needs.domain, needs.small});
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Demand& demand = demands_[id];
      const bool crosses =
          demand.first_cluster != none && std::ranges::any_of(demand.readers, [&](int reader) {
            return find(reader) != find(demand.first_cluster);
          });
      fusion.stored.push_back(demand.in_memory || crosses);
      fusion.carried.push_back(!demand.in_memory && crosses);
      fusion.cheap.push_back(recipes_[id].cheap);
      fusion.only_maps.push_back(recipes_[id].only_maps);
    }
    return fusion;
  }

  const Graph& graph_;
  const std::vector<int>& messages_;
  const std::vector<bool>& repeated_;
  Fusing fusing_;
  bool fuse_;
  std::vector<Demand> demands_;
  std::vector<Recipe> recipes_;
  std::vector<Cluster> clusters_;
  std::vector<int> order_;
  std::set<std::pair<int, NodeId>> recomputed_;  ///< by cluster, the messages that are seen to
};

}  // namespace

Fusion fuse_nodes(const Graph& graph, std::span<const NodeId> outputs, Fusing fusing) {
  const std::vector<int> messages = recomputed_messages(graph, outputs, fusing);
  Fusion first = Fuser(graph, fusing, messages, std::vector<bool>(graph.size())).run(outputs);
  const std::vector<bool> repeated = worth_recomputing(graph, first);
  if (std::ranges::none_of(repeated, std::identity())) return first;
  return Fuser(graph, fusing, messages, repeated).run(outputs);
}

}  // namespace dsl::detail
