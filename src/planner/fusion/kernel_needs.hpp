// What a node asks of the kernel that computes it, and which such needs one kernel can meet.
#pragma once

#include <optional>

#include "planner/fusion/fusion.hpp"

namespace dsl::detail {

/// What a group's nodes require of its sweep.
struct Needs {
  DType dtype = DType::f32;
  bool has_rows = false;  ///< false while the group has only arithmetic on scalars
  Domain domain;
  bool sums_columns = false;
  bool has_dense_product = false;
  bool in_blocks = false;
  Extent independent_cols = 0;  ///< its nodes' columns, if no result mixes them; else 0
  bool only_realigns = false;
  int weight = 1;

  bool small = false;  ///< it is a batch kernel, not a sweep
  bool may_be_small = false;
  int matrices = 0;  ///< that it would then hold
};

/// Nothing for a dense product and the other operations that are steps of their own.
std::optional<Needs> needs_of(const Graph& graph, const Node& node, Fusing fusing);
std::optional<Needs> combined(const Needs& a, const Needs& b);

/// What only a batch kernel can fuse.
bool is_small_operation(const Graph& graph, const Node& node, Fusing fusing);
bool is_scalar_arithmetic(const Node& node);
bool fits_within(const Extents& shape, Index extent);
bool same_entries(const Domain& a, const Domain& b);

/// Whether a sweep may compute that operand of the node, or must read it from memory.
bool may_compute_operand(const Node& reader, std::size_t position);

/// Whether the reader needs the operand only in the row that the sweep is at.
bool reads_in_row(const Node& reader, std::size_t position, const Node& operand);

}  // namespace dsl::detail
