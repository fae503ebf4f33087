// Where each stored node lives: in a leaf's buffer, an output, or a temporary.
#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "graph/program.hpp"
#include "ir/operand.hpp"

namespace dsl::detail {

/// A computed node that is written straight into an output, which may be a view of it.
struct OutputPlacement {
  NodeId node = none;
  bool transposed = false;
  bool is_values = false;  ///< the node is the column of a sparse output's values
};

/// Where an operand of a stack or a reshape goes: a dense region, or a corner of a sparse whole.
struct Place {
  Operand region;
  Extents corner = {0, 0, 0};
};

class BufferAssignment {
 public:
  /// Outputs marked `staged` get a temporary, to be copied to their target at the end.
  BufferAssignment(const Program& program, std::span<const NodeId> outputs,
                   std::span<const NodeId> roots, const std::vector<bool>& stored,
                   std::span<const OutputPlacement> placements, const std::vector<bool>& staged);

  /// How to read a stored node, a leaf, or a view of either.
  const Operand& of(NodeId id) const { return operands_[id]; }
  /// How to read a view of a node that has its place.
  Operand viewed(const Node& view);

  /// How the step that computes a node writes it.
  Operand destination(NodeId id) const;
  /// Where the step of a node writes its results after the first. A decomposition has none for
  /// vectors that nothing reads.
  const std::vector<Operand>& further_results(NodeId id);
  /// How a `realign` node reads its operand.
  Operand realigned_source(const Node& node);
  /// How a `gather` node reads its operand: in the list's order, or by the columns of a pattern.
  Operand listed_source(const Node& gather, PatternId by_columns_of = no_pattern);
  /// One for each operand of a stack or a reshape.
  std::vector<Place> places_in(NodeId id) const;
  /// The elements of a `paste` node that its part changes.
  Operand pasted_region(NodeId id);

  /// A new row-major temporary with the shape and pattern of `like`, in its compute type.
  Operand temporary_for(const Operand& like);

  /// Where output `index` is computed, and where it ends up. These differ if it is staged.
  const Operand& computed_output(std::size_t index) const { return computed_outputs_[index]; }
  const Operand& final_output(std::size_t index) const { return final_outputs_[index]; }

  std::vector<Buffer> buffers;
  std::vector<IndexMapFormula> index_maps;

 private:
  Operand add_buffer(Buffer::Role role, int slot, const Node& node,
                     const Strides* layout = nullptr);
  int index_map_for(const IndexMapFormula& formula);
  Operand leaf(const Node& node);
  void place_operands(NodeId id, std::span<const int> readers);

  const Program& program_;
  std::vector<Operand> operands_;
  std::vector<Operand> computed_outputs_;
  std::vector<Operand> final_outputs_;
  std::map<NodeId, std::vector<Operand>> further_results_;
  std::set<NodeId> read_further_;  ///< the nodes of which a further result's values are read
  std::map<IndexMapFormula, int> index_map_ids_;
  std::map<NodeId, Extents> corners_;  ///< of the sparse stacks that are placed in others
};

Operand transposed(const Operand& dense);

/// The positions of a generator node, as an operand with no buffer.
Operand positions_of(const Node& generator);

}  // namespace dsl::detail
