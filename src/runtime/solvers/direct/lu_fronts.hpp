// Multifrontal LU on the pattern of A + A.t(). A column with no good pivot in its front is delayed:
// it joins the parent's candidates, with a row.
#pragma once

#include <vector>

#include "runtime/solvers/direct/front_schedule.hpp"
#include "runtime/solvers/direct/substitution.hpp"

namespace dsl::detail::direct {

/// L, or the transpose of U. Its rows are numbered in the order that the pivots were taken.
template <class T>
struct PivotedTriangle {
  static Index bytes_for(const FrontTree& tree) {
    return tree.structure.bytes() + tree.size() * Index{sizeof(Node)} +
           tree.fronts() * Index{sizeof(T*)};
  }

  explicit PivotedTriangle(const FrontTree& tree)
      : order(tree.size()), structure(tree.structure), panels(tree.fronts()) {}

  LowerTriangle<T> view() const { return {structure, panels.data()}; }

  Nodes order;  ///< the matrix's row, or column, for each pivot
  FactorStructure structure;
  std::vector<const T*> panels;
};

template <class T>
struct LuFactors {
  explicit LuFactors(const FactorPlan& plan) : lower(plan.tree), upper(plan.tree) {
    for (const FrontSchedule::Lane& lane : plan.schedule.lanes)
      stores.emplace_back(lane.panels, plan.account);
  }

  std::vector<PanelStore<T>> stores;  ///< one for each lane
  PivotedTriangle<T> lower, upper;
};

struct LuStrategy {
  /// Whether it carries on when a front is far larger than the analysis predicts.
  bool bears_delays = false;
  Pivoting pivoting = Pivoting::partial;
};

/// Factors one matrix after another.
template <class T>
class LuFronts {
 public:
  static constexpr int too_many_delays = -1, too_much_growth = -2;

  static Index bytes_for(const FactorPlan& plan);
  explicit LuFronts(const FactorPlan& plan);

  /// Each row's norm must be at most 1. Returns 0, or a row, from 1, at which the matrix proved
  /// singular, or one of the reasons above to try another strategy.
  int factor(const T* values, LuStrategy strategy, LuFactors<T>& factors);

 private:
  /// What became of a front's own and inherited candidates.
  struct Outcome {
    Node delayed() const { return candidates - pivots; }

    Node candidates = 0, pivots = 0;
    const Node* names = nullptr;  ///< of the candidates' rows, and then of their columns
  };

  int factor_front(Node front, const T* values, LuStrategy strategy, LuFactors<T>& factors);
  void assemble(Node front, const T* values, DenseFront<T> dense, Node* names);
  void store(Node front, DenseFront<T> dense, LuFactors<T>& factors);
  void number_pivots(bool of_columns, PivotedTriangle<T>& triangle);

  FactorPlan plan_;
  FrontWorkspace<T> workspace_;
  std::vector<Outcome> outcomes_;
  std::vector<PanelStore<Node>> names_;  ///< one for each lane
  std::vector<Numbers<Node>> places_;    ///< likewise
  Nodes pivot_of_;
};

}  // namespace dsl::detail::direct
