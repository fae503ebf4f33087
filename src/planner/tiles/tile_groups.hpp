// Which drains share a tile kernel, and in what order the kernels run.
#pragma once

#include "graph/machine.hpp"
#include "graph/tile_program.hpp"
#include "planner/tiles/streaming.hpp"

namespace dsl::detail {

struct Drain {
  NodeId id = 0;
  TileResult::Code code = TileResult::Code::row;

  /// As the kernel goes through it.
  Oriented matrix(const Graph& graph) const {
    return {graph[id].operands[0], code == TileResult::Code::transposed_product};
  }
};

/// The elements that a kernel goes through.
struct TileMask {
  Extents shape;
  PatternId pattern = no_pattern;

  bool operator==(const TileMask&) const = default;
};

struct TileGroup {
  int stage = 0;  ///< kernels of one stage are independent
  TileMask mask = {};
  std::vector<Drain> drains = {};
  TileRecipe recipe = {};
};

struct TileGroups {
  std::vector<TileGroup> groups;  ///< by stage
  /// For each node: the first stage that can load it. A kernel of an earlier one that needs it has
  /// the reductions that it is made from, and computes it.
  std::vector<int> ready_at;
};

TileGroups group_drains(Graph& graph, std::span<const NodeId> outputs, const Streaming& streaming,
                        const Machine& machine);

}  // namespace dsl::detail
