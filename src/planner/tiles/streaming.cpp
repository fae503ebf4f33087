#include "planner/tiles/streaming.hpp"

#include <algorithm>

#include "graph/build.hpp"
#include "planner/cost.hpp"

namespace dsl::detail {
namespace {

// Bounds on one kernel, which keep its compile time and its arguments small.
constexpr std::size_t most_inlined_nodes = 640, most_tile_inputs = 200;

/// Sweeps keep rows up to this wide in registers.
constexpr double widest_thin_matrix = 128;

bool has_room_for_tiles(const Graph& graph, NodeId id, double least_size) {
  const Node& node = graph[id];
  if (node.sparse() && graph.patterns.stats(node.pattern).mask_class == MaskClass::scattered)
    return false;
  if (node.shape.rows <= largest_plain_extent || node.shape.cols <= largest_plain_extent)
    return false;
  // Under a mask, the other choice is a sweep, which is slower even in the cache.
  return (node.sparse() ? 8 : 1) * matrix_size(graph, id).size() >= least_size;
}

/// Sweeps fuse the work on a tall one. A wide one has few strips for threads to share, so it is
/// streamed only to save much memory.
bool is_too_thin(const MatrixSize& size) {
  constexpr double most_aspect = 16;
  const auto [low, high] = std::minmax(size.rows, size.cols);
  return low <= widest_thin_matrix && high > most_aspect * low &&
         (size.rows > size.cols || size.size() < most_stored_for_speed);
}

/// Whether factors of that width are small beside the matrix. BLAS is hard to beat on wide ones.
bool dwarfs_factors(const Node& matrix, Extent factor_width) {
  const double rows = matrix.shape.rows.bound(), cols = matrix.shape.cols.bound(),
               width = factor_width.bound();
  return matrix.sparse() ||
         rows * cols >= (width > widest_thin_matrix ? 2 : 1) * (rows + cols) * width;
}

bool is_made_from_positions(const Node& node) {
  return node.op() == Op::constant || is_generator(node.op());
}

bool works_in_place(const Graph& graph, const Node& node) {
  const Op op = node.op();
  return op == Op::map || op == Op::cast || op == Op::softmax || op == Op::log_softmax ||
         op == Op::transpose || op == Op::sample || op == Op::dense || is_repatterning(graph, node);
}

class StreamFinder {
 public:
  StreamFinder(const Graph& graph, std::span<const NodeId> outputs, double least_size,
               Drains drains)
      : graph_(graph),
        nodes_(graph.reachable(outputs)),
        least_size_(least_size),
        drains_(drains),
        origins_(graph.size()),
        whole_(graph.size()) {
    found_.inlined = found_.implicit = found_.flipped = whole_;
    found_.drained.resize(graph.size());
    for (const NodeId id : outputs) whole_[id] = true;
  }

  /// A matrix that one reader needs in memory is stored for all of them, which gives them the same
  /// roundings. So the search is made again, once those are known.
  Streaming run() {
    for (const NodeId id : nodes_) classify(id, false);
    for (auto id = nodes_.rbegin(); id != nodes_.rend(); ++id) mark_whole_operands(*id);
    for (const NodeId id : nodes_) {
      classify(id, whole_[id] && !is_made_from_positions(graph_[id]));
      std::optional<std::size_t>& drained = found_.drained[id];
      if (drained && !found_.implicit[graph_[id].operands[*drained]]) drained.reset();
    }
    return std::move(found_);
  }

 private:
  struct Origin {
    bool has_product = false;
    bool is_unlisted = false;   ///< it has elements that no array has a place for
    bool reads_stored = false;  ///< it loads a matrix of its own size
    int depth = 0;
    bool flipped = false;
  };

  void classify(NodeId id, bool is_stored) {
    const std::optional<Origin> origin = is_stored ? std::nullopt : origin_of(id);
    const Origin& own = origins_[id] = origin.value_or(Origin{});
    found_.inlined[id] = origin.has_value();
    found_.implicit[id] = own.has_product || (own.is_unlisted && !own.reads_stored);
    found_.flipped[id] = own.flipped;
  }

  std::optional<Origin> origin_of(NodeId id) const {
    const Node& node = graph_[id];
    const bool is_product = node.op() == Op::product && !graph_.operand(node, 0).sparse() &&
                            !graph_.operand(node, 1).sparse();
    if (!is_product && !is_made_from_positions(node) && !works_in_place(graph_, node)) return {};
    if (!has_room_for_tiles(graph_, id, least_size_)) return {};
    const auto is_inlined = [&](NodeId operand) { return found_.inlined[operand]; };
    if (is_too_thin(matrix_size(graph_, id)) &&
        (is_product || std::ranges::none_of(node.operands, is_inlined)))
      return {};
    if (is_product) {
      if (!dwarfs_factors(node, graph_.operand(node).shape.cols)) return {};
      return Origin{.has_product = true, .depth = 1};
    }
    Origin origin;
    origin.is_unlisted =
        !node.sparse() || graph_.patterns.stats(node.pattern).mask_class == MaskClass::implicit;
    for (const NodeId operand : node.operands) inherit(origin, operand);
    if (node.op() == Op::dense || (node.op() == Op::realign && origin.is_unlisted))
      origin.reads_stored = false;
    origin.flipped ^= node.op() == Op::transpose;
    return origin;
  }

  void inherit(Origin& origin, NodeId operand) const {
    const Extents& shape = graph_[operand].shape;
    if (!found_.inlined[operand]) {
      origin.reads_stored |= shape.rows != 1 && shape.cols != 1;
      return;
    }
    const Origin& theirs = origins_[operand];
    origin.has_product |= theirs.has_product;
    origin.is_unlisted |= theirs.is_unlisted;
    origin.reads_stored |= theirs.reads_stored;
    if (theirs.depth < origin.depth) return;
    origin.depth = theirs.depth + 1;
    origin.flipped = theirs.flipped;
  }

  void mark_whole_operands(NodeId id) {
    const Node& node = graph_[id];
    if (found_.inlined[id] && !whole_[id] && node.op() != Op::product) return;
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      if (!found_.drained[id] && drains(id, position)) {
        found_.drained[id] = position;
      } else {
        whole_[node.operands[position]] = true;
      }
    }
  }

  bool drains(NodeId id, std::size_t position) const {
    const NodeId matrix = graph_[id].operands[position];
    return found_.implicit[matrix] && makes_something_small(id, position) &&
           recipe_for(graph_, found_.inlined, {matrix}).fits();
  }

  bool makes_something_small(NodeId id, std::size_t position) const {
    constexpr double largest_share_of_part = 0.25;
    const Node& node = graph_[id];
    const Node& matrix = graph_.operand(node, position);
    if (node.op() == Op::product) {
      return !node.sparse() && !graph_.operand(node, 1 - position).sparse() &&
             dwarfs_factors(matrix, position == 0 ? node.shape.cols : node.shape.rows);
    }
    if (node.op() == Op::sample || node.op() == Op::row_top) return true;
    if (node.op() == Op::reduce)
      return !node.reduces(Axis::batch) || drains_ == Drains::with_batch_sums;
    if (drains_ == Drains::in_row_forms) return false;
    const bool is_part = node.op() == Op::block || node.op() == Op::diagonal ||
                         (node.op() == Op::realign && !node.get<attr::Realignment>().transposed);
    return is_part && matrix_size(graph_, id).size() <=
                          largest_share_of_part * matrix_size(graph_, node.operands[0]).size();
  }

  const Graph& graph_;
  std::vector<NodeId> nodes_;
  double least_size_;
  Drains drains_;
  std::vector<Origin> origins_;
  std::vector<bool> whole_;
  Streaming found_;
};

}  // namespace

Streaming find_streaming(const Graph& graph, std::span<const NodeId> outputs, double least_size,
                         Drains drains) {
  return StreamFinder(graph, outputs, least_size, drains).run();
}

bool TileRecipe::fits() const {
  return inlined.size() <= most_inlined_nodes && loaded.size() + inputs.size() <= most_tile_inputs;
}

void TileRecipe::add(const TileRecipe& other) {
  inlined.insert(other.inlined.begin(), other.inlined.end());
  loaded.insert(other.loaded.begin(), other.loaded.end());
  inputs.insert(other.inputs.begin(), other.inputs.end());
}

TileRecipe recipe_for(const Graph& graph, const std::vector<bool>& inlined, Oriented matrix) {
  TileRecipe recipe;
  for (std::vector pending = {matrix}; !pending.empty() && recipe.fits();) {
    const Oriented next = pending.back();
    pending.pop_back();
    if (!(inlined[next.id] ? recipe.inlined : recipe.loaded).insert(next).second ||
        !inlined[next.id])
      continue;
    const Node& node = graph[next.id];
    if (is_made_from_positions(node) || node.op() == Op::dense || node.op() == Op::realign)
      recipe.inputs.insert(next.id);
    for (const NodeId operand : node.operands) {
      if (node.op() == Op::product) {
        recipe.inputs.insert(operand);
      } else {
        pending.push_back({operand, next.flipped != (node.op() == Op::transpose)});
      }
    }
  }
  return recipe;
}

}  // namespace dsl::detail
