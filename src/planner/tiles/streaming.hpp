// Which large matrices are streamed, and which nodes drain them into something small.
#pragma once

#include <compare>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace dsl::detail {

/// A matrix with more elements is streamed even where storing it would be faster.
inline constexpr double most_stored_for_speed = 1 << 23;

struct Streaming {
  /// For each node: whether a tile kernel that reads it computes it.
  std::vector<bool> inlined;
  /// Whether a kernel should: it is or holds a matrix that is far larger than its sources.
  std::vector<bool> implicit;
  /// Whether it is the transpose of the matrix that it is mostly made from.
  std::vector<bool> flipped;
  /// For a node that makes something small of an implicit matrix: which operand that is.
  std::vector<std::optional<std::size_t>> drained;
};

/// Which readers count as drains. Each has those before it.
enum class Drains : std::uint8_t {
  in_row_forms,
  as_written,
  with_batch_sums,
};

/// Matrices with fewer elements than `least_size` are stored.
Streaming find_streaming(const Graph& graph, std::span<const NodeId> outputs, double least_size,
                         Drains drains);

/// A node, or its transpose.
struct Oriented {
  NodeId id = 0;
  bool flipped = false;

  auto operator<=>(const Oriented&) const = default;
};

/// What computing a matrix in tiles takes.
struct TileRecipe {
  /// Whether one kernel can hold it.
  bool fits() const;
  void add(const TileRecipe& other);

  std::set<Oriented> inlined;
  std::set<Oriented> loaded;  ///< element by element
  std::set<NodeId> inputs;    ///< factors, generators and masks
};

/// It stops early once it no longer fits.
TileRecipe recipe_for(const Graph& graph, const std::vector<bool>& inlined, Oriented matrix);

}  // namespace dsl::detail
