#include "runtime/solvers/direct/lu_fronts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <type_traits>

namespace dsl::detail::direct {
namespace {

/// Whether U has an entry so large that refinement might not make up for the digits that it cost.
template <class T>
bool has_grown(DenseFront<T> dense, Index candidates) {
  constexpr T most = std::is_same_v<T, float> ? 0x1p12 : 0x1p26;
  int grown = 0;
  for (Index col = 0; col < dense.order; ++col) {
    // Multipliers are small, so they need not be left out.
    for (const T value : std::span(dense.at(0, col), candidates))
      grown |= std::abs(value) <= most ? 0 : 1;
  }
  return grown != 0;
}

}  // namespace

template <class T>
Index LuFronts<T>::bytes_for(const FactorPlan& plan) {
  return saturating_sum(
      FrontWorkspace<T>::bytes_for(plan),
      plan.tree.fronts() * Index{sizeof(Outcome)} + plan.tree.size() * Index{3 * sizeof(Node)});
}

template <class T>
LuFronts<T>::LuFronts(const FactorPlan& plan)
    : plan_(plan), workspace_(plan), outcomes_(plan.tree.fronts()), pivot_of_(plan.tree.size()) {
  const Nodes& first_pivot = plan.tree.structure.first_pivot;
  for (const FrontSchedule::Lane& lane : plan.schedule.lanes) {
    Index pivots = 0;
    for (const auto [first, last] : lane.fronts) pivots += first_pivot[last] - first_pivot[first];
    names_.emplace_back(2 * pivots, plan.account);
    places_.emplace_back().reserve(lane.largest_order, plan.account);
  }
  plan.account.add(bytes_in(outcomes_, pivot_of_));
}

template <class T>
int LuFronts<T>::factor(const T* values, LuStrategy strategy, LuFactors<T>& factors) {
  for (PanelStore<T>& panels : factors.stores) panels.clear();
  for (PanelStore<Node>& names : names_) names.clear();
  const int code = workspace_.for_each_front(
      [&](Node front) { return factor_front(front, values, strategy, factors); });
  if (code != 0) return code;
  number_pivots(false, factors.lower);
  number_pivots(true, factors.upper);
  return 0;
}

template <class T>
int LuFronts<T>::factor_front(Node front, const T* values, LuStrategy strategy,
                              LuFactors<T>& factors) {
  const FrontTree& tree = plan_.tree;
  const Index own = tree.structure.pivots(front), border = tree.structure.border(front);
  Index candidates = own;
  for (Node child = tree.first_child[front]; child != no_node; child = tree.next_sibling[child])
    candidates += outcomes_[child].delayed();
  if (!strategy.bears_delays && candidates - own > 64 + 2 * (own + border)) return too_many_delays;

  const DenseFront<T> dense = workspace_.room_for(front, candidates + border);
  Node* const names = names_[plan_.schedule.lane_of[front]].take(2 * candidates, plan_.account);
  assemble(front, values, dense, names);
  const Index pivots =
      eliminate_lu(dense, candidates, strategy.pivoting, names, names + candidates);
  if (strategy.pivoting == Pivoting::partial && has_grown(dense, candidates))
    return too_much_growth;
  for (Index col = pivots; col < candidates; ++col) {
    // No later pivot can change a column of zeros.
    const auto is_nonzero = [](T value) { return value < 0 || value > 0; };
    if (border == 0 || std::none_of(dense.at(pivots, col), dense.at(dense.order, col), is_nonzero))
      return tree.column_order[names[candidates + col]] + 1;
  }
  outcomes_[front] = {static_cast<Node>(candidates), static_cast<Node>(pivots), names};
  store(front, dense, factors);
  return 0;
}

/// The children's delayed rows and columns go between the front's own and its border.
template <class T>
void LuFronts<T>::assemble(Node front, const T* values, DenseFront<T> dense, Node* names) {
  const FrontTree& tree = plan_.tree;
  const Node own = tree.structure.pivots(front);
  const Node candidates = static_cast<Node>(dense.order) - tree.structure.border(front);
  const auto moved = [&](Node place) { return place < own ? place : place + candidates - own; };
  std::iota(names, names + own, tree.structure.first_pivot[front]);
  std::copy_n(names, own, names + candidates);
  parallel_for(
      dense.order, static_cast<double>(dense.order * dense.order) / 4,
      [&](Index first, Index last) { std::fill(dense.at(0, first), dense.at(0, last), T{0}); });
  for (const FrontTree::Entry& entry : tree.entries_of(front))
    *dense.at(moved(entry.row), moved(entry.col)) = values[entry.source];

  Numbers<Node>& room = places_[plan_.schedule.lane_of[front]];
  room.reserve(dense.order, plan_.account);
  Node* const places = room.data();
  Node next = own;
  for (Node child = tree.first_child[front]; child != no_node; child = tree.next_sibling[child]) {
    const Outcome& outcome = outcomes_[child];
    const Node delayed = outcome.delayed(), border = tree.structure.border(child);
    for (Node at = 0; at < delayed; ++at, ++next) {
      places[at] = next;
      names[next] = outcome.names[outcome.pivots + at];
      names[candidates + next] = outcome.names[outcome.candidates + outcome.pivots + at];
    }
    std::transform(tree.places_in_parent(child), tree.places_in_parent(child) + border,
                   places + delayed, moved);
    const Index order = delayed + border;
    const T* const update = workspace_.update_of(child);
    for_each_column(order, order, [&](Index col) {
      const T* const from = update + col * order;
      T* const to = dense.at(0, places[col]);
      for (Index row = 0; row < order; ++row) to[places[row]] += from[row];
    });
  }
}

template <class T>
void LuFronts<T>::store(Node front, DenseFront<T> dense, LuFactors<T>& factors) {
  const Index order = dense.order, pivots = outcomes_[front].pivots, rest = order - pivots;
  const Index numbers = panel_numbers(order, pivots);
  T* const lower = factors.stores[plan_.schedule.lane_of[front]].take(2 * numbers, plan_.account);
  T* const upper = lower + numbers;
  for_each_column(2 * order, pivots, [&](Index pivot) {
    const Index start = panel_numbers(order, pivot);
    std::copy(dense.at(pivot, pivot), dense.at(order, pivot), lower + start);
    lower[start] = 1;
    for (Index col = pivot; col < order; ++col) upper[start + col - pivot] = *dense.at(pivot, col);
  });
  T* const update = workspace_.push_update(front, rest * rest);
  for_each_column(rest, rest, [&](Index col) {
    std::copy_n(dense.at(pivots, pivots + col), rest, update + col * rest);
  });
  factors.lower.panels[front] = lower;
  factors.upper.panels[front] = upper;
}

/// A delayed row needs no ghost, as only one part of a solve has it.
template <class T>
void LuFronts<T>::number_pivots(bool of_columns, PivotedTriangle<T>& triangle) {
  const FrontTree& tree = plan_.tree;
  const FactorStructure& predicted = tree.structure;
  const Nodes& original = of_columns ? tree.column_order : tree.row_order;
  const auto names_in = [&](const Outcome& outcome) {
    return outcome.names + (of_columns ? outcome.candidates : 0);
  };
  FactorStructure& structure = triangle.structure;
  Node pivot = 0;
  for (Node front = 0; front < tree.fronts(); ++front) {
    const Outcome& outcome = outcomes_[front];
    for (const Node name : std::span(names_in(outcome), outcome.pivots)) {
      triangle.order[pivot] = original[name];
      pivot_of_[name] = pivot++;
    }
    structure.first_pivot[front + 1] = pivot;
    structure.border_offsets[front + 1] =
        structure.border_offsets[front] + outcome.delayed() + predicted.border(front);
  }

  const Index bytes_before = structure.bytes();
  structure.border_rows.reserve(structure.border_offsets.back());
  structure.border_rows.resize(structure.border_offsets.back());
  plan_.account.add(structure.bytes() - bytes_before);
  const auto renumbered = [&, n = tree.size()](Node name) {
    return name < n ? pivot_of_[name] : name;
  };
  parallel_for_each(
      tree.fronts(), static_cast<double>(structure.border_rows.size()), [&](Index front) {
        const Outcome& outcome = outcomes_[front];
        Node* const border = std::transform(
            names_in(outcome) + outcome.pivots, names_in(outcome) + outcome.candidates,
            structure.border_rows.data() + structure.border_offsets[front], renumbered);
        std::transform(predicted.border_rows.data() + predicted.border_offsets[front],
                       predicted.border_rows.data() + predicted.border_offsets[front + 1], border,
                       renumbered);
      });
  std::ranges::transform(predicted.ghosts, structure.ghosts.begin(), renumbered);
}

template class LuFronts<float>;
template class LuFronts<double>;

}  // namespace dsl::detail::direct
