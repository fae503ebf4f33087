// Pushing blocks and batch members down towards the leaves.
//
// From the outputs back, each node collects the boxes that its readers need, and joins those that
// overlap into regions. It is computed once for each region, or whole if that is no more work. So
// parts are never computed over and over, however they overlap.
#include <algorithm>
#include <map>

#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/implicit_matrices.hpp"
#include "graph/messages.hpp"
#include "graph/ops/definition.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// Past this many boxes, each counts as so many more elements: it needs kernels of its own.
constexpr std::size_t most_free_boxes = 4;
constexpr double elements_per_kernel = 16384;

/// How many earlier regions a box tries to join.
constexpr std::size_t region_lookback = 8;

/// Applying an implicit matrix term by term takes about as long as forming this many of its lines.
constexpr double lines_per_application = 256;

Box transposed_box(Box box) {
  std::swap(box.first.rows, box.first.cols);
  std::swap(box.shape.rows, box.shape.cols);
  return box;
}

/// Whether each row of a dense node is computed from all of that row of a dense operand.
bool works_along_rows(const Graph& graph, const Node& node) {
  return (definition_of(node.op()).row_program != nullptr || node.reduces(Axis::row)) &&
         !graph.operand(node).sparse();
}

/// Whether a part of the node can be computed from parts of its operands.
bool has_separable_parts(const Graph& graph, const Node& node) {
  switch (node.op()) {
    case Op::map:
    case Op::cast:
    case Op::dense:
    case Op::sample:
    case Op::realign:
    case Op::transpose:
    case Op::product: return true;
    default: return works_along_rows(graph, node) || combines_listed_rows(node);
  }
}

/// What `box` of a node needs of its operand at `position`.
Box box_of_operand(const Graph& graph, const Node& node, const Box& box, std::size_t position) {
  const Extents& shape = graph.operand(node, position).shape;
  if (!has_separable_parts(graph, node) || (combines_listed_rows(node) && position == 0))
    return Box::all_of(shape);
  Box needed = box.in_broadcast(shape);
  const auto take_all = [&](Extent Extents::* extent) {
    needed.first.*extent = 0;
    needed.shape.*extent = shape.*extent;
  };
  if (node.sparse() || (node.op() == Op::product && position == 1) || combines_listed_rows(node))
    take_all(&Extents::rows);
  if (node.sparse() || (node.op() == Op::product && position == 0) || works_along_rows(graph, node))
    take_all(&Extents::cols);
  return needed;
}

class PartPusher {
 public:
  PartPusher(Graph& graph, std::span<const NodeId> nodes)
      : graph_(graph),
        nodes_(nodes),
        implicit_(implicit_matrices(graph, nodes)),
        views_(graph.size()),
        needs_(graph.size()),
        wholes_(graph.size()) {}

  std::vector<NodeId> run(std::span<const NodeId> outputs) {
    for (const NodeId id : nodes_) views_[id] = view_through(id);
    for (const NodeId id : outputs) demand(id, Box::all_of(graph_[id].shape), 1);
    for (auto id = nodes_.rbegin(); id != nodes_.rend(); ++id) choose_regions(*id);
    for (const NodeId id : nodes_) compute_regions(id);
    std::vector<NodeId> result;
    for (const NodeId id : outputs) result.push_back(piece(id, Box::all_of(graph_[id].shape)));
    return result;
  }

 private:
  /// A node as a box of the one beneath its blocks, members and dense transposes.
  struct View {
    NodeId base = 0;
    Extents first = {0, 0, 0};
    bool transposed = false;

    Box in_base(const Box& box) const {
      Box result = transposed ? transposed_box(box) : box;
      for (const auto extent : all_extents) result.first.*extent += first.*extent;
      return result;
    }
  };

  struct Region {
    Box box;
    /// The share of it that is computed, under a mask or as an implicit matrix. Joining regions
    /// gives that up, since each reader then takes a block of the result.
    double density = 1;
    NodeId node = 0;

    double work() const { return density * box.volume(); }
  };

  struct Demand {
    double density = 0;
    std::size_t region = 0;
  };

  struct Needs {
    std::map<Box, Demand> demands;
    std::vector<Region> regions;
  };

  View view_through(NodeId id) const {
    const Node& node = graph_[id];
    if (!node.view()) return {id};
    View view = views_[node.operands[0]];
    if (node.op() == Op::transpose) {
      view.transposed = !view.transposed;
      return view;
    }
    const std::optional<Box> box = part_taken(graph_, node);
    return box ? View{view.base, view.in_base(*box).first, view.transposed} : View{id};
  }

  /// A sparse node is split into members only, and work along rows or columns into whole ones.
  Box box_to_compute(NodeId base, Box box) const {
    const Node& node = graph_[base];
    if (works_along_rows(graph_, node)) box.first.cols = 0, box.shape.cols = node.shape.cols;
    if (combines_listed_rows(node)) box.first.rows = 0, box.shape.rows = node.shape.rows;
    if (!node.sparse()) return box;
    return {{box.first.batch, 0, 0}, {box.shape.batch, node.shape.rows, node.shape.cols}};
  }

  void demand(NodeId id, const Box& box, double density) {
    const View& view = views_[id];
    double& total = needs_[view.base].demands[box_to_compute(view.base, view.in_base(box))].density;
    total = std::min(1.0, total + density);
  }

  void choose_regions(NodeId id) {
    const Node& node = graph_[id];
    Needs& needs = needs_[id];
    if (needs.demands.empty()) return;
    const Box whole = Box::all_of(node.shape);
    const bool only_whole = needs.demands.size() == 1 && needs.demands.contains(whole);
    if (only_whole || (has_separable_parts(graph_, node) && !node.view()))
      join_demands(needs, whole);

    double work = 0;
    for (const Region& region : needs.regions) work += region.work() + overhead(needs.regions);
    // Volumes are rounded up, but one region is never more work than the whole.
    if (needs.regions.empty() || (needs.regions.size() > 1 && work >= whole.volume())) {
      needs.regions = {{whole}};
      for (auto& [box, demand] : needs.demands) demand.region = 0;
    }
    for (const Region& region : needs.regions) {
      for (std::size_t position = 0; position < node.operands.size(); ++position) {
        demand(node.operands[position], box_of_operand(graph_, node, region.box, position),
               density_of_operand(node, region.density, node.operands[position]));
      }
    }
  }

  /// The share of an operand that is computed, when `density` of the node is.
  double density_of_operand(const Node& node, double density, NodeId id) const {
    const Extents& shape = graph_[id].shape;
    const double rows = shape.rows.bound(), cols = shape.cols.bound();
    const Op op = node.op();
    const bool applies = node.has_order() && !node.is(reductions::row_max);
    if (applies && implicit_[id]) return lines_per_application * (rows + cols) / (rows * cols);
    if (graph_[id].sparse() || shape.rows != node.shape.rows || shape.cols != node.shape.cols)
      return 1;
    if (op == Op::sample) return graph_.patterns.stats(node.pattern).entries / (rows * cols);
    return op == Op::map || op == Op::cast || node.reduces(Axis::batch) ? density : 1;
  }

  static double overhead(const auto& boxes) {
    return boxes.size() > most_free_boxes ? elements_per_kernel : 0;
  }

  static void join_demands(Needs& needs, const Box& whole) {
    std::vector<Region>& regions = needs.regions;
    for (auto& [box, demand] : needs.demands) {
      const Region own{box, demand.density};
      demand.region = regions.size();
      for (std::size_t back = 1; back <= std::min(regions.size(), region_lookback); ++back) {
        Region& earlier = regions[regions.size() - back];
        Box both = earlier.box.around(box);
        if (both.shape.batch > 1) {
          both.first.batch = 0;
          both.shape.batch = whole.shape.batch;
        }
        if (both.volume() > earlier.work() + own.work() + overhead(needs.demands)) continue;
        earlier = {both};
        demand.region = regions.size() - back;
        break;
      }
      if (demand.region == regions.size()) regions.push_back(own);
    }
  }

  void compute_regions(NodeId id) {
    const Node& node = graph_[id];
    if (views_[id].base != id) {
      if (const std::optional<NodeId> operand = wholes_[node.operands[0]])
        wholes_[id] = rebuilt(graph_, node, {*operand});
      return;
    }
    for (Region& region : needs_[id].regions) {
      Node part = node;
      part.shape = region.box.shape;
      for (std::size_t position = 0; position < node.operands.size(); ++position) {
        part.operands[position] =
            piece(node.operands[position], box_of_operand(graph_, node, region.box, position));
      }
      region.node = graph_.add(part);
      if (part.shape == node.shape) wholes_[id] = region.node;
    }
  }

  /// A box that was demanded of `id`, from the region that has it.
  NodeId piece(NodeId id, const Box& box) {
    const View& view = views_[id];
    const Needs& needs = needs_[view.base];
    const Box in_base = view.in_base(box);
    const Region& region =
        needs.regions[needs.demands.at(box_to_compute(view.base, in_base)).region];
    if (const std::optional<NodeId> whole = wholes_[id]; whole && region.node == wholes_[view.base])
      return cut(graph_, *whole, box);
    const NodeId part = cut(graph_, region.node, in_base.within(region.box));
    return view.transposed ? transposed(graph_, part) : part;
  }

  Graph& graph_;
  std::span<const NodeId> nodes_;
  std::vector<bool> implicit_;
  std::vector<View> views_;
  std::vector<Needs> needs_;
  std::vector<std::optional<NodeId>> wholes_;  ///< the new form of each node that is made whole
};

std::vector<NodeId> push_parts_down(Rewriter& rewriter, std::span<const NodeId> outputs) {
  Graph& graph = rewriter.graph;
  const std::vector<NodeId> nodes = graph.reachable(outputs);
  const auto is_part = [&](NodeId id) {
    return graph[id].op() == Op::block || graph[id].op() == Op::slice;
  };
  if (std::ranges::none_of(nodes, is_part)) return {outputs.begin(), outputs.end()};
  return PartPusher(graph, nodes).run(outputs);
}

}  // namespace

const Rule rules::push_part{"push-part", "only the part that is read is computed", exact, nullptr,
                            push_parts_down};

}  // namespace dsl::detail
