#include "runtime/solvers/direct/ordering/ordering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "dsl/errors.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "runtime/solvers/direct/ordering/minimum_degree.hpp"
#include "runtime/solvers/direct/ordering/nested_dissection.hpp"
#include "runtime/solvers/direct/ordering/transversal.hpp"

namespace dsl::detail::direct {
namespace {

/// Solves number some rows twice.
constexpr Index most_factored_rows = std::numeric_limits<Node>::max() / 2;

void order_graph(const Adjacency& graph, Ordering& ordering) {
  ordering.method = "minimum degree";
  ordering.tree = elimination_tree(graph, minimum_degree_order(graph));
  // Dissection is slower to find, and about halves the work on a solid or a very large plane.
  constexpr double flops_worth_dissecting = 4000;
  const auto size = static_cast<double>(graph.size() + graph.offsets.back());
  if (ordering.tree.cost.flops < flops_worth_dissecting * size) return;
  EliminationTree dissected = elimination_tree(graph, nested_dissection_order(graph));
  if (dissected.cost.flops >= ordering.tree.cost.flops) return;
  ordering.method = "nested dissection";
  ordering.tree = std::move(dissected);
}

/// Whether most entries have their mirror image, as those of a saddle point do.
bool is_mostly_symmetric(const Pattern& pattern, const Adjacency& graph) {
  Index off_diagonal = pattern.entries();
  for (Index row = 0; row < pattern.rows(); ++row)
    off_diagonal -= pattern.find(row, row) >= 0 ? 1 : 0;
  return 2 * graph.offsets.back() <= 3 * off_diagonal;
}

Ordering ordering_for_lu(const Pattern& pattern) {
  Ordering ordering;
  Transversal transversal = maximum_transversal(pattern);
  ordering.singular_row = transversal.unmatched_row;
  if (ordering.singular_row != no_node) return ordering;
  Adjacency graph = adjacency_of_both_triangles(pattern, {});
  // Moving the rows of a symmetric pattern fills in more than delaying its zero pivots does.
  if (!is_mostly_symmetric(pattern, graph)) {
    ordering.row_of_column = transversal.row_of_column;
    ordering.singletons = find_singletons(pattern, ordering.row_of_column);
    Nodes& core_rows = transversal.row_of_column;
    std::ranges::replace_if(
        core_rows, [&](Node row) { return ordering.singletons.has_row(row); }, no_node);
    graph = adjacency_of_both_triangles(pattern, core_rows);
  }
  order_graph(graph, ordering);
  return ordering;
}

}  // namespace

std::shared_ptr<const Ordering> ordering_of(const Pattern& pattern, FactorKind kind) {
  if (pattern.rows() > most_factored_rows) {
    throw MemoryError(fmt::format("a sparse factor may have {} rows, but this one needs {}",
                                  most_factored_rows, pattern.rows()));
  }
  const PatternMemo::Key key{
      PatternMemo::Key::Kind::ordering, {&pattern}, {static_cast<Index>(kind)}};
  return PatternMemo::get<Ordering>(key, [&] {
    if (kind == FactorKind::lu) return std::make_shared<Ordering>(ordering_for_lu(pattern));
    auto ordering = std::make_shared<Ordering>();
    order_graph(adjacency_of_lower_triangle(pattern), *ordering);
    return ordering;
  });
}

}  // namespace dsl::detail::direct
