#include "graph/gradients/part_cotangents.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "graph/build.hpp"

namespace dsl::detail {
namespace {

using Parts = std::vector<PartCotangent>;

struct Piece {
  Box box;
  NodeId node;
};

/// The sum of dense pieces. It is broadcast along each extent that all span and none varies in.
NodeId dense_sum_of(Graph& graph, const Node& node, const std::vector<Piece>& pieces) {
  Extents shape = node.shape;
  for (const auto extent : all_extents) {
    const auto is_uniform = [&](const Piece& piece) {
      return piece.box.shape.*extent == node.shape.*extent && graph[piece.node].shape.*extent == 1;
    };
    if (std::ranges::all_of(pieces, is_uniform)) shape.*extent = 1;
  }
  NodeId total = constant(graph, node.dtype, 0, shape);
  for (const Piece& piece : pieces) {
    const Box box = piece.box.in_broadcast(shape);
    total = pasted(graph, Function::add, total,
                   spread_over(graph, {{}, node.dtype, box.shape}, piece.node), box.first);
  }
  return total;
}

/// The sum of sparse members of a batch, on the union of their patterns.
NodeId sparse_sum_of(Graph& graph, const Node& node, const std::vector<Piece>& members) {
  PatternId pattern = graph[members.front().node].pattern;
  for (const Piece& member : members)
    pattern = graph.patterns.unite(pattern, graph[member.node].pattern);
  NodeId total = constant(graph, node.dtype, 0, node.shape, pattern);
  for (const Piece& member : members)
    total = pasted(graph, Function::add, total, member.node, member.box.first);
  return total;
}

/// True only if the parts, which are in order, are whole slabs with no gap between them.
bool reach_everything(const Graph& graph, const Node& node, const Parts& parts) {
  Box covered = parts.front().box;
  for (const auto& [box, term] : parts) {
    if (term.reach || (graph[term.value].sparse() && graph[term.value].pattern != node.pattern))
      return false;
    const Box both = covered.around(box);
    const auto differs = [&, &next = box](auto extent) {
      return next.first.*extent != covered.first.*extent || next.end(extent) != covered.end(extent);
    };
    if (std::ranges::count_if(all_extents, differs) > 1) return false;
    const auto leaves_gap = [&, &next = box](auto extent) {
      return next.first.*extent > covered.end(extent) || covered.first.*extent > next.end(extent);
    };
    if (std::ranges::any_of(all_extents, leaves_gap)) return false;
    covered = both;
  }
  return covered.shape == node.shape;
}

/// Parts that are all dense, or all sparse members, each added in place to a whole of zeros.
CotangentTerm pasted_together(Graph& graph, const Node& node, const Parts& parts) {
  const auto sum = graph[parts.front().term.value].sparse() ? sparse_sum_of : dense_sum_of;
  std::vector<Piece> values, reaches;
  for (const auto& [box, term] : parts) values.push_back({box, term.value});
  if (reach_everything(graph, node, parts)) return {sum(graph, node, values)};
  for (const auto& [box, term] : parts) reaches.push_back({box, term.reach_node(graph)});
  return {sum(graph, node, values), sum(graph, node, reaches), true};
}

/// A block's sparse term as one of a box around the block.
CotangentTerm placed_in(Graph& graph, const Box& outer, const PartCotangent& part) {
  const Box box = part.box.within(outer);
  return part.term.moved(graph, [&](NodeId term) {
    return shifted(graph, term, -box.first.rows, -box.first.cols, outer.shape.rows,
                   outer.shape.cols);
  });
}

/// Blocks are added in pairs, each within the box around it: a pattern has an offset for each row.
PartCotangent merged(Graph& graph, std::span<const PartCotangent> blocks) {
  if (blocks.size() == 1) return blocks.front();
  const PartCotangent a = merged(graph, blocks.first(blocks.size() / 2));
  const PartCotangent b = merged(graph, blocks.subspan(blocks.size() / 2));
  const Box both = a.box.around(b.box);
  const CotangentTerm first = placed_in(graph, both, a);
  return {both, sum_of(graph, first, placed_in(graph, both, b))};
}

}  // namespace

std::vector<CotangentTerm> assembled(Graph& graph, const Node& node, const Parts& parts) {
  Parts dense_blocks, sparse_blocks;
  // Members are grouped by form, so that a broadcast term stays one.
  std::map<std::array<Extent, 3>, Parts> members;
  Parts in_order = parts;
  std::ranges::stable_sort(in_order, std::less<>(), &PartCotangent::box);
  for (const PartCotangent& part : in_order) {
    const Node& term = graph[part.term.value];
    if (part.box.shape.batch != node.shape.batch) {
      members[{term.sparse() ? 1 : 0, term.shape.rows, term.shape.cols}].push_back(part);
    } else if (term.sparse()) {
      sparse_blocks.push_back(part);
    } else {
      dense_blocks.push_back(part);
    }
  }

  std::vector<CotangentTerm> terms;
  terms.reserve(members.size() + 2);
  for (const auto& [form, group] : members) terms.push_back(pasted_together(graph, node, group));
  if (!dense_blocks.empty()) terms.push_back(pasted_together(graph, node, dense_blocks));
  if (!sparse_blocks.empty())
    terms.push_back(placed_in(graph, Box::all_of(node.shape), merged(graph, sparse_blocks)));
  return terms;
}

}  // namespace dsl::detail
