#include "runtime/solvers/direct/ordering/elimination_tree.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace dsl::detail::direct {
namespace {

/// Liu's method.
Nodes parents_in_order(const Adjacency& graph, const Nodes& order, const Nodes& place) {
  Nodes parent(order.size(), no_node), ancestor(order.size(), no_node);
  for (Node row = 0; row < graph.size(); ++row) {
    for (const Node neighbour : graph.of(order[row])) {
      for (Node column = place[neighbour]; column < row;) {
        const Node above = std::exchange(ancestor[column], row);
        if (above == no_node) {
          parent[column] = row;
          break;
        }
        column = above;
      }
    }
  }
  return parent;
}

/// Gilbert, Ng and Peyton's method. A row of the factor is a subtree. Each of its leaves adds 1,
/// and each meeting of two leaves' paths takes 1 away, so sums over subtrees count the rows.
Nodes column_counts(const Adjacency& graph, const EliminationTree& tree, const Nodes& place) {
  struct Row {
    Node last_neighbour = no_node, last_leaf = no_node;
  };
  const Node n = graph.size();
  Nodes counts(n, 0), first_descendant(n), set(n);
  std::vector<Row> rows(n);
  std::iota(first_descendant.begin(), first_descendant.end(), 0);
  std::iota(set.begin(), set.end(), 0);
  for (Node column = 0; column < n; ++column) {
    const Node first = first_descendant[column];
    if (first == column) ++counts[column];
    for (const Node neighbour : graph.of(tree.order[column])) {
      if (place[neighbour] < column) continue;
      Row& row = rows[place[neighbour]];
      if (std::exchange(row.last_neighbour, column) >= first) continue;
      ++counts[column];
      Node meeting = std::exchange(row.last_leaf, column);
      if (meeting == no_node) continue;
      while (set[meeting] != meeting) meeting = set[meeting] = set[set[meeting]];
      --counts[meeting];
    }
    if (const Node parent = tree.parent[column]; parent != no_node) {
      set[column] = parent;
      first_descendant[parent] = std::min(first_descendant[parent], first);
    }
  }
  for (Node column = 0; column < n; ++column) {
    if (tree.parent[column] != no_node) counts[tree.parent[column]] += counts[column] - 1;
  }
  return counts;
}

}  // namespace

Nodes postorder_places(const Nodes& parent) {
  const auto n = static_cast<Node>(parent.size());
  // It holds a subtree's size, and then the end of the room that is left for its children.
  Nodes room(n, 1), place(n);
  for (Node node = 0; node < n; ++node) {
    if (parent[node] != no_node) room[parent[node]] += room[node];
  }
  Node room_for_roots = n;
  for (Node node = n - 1; node >= 0; --node) {
    Node& end = parent[node] == no_node ? room_for_roots : room[parent[node]];
    place[node] = end - 1;
    end -= std::exchange(room[node], place[node]);
  }
  return place;
}

EliminationTree elimination_tree(const Adjacency& graph, const Nodes& order) {
  Nodes place = inverse_of(order);
  const Nodes parent = parents_in_order(graph, order, place), moved = postorder_places(parent);
  EliminationTree tree;
  tree.order.resize(order.size());
  tree.parent.resize(order.size());
  for (Node column = 0; column < graph.size(); ++column) {
    place[order[column]] = moved[column];
    tree.order[moved[column]] = order[column];
    tree.parent[moved[column]] = parent[column] == no_node ? no_node : moved[parent[column]];
  }
  tree.counts = column_counts(graph, tree, place);
  for (const double count : tree.counts) {
    tree.cost.entries += count;
    tree.cost.flops += count * count;
  }
  return tree;
}

}  // namespace dsl::detail::direct
