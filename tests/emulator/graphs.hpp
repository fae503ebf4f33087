// Graphs as they are built. Each function throws a `Violation` where a rule is broken.
#pragma once

#include <memory>

#include "emulator/schedule.hpp"

namespace sparsefuse_test::emulator {

/// A node that runs `body` while its handle's value is not 0.
struct Loop {
  CUgraphConditionalHandle handle;
  /// The driver's to keep, as `phGraph_out` points to it.
  CUgraph body;
};

struct GraphNode {
  CUgraphNode handle;
  Work work;
  std::shared_ptr<Loop> loop = nullptr;
};

struct Condition {
  int device;
  /// What each launch starts with. Otherwise that is undefined.
  std::optional<unsigned> initial;
  bool has_node = false;
};

using Conditions = std::map<CUgraphConditionalHandle, Condition>;
/// The last one to go calls the object's destructor.
using UserObjectReference = std::shared_ptr<void>;

struct Graph {
  /// Checks a caller's list of this graph's nodes.
  std::vector<CUgraphNode> dependencies(const CUgraphNode* given, const CUgraphEdgeData* edges,
                                        std::size_t count) const;
  std::vector<std::size_t> places_of(const std::vector<CUgraphNode>& handles) const;
  /// For each node, whether it is one of these or they depend on it.
  std::vector<bool> ancestry_of(const std::vector<CUgraphNode>& handles) const;

  std::vector<GraphNode> nodes;
  /// For each node, the places of those on which it depends.
  std::vector<std::vector<std::size_t>> before;
  Conditions conditions;
  std::vector<UserObjectReference> user_objects;
  /// Null unless this is the body of a conditional node, which is on `device`.
  CUgraph parent = nullptr;
  int device = 0;
  bool is_being_captured = false;
  /// By a capture that was invalidated.
  bool is_spoiled = false;
};

CUgraph create_graph();
Graph& graph_of(CUgraph handle);
/// After a capture into it was invalidated. The manual lets the driver destroy it then, so the
/// emulator does, with all of which it is a body, unless another capture still needs those.
void spoil_graph(CUgraph handle);
CUgraphNode add_node(CUgraph graph, const std::vector<CUgraphNode>& dependencies, Work work);

/// What a kernel's `cudaGraphSetConditional` does. It never throws, as a kernel cannot.
void set_condition(unsigned long long handle, unsigned value);

}  // namespace sparsefuse_test::emulator
