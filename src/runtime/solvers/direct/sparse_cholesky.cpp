#include "runtime/solvers/direct/sparse_cholesky.hpp"

#include <algorithm>

#include "runtime/solvers/direct/substitution.hpp"

namespace dsl::detail::direct {
namespace {

template <class T>
void clear_lower_triangle(DenseFront<T> dense) {
  if (dense.order <= 32) {
    std::fill_n(dense.data, dense.order * dense.leading, T{0});
    return;
  }
  for_each_column(dense.order / 2, dense.order, [&](Index col) {
    // Vectors reach a little above the diagonal.
    std::fill(dense.at(std::max<Index>(col - Wide<T>::lanes, 0), col), dense.at(0, col + 1), T{0});
  });
}

/// Adds a child's update, which is packed like a panel.
template <class T>
void extend_add_lower(const T* update, const Node* places, Index order, DenseFront<T> dense) {
  for_each_column(order / 2, order, [&](Index col) {
    const T* const from = update + panel_numbers(order, col) - col;
    T* const to = dense.at(0, places[col]);
    for (Index row = col; row < order; ++row) to[places[row]] += from[row];
  });
}

/// Calls `body(place, row)` with each row of `matrix` in that order, which has no locality.
template <class T, class Body>
void for_each_row_in_order(StridedMatrix<T> matrix, const Nodes& order, const Body& body) {
  constexpr Index ahead = 16;
  parallel_for(matrix.rows, static_cast<double>(matrix.rows * matrix.cols),
               [&](Index place, Index last) {
                 for (; place < last; ++place) {
                   const Index later = order[std::min(place + ahead, last - 1)];
                   __builtin_prefetch(&matrix(later, 0));
                   __builtin_prefetch(&matrix(later, matrix.cols - 1));
                   body(place, &matrix(order[place], 0));
                 }
               });
}

template <class T>
void gather_block(StridedMatrix<T> b, const Nodes& order, T* block, Index width) {
  with_block_width<T>(width, [&](auto constant) {
    for_each_row_in_order(b, order, [=](Index place, const T* row) {
      for (Index col = 0; col < constant; ++col)
        block[place * constant + col] = col < b.cols ? row[col * b.col_stride] : T{0};
    });
  });
}

template <class T>
void scatter_block(const T* block, Index width, const Nodes& order, StridedMatrix<T> x) {
  for_each_row_in_order(x, order, [=](Index place, T* row) {
    for (Index col = 0; col < x.cols; ++col) row[col * x.col_stride] = block[place * width + col];
  });
}

}  // namespace

template <class T>
Index SparseCholesky<T>::extra_bytes(const FactorPlan& plan) {
  return plan.tree.fronts() * Index{sizeof(T*)};
}

template <class T>
Index SparseCholesky<T>::solve_bytes(const FrontTree& tree, Index width) {
  return (tree.size() + std::ssize(tree.structure.ghosts)) * width * Index{sizeof(T)};
}

template <class T>
SparseCholesky<T>::SparseCholesky(const FactorPlan& plan) : panels_(plan.tree.fronts()) {
  for (const FrontSchedule::Lane& lane : plan.schedule.lanes)
    stores_.emplace_back(lane.panels, plan.account);
  plan.account.add(extra_bytes(plan));
}

template <class T>
int SparseCholesky<T>::factor(const FactorPlan& plan, const T* values, Workspace& workspace) {
  for (PanelStore<T>& store : stores_) store.clear();
  return workspace.for_each_front(
      [&](Node front) { return factor_front(plan, front, values, workspace); });
}

template <class T>
int SparseCholesky<T>::factor_front(const FactorPlan& plan, Node front, const T* values,
                                    Workspace& workspace) {
  const FrontTree& tree = plan.tree;
  const Index pivots = tree.structure.pivots(front), border = tree.structure.border(front);
  const Index order = pivots + border;
  const DenseFront<T> dense = workspace.room_for(front, order);
  clear_lower_triangle(dense);
  for (const FrontTree::Entry& entry : tree.entries_of(front))
    *dense.at(entry.row, entry.col) = values[entry.source];
  for (Node child = tree.first_child[front]; child != no_node; child = tree.next_sibling[child]) {
    extend_add_lower(workspace.update_of(child), tree.places_in_parent(child),
                     tree.structure.border(child), dense);
  }

  if (const Index done = eliminate_cholesky(dense, pivots); done < pivots)
    return tree.row_order[tree.structure.first_pivot[front] + done] + 1;

  T* const panel =
      stores_[plan.schedule.lane_of[front]].take(panel_numbers(order, pivots), plan.account);
  T* const update = workspace.push_update(front, panel_numbers(border, border));
  for_each_column(order / 2, order, [&](Index col) {
    std::copy(dense.at(col, col), dense.at(order, col),
              col < pivots ? panel + panel_numbers(order, col)
                           : update + panel_numbers(border, col - pivots));
  });
  panels_[front] = panel;
  return 0;
}

template <class T>
void SparseCholesky<T>::solve(const FactorPlan& plan, StridedMatrix<T> b, StridedMatrix<T> x,
                              bool /*transposed*/, std::byte* workspace) const {
  const FrontTree& tree = plan.tree;
  T* const block = reinterpret_cast<T*>(workspace);
  const Index width = block_width<T>(x.cols);
  const LowerTriangle<T> lower{tree.structure, panels_.data()};
  gather_block(b, tree.row_order, block, width);
  substitute(lower, lower, tree.solve_parts, block, width);
  scatter_block(block, width, tree.row_order, x);
}

template <class T>
double SparseCholesky<T>::logdet(const FactorPlan& plan) const {
  return 2 * log_of_diagonal(LowerTriangle<T>{plan.tree.structure, panels_.data()});
}

template class SparseCholesky<float>;
template class SparseCholesky<double>;

}  // namespace dsl::detail::direct
