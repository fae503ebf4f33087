// Making the `tiles` node of a group of drains.
#pragma once

#include "planner/tiles/tile_groups.hpp"

namespace dsl::detail {

/// `forms` has the new node for each old one that the group loads, and gets those of its drains.
void build_tiles(Graph& graph, const Streaming& streaming, std::span<const int> ready_at,
                 const TileGroup& group, std::vector<NodeId>& forms);

}  // namespace dsl::detail
