// Pothen and Fan's method: rounds of disjoint depth-first searches for augmenting paths, which look
// ahead for a free column, and scan the rows in alternate directions.
#include "runtime/solvers/direct/ordering/transversal.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/patterns/csr.hpp"

namespace dsl::detail::direct {
namespace {

template <class I>
class PathSearch {
 public:
  PathSearch(const Csr<I>& csr, Nodes& row_of_column)
      : csr_(csr),
        row_of_column_(row_of_column),
        ahead_(csr.offsets, csr.offsets + csr.rows),
        round_of_column_(csr.rows, 0) {}

  bool augment_from(Node root, Node round) {
    path_.assign(1, {root});
    while (!path_.empty()) {
      Visit& visit = path_.back();
      visit.column = free_column(visit.row);
      if (visit.column != no_node) {
        for (const Visit& step : path_) row_of_column_[step.column] = step.row;
        return true;
      }
      visit.column = unvisited_column(visit, round);
      if (visit.column == no_node) {
        path_.pop_back();
      } else {
        path_.push_back({row_of_column_[visit.column]});
      }
    }
    return false;
  }

 private:
  struct Visit {
    Node row, scanned = 0, column = no_node;
  };

  Node free_column(Node row) {
    for (I& entry = ahead_[row]; entry < csr_.offsets[row + 1]; ++entry) {
      const auto column = static_cast<Node>(csr_.columns[entry]);
      if (row_of_column_[column] == no_node) return column;
    }
    return no_node;
  }

  Node unvisited_column(Visit& visit, Node round) {
    const auto row = csr_.row(visit.row);
    while (visit.scanned < std::ssize(row)) {
      const Index at = visit.scanned++;
      const auto column = static_cast<Node>(row[round % 2 == 1 ? at : std::ssize(row) - 1 - at]);
      if (std::exchange(round_of_column_[column], round) != round) return column;
    }
    return no_node;
  }

  const Csr<I>& csr_;
  Nodes& row_of_column_;
  std::vector<I> ahead_;
  Nodes round_of_column_;
  std::vector<Visit> path_;
};

}  // namespace

Transversal maximum_transversal(const Pattern& pattern) {
  Transversal found{Nodes(pattern.rows(), no_node)};
  visit_csr(pattern, [&](const auto& csr) {
    Nodes unmatched;
    for (Node row = 0; row < csr.rows; ++row) {
      if (std::ranges::binary_search(csr.row(row), row)) {
        found.row_of_column[row] = row;
      } else {
        unmatched.push_back(row);
      }
    }
    if (unmatched.empty()) return;
    PathSearch search(csr, found.row_of_column);
    Node round = 1;
    while (std::erase_if(unmatched, [&](Node row) { return search.augment_from(row, round); }) > 0)
      ++round;
    if (!unmatched.empty()) found.unmatched_row = unmatched.front();
  });
  return found;
}

}  // namespace dsl::detail::direct
