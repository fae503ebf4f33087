// What the planner is asked to compute. It has no data: leaves are numbered slots.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "graph/machine.hpp"

namespace dsl::detail {

/// An input whose memory overlaps a target's.
struct Alias {
  int input = 0;
  bool same_origin = false;  ///< their first elements have one address and type
};

/// Existing storage that an output goes to.
struct Target {
  Layout layout;
  std::vector<Alias> aliases;
  Placement placement = Placement::aligned;
};

struct Program {
  DType stored_type(const Node& input) const { return input_types[input.operation.arguments[0]]; }

  Graph graph;
  Machine machine;
  /// As they are stored. A node has the type that it is computed in.
  std::vector<DType> input_types, output_types;
  std::vector<Layout> input_layouts;
  std::vector<Placement> input_placements;
  std::vector<NodeId> term_nodes;  ///< the node of each term that the user wrote, for their names
  std::vector<NodeId> written;     ///< the outputs as reports show them
  std::vector<NodeId> outputs;     ///< the same values, whose patterns may have cheaper formulas
  std::vector<std::optional<Target>> targets;  ///< one for each output
};

}  // namespace dsl::detail
