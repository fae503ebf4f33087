// Each column is an unknown, which depends on the other columns of its row in the transversal.
#include "runtime/solvers/direct/ordering/singletons.hpp"

#include <algorithm>

#include "runtime/patterns/csr.hpp"

namespace dsl::detail::direct {
namespace {

/// Those on which no cycle depends, each before those that it depends on.
template <class I>
Nodes unknowns_after_cycles(const Csr<I>& csr, const Nodes& row_of_column) {
  Nodes rows_left(csr.rows, 0), found;
  for (Index entry = 0; entry < csr.offsets[csr.rows]; ++entry) ++rows_left[csr.columns[entry]];
  for (Node col = 0; col < csr.rows; ++col) {
    if (rows_left[col] == 1) found.push_back(col);
  }
  for (Index at = 0; at < std::ssize(found); ++at) {
    for (const I col : csr.row(row_of_column[found[at]])) {
      if (--rows_left[col] == 1) found.push_back(static_cast<Node>(col));
    }
  }
  return found;
}

/// Those that depend on no cycle, each after those that it depends on. `skipped` are left out.
template <class I>
Nodes unknowns_before_cycles(const Csr<I>& csr, const Nodes& row_of_column, const Nodes& skipped) {
  enum class State : std::uint8_t { unseen, unsolved, solved };
  struct Visit {
    Node col, scanned = 0;
  };
  std::vector<State> states(csr.rows, State::unseen);
  for (const Node col : skipped) states[col] = State::unsolved;
  std::vector<Visit> path;
  Nodes found;
  const auto enter = [&](Node col) {
    states[col] = State::unsolved;
    path.push_back({col});
  };
  for (Node root = 0; root < csr.rows; ++root) {
    if (states[root] == State::unseen) enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      const auto row = csr.row(row_of_column[visit.col]);
      if (visit.scanned == std::ssize(row)) {
        states[visit.col] = State::solved;
        found.push_back(visit.col);
        path.pop_back();
        continue;
      }
      const auto needed = static_cast<Node>(row[visit.scanned++]);
      if (states[needed] == State::unseen) {
        enter(needed);
      } else if (states[needed] == State::unsolved && needed != visit.col) {
        path.clear();  // all of it depends on a cycle
      }
    }
  }
  return found;
}

}  // namespace

Singletons find_singletons(const Pattern& pattern, const Nodes& row_of_column) {
  Singletons singletons;
  const auto list = [&](const Nodes& columns, std::vector<Singletons::Pivot>& pivots) {
    pivots.reserve(columns.size());
    for (const Node col : columns) {
      const Node row = row_of_column[col];
      pivots.push_back({pattern.find(row, col), row, col});
      singletons.marked_rows.resize(pattern.rows());
      singletons.marked_rows[row] = 1;
    }
  };
  visit_csr(pattern, [&](const auto& csr) {
    Nodes last = unknowns_after_cycles(csr, row_of_column);
    std::ranges::reverse(last);
    list(last, singletons.last);
    list(unknowns_before_cycles(csr, row_of_column, last), singletons.first);
  });
  return singletons;
}

}  // namespace dsl::detail::direct
