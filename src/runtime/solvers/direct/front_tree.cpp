#include "runtime/solvers/direct/front_tree.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl::detail::direct {
namespace {

void link_children(const Nodes& parent, Nodes& first_child, Nodes& next_sibling) {
  first_child.assign(parent.size(), no_node);
  next_sibling.assign(parent.size(), no_node);
  for (auto node = static_cast<Node>(parent.size()) - 1; node >= 0; --node) {
    if (parent[node] != no_node)
      next_sibling[node] = std::exchange(first_child[parent[node]], node);
  }
}

/// Whether a front may store so many zeros, to save the work of making another.
bool is_worth_padding(Index pivots, Index border, Index zeros) {
  const Index entries = pivots * (pivots + 1) / 2 + pivots * border;
  return zeros <= 12 || zeros <= entries / (pivots <= 16 ? 6 : 24);
}

/// Relaxed supernodes. Returns the last column of each column's front.
Nodes amalgamate(const EliminationTree& tree) {
  const auto n = static_cast<Node>(tree.parent.size());
  Nodes first_child, next_sibling, pivots(n, 1), last(n);
  link_children(tree.parent, first_child, next_sibling);
  std::iota(last.begin(), last.end(), 0);
  std::vector<Index> zeros(n, 0);
  for (Node column = 0; column < n; ++column) {
    const Index border = tree.counts[column] - 1;
    const auto offer = [&](Node child) {
      const Index missing = pivots[column] + border - (tree.counts[child] - 1);
      const Index padding = zeros[column] + zeros[child] + pivots[child] * missing;
      if (missing > 0 && !is_worth_padding(pivots[column] + pivots[child], border, padding)) return;
      pivots[column] += pivots[child];
      zeros[column] = padding;
      last[child] = column;
    };
    Node fullest = first_child[column];
    if (fullest == no_node) continue;
    for (Node child = next_sibling[fullest]; child != no_node; child = next_sibling[child]) {
      if (tree.counts[child] >= tree.counts[fullest]) fullest = child;
    }
    offer(fullest);
    for (Node child = first_child[column]; child != no_node; child = next_sibling[child]) {
      if (child != fullest) offer(child);
    }
  }
  for (Node column = n - 1; column >= 0; --column) last[column] = last[last[column]];
  return last;
}

/// Numbers the fronts, rows and columns. The columns that end a front are in postorder already.
void number_fronts(const Ordering& ordering, FrontTree& tree) {
  const EliminationTree& columns = ordering.tree;
  const auto n = static_cast<Node>(columns.order.size());
  const Nodes last = amalgamate(columns);
  FactorStructure& structure = tree.structure;
  Nodes front_of(n);
  structure.border_offsets = {0};
  for (Node column = 0; column < n; ++column) {
    if (last[column] != column) continue;
    front_of[column] = tree.fronts();
    tree.parent.push_back(columns.parent[column]);
    structure.border_offsets.push_back(structure.border_offsets.back() + columns.counts[column] -
                                       1);
  }
  structure.first_pivot.assign(tree.parent.size() + 2, 0);
  Node* const next = structure.first_pivot.data() + 1;
  for (Node column = 0; column < n; ++column) {
    front_of[column] = front_of[last[column]];
    ++next[front_of[column] + 1];
  }
  std::partial_sum(next, next + tree.fronts(), next);
  tree.column_order.resize(n);
  for (Node column = 0; column < n; ++column)
    tree.column_order[next[front_of[column]]++] = columns.order[column];
  structure.first_pivot.pop_back();

  for (Node& parent : tree.parent) parent = parent == no_node ? no_node : front_of[parent];
  link_children(tree.parent, tree.first_child, tree.next_sibling);
  tree.row_order = tree.column_order;
  if (ordering.row_of_column.empty()) return;
  for (Node& row : tree.row_order) row = ordering.row_of_column[row];
}

/// Gives each entry to the front of its row or its column, whichever is first. For Cholesky it goes
/// below the diagonal.
void deal_entries(const Pattern& pattern, FactorKind kind, FrontTree& tree) {
  const Nodes row_place = inverse_of(tree.row_order), column_place = inverse_of(tree.column_order);
  Nodes front_of(tree.size());
  for (Node front = 0; front < tree.fronts(); ++front) {
    std::fill_n(front_of.begin() + tree.structure.first_pivot[front], tree.structure.pivots(front),
                front);
  }
  const auto is_singleton = [&](Node place) {
    return !tree.singletons.marked_rows.empty() && tree.singletons.has_row(tree.row_order[place]);
  };
  const bool lower = kind == FactorKind::cholesky;
  visit_csr(pattern, [&](const auto& csr) {
    const auto for_each_entry = [&](const auto& visit) {
      for (Index i = 0; i < csr.rows; ++i) {
        for (Index entry = csr.offsets[i]; entry < csr.offsets[i + 1]; ++entry) {
          if (lower && csr.columns[entry] > i) break;
          const Node row = row_place[i], col = column_place[csr.columns[entry]];
          if (row != col && (is_singleton(row) || is_singleton(col))) continue;
          const Node low = std::min(row, col), high = std::max(row, col);
          visit(front_of[low], FrontTree::Entry{entry, lower ? high : row, lower ? low : col});
        }
      }
    };
    tree.entry_offsets.assign(tree.parent.size() + 2, 0);
    Index* const next = tree.entry_offsets.data() + 1;
    for_each_entry([&](Node front, const FrontTree::Entry& /*entry*/) { ++next[front + 1]; });
    std::partial_sum(next, next + tree.fronts() + 1, next);
    tree.entries.resize(tree.entry_offsets.back());
    for_each_entry(
        [&](Node front, const FrontTree::Entry& entry) { tree.entries[next[front]++] = entry; });
    tree.entry_offsets.pop_back();
  });
}

/// A border has the later rows of its front's entries and of its children's borders. This lists
/// them, and turns the entries' rows and columns into places in the front.
void list_borders(FrontTree& tree) {
  FactorStructure& structure = tree.structure;
  structure.border_rows.resize(structure.border_offsets.back());
  tree.border_places.resize(structure.border_offsets.back());
  Nodes last_seen_in(tree.size(), no_node), place(tree.size()), more;
  const auto border_of = [&](Node front) {
    return std::span(structure.border_rows)
        .subspan(structure.border_offsets[front], structure.border(front));
  };
  for (Node front = 0; front < tree.fronts(); ++front) {
    const Node first = structure.first_pivot[front], pivots = structure.pivots(front);
    const std::span<Node> border = border_of(front);
    const std::span entries(tree.entries.data() + tree.entry_offsets[front],
                            tree.entries_of(front).size());
    std::fill_n(last_seen_in.begin() + first, pivots, front);
    std::iota(place.begin() + first, place.begin() + first + pivots, 0);

    // Each source adds a sorted run of new rows, which is merged in from the back.
    Index listed = 0;
    const auto note = [&](Node row) {
      if (std::exchange(last_seen_in[row], front) != front) more.push_back(row);
    };
    const auto merge_noted = [&] {
      Index old = listed;
      listed += std::ssize(more);
      for (Index to = listed; !more.empty();) {
        if (old > 0 && border[old - 1] > more.back()) {
          border[--to] = border[--old];
        } else {
          border[--to] = more.back();
          more.pop_back();
        }
      }
    };
    for (Node child = tree.first_child[front]; child != no_node; child = tree.next_sibling[child]) {
      for (const Node row : border_of(child)) note(row);
      merge_noted();
    }
    for (const FrontTree::Entry& entry : entries) note(std::max(entry.row, entry.col));
    std::ranges::sort(more);
    merge_noted();

    for (Node at = 0; at < listed; ++at) place[border[at]] = pivots + at;
    for (FrontTree::Entry& entry : entries)
      entry = {entry.source, place[entry.row], place[entry.col]};
    for (Node child = tree.first_child[front]; child != no_node; child = tree.next_sibling[child]) {
      Node* places = tree.border_places.data() + structure.border_offsets[child];
      for (const Node row : border_of(child)) *places++ = place[row];
    }
  }
}

void cut_for_solves(FrontTree& tree) {
  FactorStructure& structure = tree.structure;
  std::vector<double> work(tree.fronts());
  for (Node front = 0; front < tree.fronts(); ++front) {
    const double pivots = structure.pivots(front);
    work[front] = 40 + (pivots + 1) * (pivots / 2 + structure.border(front));
  }
  const bool is_large = std::accumulate(work.begin(), work.end(), 0.0) > 5e7;
  tree.solve_parts = cut_tree(tree.parent, work, is_large ? 16 : 4, 1);
  if (tree.solve_parts.below.empty()) return;

  Nodes ghost_of(tree.size(), no_node);
  for (const NodeRanges& part : tree.solve_parts.below) {
    const auto first_ghost = static_cast<Node>(structure.ghosts.size());
    for (const auto [first, last] : part) {
      for (Index at = structure.border_offsets[first]; at < structure.border_offsets[last]; ++at) {
        Node& row = structure.border_rows[at];
        if (row < structure.first_pivot[last]) continue;
        if (ghost_of[row] < first_ghost) {
          ghost_of[row] = static_cast<Node>(structure.ghosts.size());
          structure.ghosts.push_back(row);
        }
        row = tree.size() + ghost_of[row];
      }
    }
  }
}

}  // namespace

std::shared_ptr<const FrontTree> front_tree_of(const Pattern& pattern, FactorKind kind,
                                               const Ordering& ordering) {
  const PatternMemo::Key key{
      PatternMemo::Key::Kind::front_tree, {&pattern}, {static_cast<Index>(kind)}};
  return PatternMemo::get<FrontTree>(key, [&] {
    auto tree = std::make_shared<FrontTree>();
    tree->ordering = ordering.method;
    tree->singletons = ordering.singletons;
    number_fronts(ordering, *tree);
    deal_entries(pattern, kind, *tree);
    list_borders(*tree);
    cut_for_solves(*tree);
    return tree;
  });
}

}  // namespace dsl::detail::direct
