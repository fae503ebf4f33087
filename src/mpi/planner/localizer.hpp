// Turns a global program into this rank's. It works from the outputs down, and asks for each node
// through a *window*: the rows and the columns of it that are wanted here. A node that cannot be
// computed in that window is computed at home, and then moved.
//
// Nothing that shapes a transfer may depend on this rank's own sizes.
#pragma once

#include "mpi/planner/ownership.hpp"
#include "mpi/planner/rank_program.hpp"

namespace dsl::detail {

/// Some indices along an extent: all, this rank's own, or those and the ghosts of a halo.
struct IndexSet {
  const Partitioning* owned = nullptr;
  int halo = none;

  bool is_whole() const { return owned == nullptr; }
  bool is_extended() const { return halo != none; }
  auto operator<=>(const IndexSet&) const = default;
};

struct Window {
  IndexSet rows, cols;

  static Window of(const Distribution& home) { return {{home.rows}, {home.cols}}; }
  Window turned() const { return {cols, rows}; }
  auto operator<=>(const Window&) const = default;
};

class Localizer {
 public:
  Localizer(GlobalProgram& global, PatternShares& patterns);

  RankProgram run();
  /// Whether it has had to bring all of a distributed operand to each rank.
  bool gathers_operands() const { return gathers_operands_; }

 private:
  /// A halo that a pattern has, for an operand with some partition.
  struct HaloUse {
    RowPatternPtr pattern;
    ExtendedPattern* extended;
    bool is_always_empty;  ///< on every rank, as that of a diagonal is
    bool is_exchanged = false;
  };
  /// This rank's rows of a sparse node, and the columns that they were computed with.
  struct SparseRows {
    LocalId value;
    IndexSet cols;
  };

  LocalId at(NodeId id, const Window& window);

  // In dense_values.cpp. Each gives nothing if the node cannot be computed in that window.
  LocalId dense_at(NodeId id, const Window& window);
  std::optional<LocalId> computed_in(NodeId id, const Window& window);
  std::optional<LocalId> line_by_line(const Node& node, const Window& window);
  std::optional<LocalId> reduction_in(const Node& node, Axis axis, const Window& window);
  LocalId terms_of_total(const Node& total, const SparseRows& rows);
  std::optional<LocalId> product_in(const Node& node, const Window& window, LocalId mask = none);
  LocalId solution_of(NodeId id);
  JointSolve::Operand operand_of_solve(NodeId id, Window window);

  // In sparse_values.cpp.
  LocalId sparse_at(NodeId id, const Window& window);
  LocalId whole_sparse(NodeId id);
  SparseRows sparse_rows(NodeId id, const Partitioning& rows);
  std::optional<SparseRows> computed_rows(NodeId id, const Partitioning& rows);
  std::optional<SparseRows> sampled_rows(const Node& node, const Partitioning& rows);
  SparseRows entrywise_rows(const Node& node, const Partitioning& rows);
  SparseRows rows_with(const Node& node, const Window& window, std::vector<LocalId> operands);
  /// Extended for that operand if there is one. Otherwise as the pattern is stored.
  IndexSet columns_for(PatternId id, const Partitioning& rows,
                       const Partitioning* operand = nullptr);
  PatternPtr pattern_in(PatternId id, const Window& window);
  LocalId mask_in(PatternId id, const Window& window);

  // In moved_values.cpp. All work along rows.
  LocalId moved(LocalId value, const IndexSet& from, const IndexSet& to, NodeId subject);
  LocalId with_ghosts(LocalId own, int halo, NodeId subject);
  LocalId repartitioned(LocalId own, const Partitioning& from, const Partitioning& to,
                        NodeId subject);
  LocalId gathered(LocalId own, Index first, Index extent);
  LocalId combined(LocalId partial, Combination combination);
  /// The sum over ranks of `transpose * factor`, or with no factor of its `row_sum`. It is held by
  /// its columns.
  LocalId summed_by_column(const Node& node, NodeId transpose, const IndexSet& to,
                           LocalId factor = none);
  const Halo& exchanged(int halo);

  // In localizer.cpp.
  LocalOutput output_for(const Output& output, NodeId id);
  LocalId input_in(const Node& node, const Window& window);
  /// The node's own operation, on these operands.
  LocalId applied(const Node& node, const Window& window, std::vector<LocalId> operands,
                  LocalId mask = none);
  /// As much of a window as an operand has, which may be broadcast.
  Window within(const Node& node, NodeId operand, Window window) const;
  Shape shape_in(const Node& node, const Window& window) const;
  std::shared_ptr<const Shard> shard_of(const Node& node, const Window& window);

  GlobalProgram& global_;
  Graph& graph_;
  PatternShares& patterns_;
  Ownership owners_;
  RankProgram program_;
  bool gathers_operands_ = false;

  std::vector<HaloUse> halos_;
  std::map<std::tuple<PatternId, const Partitioning*, const Partitioning*>, int> halo_places_;
  std::map<std::pair<NodeId, Window>, LocalId> values_;
  std::map<std::pair<NodeId, const Partitioning*>, SparseRows> sparse_rows_;
  std::map<std::pair<PatternId, Window>, LocalId> masks_;
  std::map<std::pair<LocalId, int>, LocalId> extended_;
};

}  // namespace dsl::detail
