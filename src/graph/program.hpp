// What the planner is asked to compute. It has no data: leaves are numbered slots.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "graph/machine.hpp"
#include "graph/written_graph.hpp"

namespace dsl::detail {

/// An input whose memory overlaps a target's.
struct Alias {
  int input = 0;
  bool same_origin = false;  ///< their first elements have one address and type
};

/// Existing storage that an output goes to.
struct Target {
  Strides layout;
  std::vector<Alias> aliases;
  Placement placement = Placement::aligned;
  /// If set, only some rows are written: row e of the output goes where row e of this has its
  /// entry, if it has one.
  PatternId rows = no_pattern;
  bool adds_rows = false;  ///< to what they hold
};

/// Whether a plan runs once, as in `eval`, or is compiled to run many times.
enum class Use : bool { once, repeatedly };

struct Program {
  DType stored_type(attr::Slot input) const { return input_types[input.index]; }

  std::shared_ptr<Symbols> symbols;  ///< of the extents and strides below
  WrittenGraph written;
  Graph graph;  ///< the planner adds its nodes; the patterns are those of both graphs
  Machine machine;
  Use use = Use::once;

  /// As they are stored. A node has the type that it is computed in.
  std::vector<DType> input_types, output_types;
  std::vector<Strides> input_layouts;
  std::vector<Placement> input_placements;

  // These are nodes of the written graph.
  std::vector<NodeId> term_nodes;  ///< for each term, so that reports can show its name
  std::vector<NodeId> outputs;

  std::vector<std::optional<Target>> targets;  ///< one for each output
};

}  // namespace dsl::detail
