// Nodes are placed from the outputs back, each as late as its readers allow. A group's depth is
// its distance from the end of the plan. Values cross only from deeper groups to shallower ones,
// so groups of one depth are independent and any of them may merge.
#include "planner/fusion.hpp"

#include <algorithm>
#include <optional>

#include "graph/factorizations.hpp"
#include "graph/op_table.hpp"
#include "ir/batch_kernel.hpp"

namespace dsl::detail {
namespace {

// Bounds on one kernel, which keep compile time and stack use small.
constexpr int max_kernel_weight = 96;
constexpr int weight_of_staged_node = 8;

constexpr int max_small_matrices = 24;

// Products of more terms, or of few matrices, are better left to BLAS.
constexpr Index max_small_product_terms = Index{16} * 16 * 16;
constexpr Index min_small_product_batch = 16;

// Bounds on what is computed again by each reader.
constexpr int max_cheap_nodes = 8;
constexpr int max_cheap_cost = 2;

/// How many earlier groups of its depth a group tries to join.
constexpr std::size_t merge_lookback = 8;

/// What a group's nodes require of its sweep.
struct Needs {
  DType dtype = DType::f32;
  bool has_rows = false;  ///< false while the group has only arithmetic on scalars
  Domain domain;
  bool sums_columns = false;
  int weight = 1;

  bool small = false;  ///< it is a batch kernel, not a sweep
  bool may_be_small = false;
  int matrices = 0;  ///< that it would then hold
};

bool fits_within(const Shape& shape, Index extent) {
  return shape.rows <= extent && shape.cols <= extent;
}

/// What only a batch kernel can fuse.
bool is_small_operation(const Graph& graph, const Node& node, Fusing fusing) {
  if (is_factorization(node.op())) {
    return graph.operand(node).shape.cols <= max_small_extent &&
           node.shape.cols <= max_small_extent;
  }
  if (node.op() != Op::product || node.shape.batch == 1) return false;
  const Index inner = graph.operand(node).shape.cols;
  if (!fits_within(node.shape, max_small_extent) || inner > max_small_extent) return false;
  return fusing == Fusing::always ||
         (node.shape.batch >= min_small_product_batch &&
          node.shape.rows * node.shape.cols * inner <= max_small_product_terms);
}

bool is_scalar_arithmetic(const Node& node) {
  return node.scalar() && (node.op() == Op::map || node.op() == Op::cast);
}

/// A dense product and the other operations missing here are steps of their own.
std::optional<Needs> needs_of(const Graph& graph, const Node& node, Fusing fusing) {
  if (is_small_operation(graph, node, fusing)) {
    return Needs{.dtype = node.dtype,
                 .has_rows = true,
                 .domain = {.batch = node.shape.batch},
                 .weight = weight_of_staged_node,
                 .small = true,
                 .may_be_small = true};
  }
  const Node* swept = &node;
  Needs needs{.dtype = node.dtype, .has_rows = !is_scalar_arithmetic(node), .domain = {}};
  switch (node.op()) {
    case Op::map:
    case Op::cast:
    case Op::sample:
    case Op::realign:
    case Op::noise:
    case Op::band: break;
    case Op::softmax:
    case Op::log_softmax: needs.weight = weight_of_staged_node; break;
    case Op::sddmm:
    case Op::spmm:
      if (graph.operand(node, 1).shape.cols > max_lanes) return {};
      needs.weight = weight_of_staged_node;
      if (node.op() == Op::spmm) swept = &graph.operand(node);
      break;
    case Op::col_sum:
      if (node.shape.cols > max_lanes) return {};
      needs.sums_columns = true;
      [[fallthrough]];
    case Op::sum:
    case Op::max:
    case Op::min:
    case Op::row_sum:
    case Op::row_max:
    case Op::flatten:
    case Op::concat_cols: swept = &graph.operand(node); break;
    default: return {};
  }
  Domain& domain = needs.domain;
  domain.batch = node.op() == Op::spmm ? node.shape.batch : swept->shape.batch;
  domain.rows = needs.has_rows ? swept->shape.rows : 0;
  if (swept->sparse()) {
    domain.entries = Domain::Entries::pattern;
    domain.pattern = swept->pattern;
  } else if (swept->shape.cols > max_lanes) {
    domain.entries = Domain::Entries::grid;
    domain.cols = swept->shape.cols;
  }
  return needs;
}

bool same_entries(const Domain& a, const Domain& b) {
  return a.entries == b.entries && a.pattern == b.pattern && a.cols == b.cols;
}

std::optional<Needs> combined(const Needs& a, const Needs& b) {
  if (a.dtype != b.dtype || a.weight + b.weight > max_kernel_weight) return {};
  const int matrices = a.matrices + b.matrices;
  const bool may_be_small = a.may_be_small && b.may_be_small && matrices <= max_small_matrices;
  if (a.small || b.small) {
    if (!may_be_small || a.domain.batch != b.domain.batch) return {};
    Needs both = a.small ? a : b;
    both.weight = a.weight + b.weight;
    both.matrices = matrices;
    return both;
  }
  const auto has_entries = [](const Needs& needs) {
    return needs.domain.entries != Domain::Entries::absent;
  };
  if (a.has_rows && b.has_rows) {
    if (a.domain.batch != b.domain.batch || a.domain.rows != b.domain.rows) return {};
    if (has_entries(a) && has_entries(b) && !same_entries(a.domain, b.domain)) return {};
  }
  Needs both = has_entries(b) || !a.has_rows ? b : a;
  both.sums_columns = a.sums_columns || b.sums_columns;
  both.weight = a.weight + b.weight;
  both.may_be_small = may_be_small;
  both.matrices = matrices;
  if (both.sums_columns && both.domain.entries == Domain::Entries::grid) return {};
  return both;
}

/// Whether the reader needs the operand only in the row that the sweep is at.
bool reads_in_row(const Node& reader, std::size_t position, const Node& operand) {
  if (reader.op() == Op::cast || reader.op() == Op::realign) return false;
  const bool after_all_rows = is_total(operand.op()) || is_scalar_arithmetic(operand);
  if (after_all_rows || is_scalar_arithmetic(reader)) {
    return after_all_rows && is_scalar_arithmetic(reader);
  }
  if (operand.op() == Op::col_sum || is_merge(operand.op())) return false;
  switch (reader.op()) {
    case Op::map: return operand.shape.rows == reader.shape.rows;
    case Op::sample: return operand.shape.rows == reader.shape.rows && operand.shape.cols == 1;
    case Op::sddmm:
    case Op::spmm: return position == 0;
    default: return true;
  }
}

class Fuser {
 public:
  Fuser(const Graph& graph, Fusing fusing)
      : graph_(graph),
        fusing_(fusing),
        fuse_(fusing != Fusing::never),
        demands_(graph.size()),
        recipes_(graph.size()) {}

  Fusion run(std::span<const NodeId> outputs) {
    const std::vector<NodeId> nodes = graph_.reachable(outputs);
    for (const NodeId id : nodes) recipes_[id] = recipe_of(id);
    for (const NodeId id : outputs) demands_[id].stored = true;
    for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) place(*id);
    merge_independent_groups();
    return result();
  }

 private:
  /// What recomputing a node takes.
  struct Recipe {
    bool cheap = false;  ///< its readers recompute it
    bool free = false;   ///< it is cheap, or in memory from the start
    int nodes = 0;
    int arrays = 0;          ///< loads that differ between elements
    NodeId base = none;      ///< the node under its views
    bool only_maps = false;  ///< it is cheap, with no generator or transpose in it
  };

  struct Demand {
    bool stored = false;
    int min_depth = 0;         ///< set by readers that need it finished
    std::vector<int> readers;  ///< groups that could compute it themselves
  };

  struct Cluster {
    int parent;
    int depth;
    std::optional<Needs> needs;  ///< empty unless it is generated
    std::vector<NodeId> nodes;
  };

  Recipe recipe_of(NodeId id) const {
    const Node& node = graph_[id];
    const int arrays = node.scalar() || node.op() == Op::constant ? 0 : 1;
    if (node.view()) {
      const Recipe& inner = recipes_[node.operands[0]];
      if (inner.cheap && node.op() == Op::transpose)
        return {true, true, inner.nodes, inner.arrays, inner.base};
      return {false, is_leaf(graph_[inner.base].op()), 0, arrays, inner.base};
    }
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
    for (const NodeId id : node.operands)
      needs->matrices += 2 * recipes_[id].nodes + (recipes_[id].free ? 1 : 0);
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
    if (is_leaf(node.op()) || node.view() || (!demand.stored && demand.readers.empty())) return;

    const int cluster = static_cast<int>(clusters_.size());
    clusters_.push_back({cluster, demand.min_depth, needs_for(node), {id}});
    if (!demand.readers.empty()) join_readers(cluster, node, demand);

    const int home = find(cluster);
    const bool is_sweep = clusters_[home].needs.has_value();
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const NodeId operand = node.operands[position];
      const bool recomputed = recipes_[operand].cheap && !is_scalar_arithmetic(node);
      if (is_sweep && !recomputed && !graph_[operand].view() &&
          reads_in_row(node, position, graph_[operand])) {
        demands_[operand].readers.push_back(home);
      } else {
        require(operand, clusters_[home].depth + 1,
                is_sweep && may_recompute_operand(node) &&
                    (!is_small_operation(graph_, node, fusing_) || recipes_[operand].only_maps));
      }
    }
  }

  /// Has what `id` is made from in memory by the given depth.
  void require(NodeId id, int depth, bool may_recompute) {
    if (may_recompute && recipes_[id].cheap) {
      for (const NodeId operand : graph_[id].operands) require(operand, depth, true);
      return;
    }
    Demand& demand = demands_[recipes_[id].base];
    demand.stored = true;
    demand.min_depth = std::max(demand.min_depth, depth);
  }

  /// Puts a new cluster into the first of its readers to run, or else just before them.
  void join_readers(int cluster, const Node& node, Demand& demand) {
    std::vector<int>& readers = demand.readers;
    int deepest = 0;
    for (int& reader : readers) {
      reader = find(reader);
      deepest = std::max(deepest, clusters_[reader].depth);
    }
    std::ranges::sort(readers);
    readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
    const auto later =
        std::erase_if(readers, [&](int id) { return clusters_[id].depth < deepest; });
    demand.stored |= later > 0;

    std::optional<Needs> needs = clusters_[cluster].needs;
    // A matrix that a batch shares is computed again for each member, if that is light work.
    if (needs && needs->domain.batch == 1 && !demand.stored && needs->weight == 1 &&
        (node.op() == Op::map || node.op() == Op::sample || node.op() == Op::realign)) {
      needs->domain.batch = clusters_[readers.front()].needs.value_or(*needs).domain.batch;
    }
    for (const int reader : readers) {
      const std::optional<Needs>& theirs = clusters_[reader].needs;
      needs = needs && theirs ? combined(*needs, *theirs) : std::nullopt;
    }
    if (needs && demand.min_depth <= deepest) {
      for (const int reader : readers) absorb(readers.front(), reader);
      absorb(readers.front(), cluster);
      clusters_[readers.front()].needs = needs;
    } else {
      demand.stored = true;
      clusters_[cluster].depth = std::max(demand.min_depth, deepest + 1);
    }
  }

  /// Sweeps of one depth and domain become one, which reads their common operands once.
  void merge_independent_groups() {
    std::vector<int> roots;
    for (int id = 0; id < std::ssize(clusters_); ++id) {
      if (clusters_[id].parent == id) roots.push_back(id);
    }
    std::ranges::reverse(roots);
    std::ranges::stable_sort(roots, std::greater(), [&](int id) { return clusters_[id].depth; });
    for (const int id : roots) {
      const auto recent = std::span(order_).last(std::min(order_.size(), merge_lookback));
      if (std::ranges::none_of(recent, [&](int earlier) { return try_merge(earlier, id); })) {
        order_.push_back(id);
      }
    }
  }

  bool try_merge(int into, int from) {
    std::optional<Needs>& a = clusters_[into].needs;
    const std::optional<Needs>& b = clusters_[from].needs;
    if (!a || !b || clusters_[into].depth != clusters_[from].depth) return false;
    if (a->small != b->small) return false;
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
      const Needs needs = cluster.needs.value_or(Needs{});
      fusion.groups.push_back(
          {std::move(cluster.nodes), cluster.needs && !needs.small, needs.domain, needs.small});
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      fusion.stored.push_back(demands_[id].stored);
      fusion.cheap.push_back(recipes_[id].cheap);
      fusion.only_maps.push_back(recipes_[id].only_maps);
    }
    return fusion;
  }

  const Graph& graph_;
  Fusing fusing_;
  bool fuse_;
  std::vector<Demand> demands_;
  std::vector<Recipe> recipes_;
  std::vector<Cluster> clusters_;
  std::vector<int> order_;
};

}  // namespace

Fusion fuse_nodes(const Graph& graph, std::span<const NodeId> outputs, Fusing fusing) {
  return Fuser(graph, fusing).run(outputs);
}

}  // namespace dsl::detail
