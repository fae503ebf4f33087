// The orderings of the direct solvers, and the fill that is predicted for them.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <vector>

#include "fixtures/hard_systems.hpp"
#include "runtime/solvers/direct/ordering/elimination_tree.hpp"
#include "runtime/solvers/direct/ordering/minimum_degree.hpp"
#include "runtime/solvers/direct/ordering/nested_dissection.hpp"

namespace sparsefuse_test::hard {
namespace {

namespace direct = dsl::detail::direct;

direct::Adjacency adjacency_of(const Entries& a) {
  const dsl::Sparse<float> matrix = sparse<float>(a);
  return direct::adjacency_of_lower_triangle(*dsl::detail::Internals::term(matrix)->array.pattern);
}

/// Eliminates each node in turn, by handing its later neighbours on to the first of them.
direct::Nodes counts_by_elimination(const direct::Adjacency& graph, const direct::Nodes& order) {
  const direct::Nodes place = direct::inverse_of(order);
  std::vector<std::set<direct::Node>> columns(order.size());
  direct::Nodes counts;
  for (direct::Node col = 0; col < graph.size(); ++col) {
    std::set<direct::Node>& rows = columns[col];
    for (const direct::Node other : graph.of(order[col])) rows.insert(place[other]);
    rows.erase(rows.begin(), rows.upper_bound(col));
    counts.push_back(static_cast<direct::Node>(rows.size()) + 1);
    if (!rows.empty()) columns[*rows.begin()].merge(rows);
  }
  return counts;
}

TEST(Ordering, ListsEachNodeOnceAndPredictsItsFill) {
  Dice dice(1);
  for (const Entries& a :
       {diagonal(1, 1), diagonal(300, 1), grid({700}), grid({20, 30}),
        bordered(diagonal(300, 1), 1), in_blocks(grid({6, 5, 5}), 3),
        in_blocks(diagonal(1, 1), 110), power_law(500, dice),
        side_by_side(side_by_side(grid({7, 7, 7}), diagonal(40, 1)), grid({15, 15}))}) {
    const direct::Adjacency graph = adjacency_of(a);
    direct::Nodes all(a.n);
    std::iota(all.begin(), all.end(), 0);
    for (direct::Nodes order :
         {direct::minimum_degree_order(graph), direct::nested_dissection_order(graph)}) {
      const direct::EliminationTree tree = direct::elimination_tree(graph, order);
      std::ranges::sort(order);
      ASSERT_EQ(order, all) << a.n << " nodes";
      EXPECT_EQ(tree.counts, counts_by_elimination(graph, tree.order)) << a.n << " nodes";
    }
  }
}

TEST(Ordering, DissectionSavesWorkOnASolid) {
  const direct::Adjacency graph = adjacency_of(grid({18, 18, 18}));
  const auto flops = [&](const direct::Nodes& order) {
    return direct::elimination_tree(graph, order).cost.flops;
  };
  EXPECT_LT(flops(direct::nested_dissection_order(graph)),
            0.6 * flops(direct::minimum_degree_order(graph)));
}

}  // namespace
}  // namespace sparsefuse_test::hard
