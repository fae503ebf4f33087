// Fusion: which nodes share a kernel, which are recomputed by their readers, and which are stored.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "ir/sweep.hpp"

namespace dsl::detail {

/// The nodes of one step, in ascending order.
struct Group {
  std::vector<NodeId> nodes;
  bool is_sweep = false;
  Domain domain;
  bool is_batch_kernel = false;  ///< of the domain, only the batch then counts
};

struct Fusion {
  std::vector<Group> groups;  ///< in an order that they can run in
  std::vector<bool> stored;   ///< for each node: whether its step writes it to memory
  std::vector<bool> carried;  ///< and whether that is only for the same row of later sweeps
  std::vector<bool> cheap;    ///< for each node: whether a sweep computes it in place of loading it
  std::vector<bool> only_maps;  ///< and whether a batch kernel does
};

enum class Fusing : std::uint8_t {
  never,  ///< every node that computes something is a group of its own
  where_it_pays,
  always,  ///< even where a library would be faster
};

Fusion fuse_nodes(const Graph& graph, std::span<const NodeId> outputs, Fusing fusing);

}  // namespace dsl::detail
