// Choosing the order of a chain of products, by a cost that knows sparsity and masks.
#include <array>
#include <limits>

#include "graph/build.hpp"
#include "planner/cost.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// A longer chain is ordered a stretch at a time, since the search is cubic.
constexpr std::size_t longest_chain = 10;

/// The estimates are rough, so a near tie keeps the order that the user wrote.
constexpr double worthwhile_share = 0.8;

class Chain {
 public:
  Chain(Rewriter& rewriter, NodeId root) : graph_(rewriter.graph), root_(graph_[root]) {
    if (root_.sparse() && !is_whole_product(graph_, root_)) {
      mask_entries_ = matrix_size(graph_, root).entries;
    }
    written_ = work_in(root_, mask_entries_);
    for (const NodeId operand : root_.operands) links_.push_back({operand, true});
    for (std::size_t at = 0; at < links_.size() && links_.size() < longest_chain;) {
      if (!open_link(rewriter, at)) ++at;
    }
  }

  Rewritten reordered() {
    if (links_.size() < 3) return {};
    search();
    const std::size_t last = links_.size() - 1;
    const Stretch& whole = best_[0][last];
    if (whole.work.cost >= worthwhile_share * written_.cost ||
        whole.work.flops > most_growth_in_flops * written_.flops)
      return {};
    const NodeList factors = {build(0, whole.split), build(whole.split + 1, last)};
    // The result keeps its pattern, which must not be built in the old order either.
    if (whole.result.sparse) {
      const PatternId written = product_pattern_of(root_.operands);
      graph_.patterns.reassociate(written, product_pattern_of(factors));
    }
    return marked(rebuilt(graph_, root_, factors));
  }

 private:
  struct Link {
    NodeId id;
    bool private_to_chain;
  };

  struct Stretch {
    MatrixSize result;
    Work work = {};
    std::size_t split = 0;
  };

  PatternId product_pattern_of(const NodeList& factors) {
    return graph_.patterns.product(graph_[factors[0]].pattern, graph_[factors[1]].pattern);
  }

  Work work_in(const Node& node, std::optional<double> mask_entries) const {
    return product_work(matrix_size(graph_, node.operands[0]),
                        matrix_size(graph_, node.operands[1]), mask_entries);
  }

  /// Replaces a product by its two factors. One that others read is computed anyway, so going
  /// around it saves only the cost of reading it.
  bool open_link(const Rewriter& rewriter, std::size_t at) {
    const NodeId id = links_[at].id;
    const Node& node = graph_[id];
    if (node.pinned() || takes_few_lines(graph_, node)) return false;
    const bool owned = links_[at].private_to_chain && !rewriter.shared(id);
    if (owned ? !is_whole_product(graph_, node) : !is_expansive_product(graph_, id)) return false;
    if (owned) written_ += work_in(node, std::nullopt);
    links_[at] = {node.operands[1], owned};
    links_.insert(links_.begin() + static_cast<std::ptrdiff_t>(at), {node.operands[0], owned});
    return true;
  }

  /// A new order is costed fearing skew and the written one is not, so a change is safe.
  void search() {
    const std::size_t count = links_.size();
    for (std::size_t at = 0; at < count; ++at) best_[at][at] = {matrix_size(graph_, links_[at].id)};
    for (std::size_t length = 2; length <= count; ++length) {
      for (std::size_t first = 0, last = length - 1; last < count; ++first, ++last) {
        Stretch& best = best_[first][last];
        best = {{}, {std::numeric_limits<double>::infinity()}, first};
        for (std::size_t split = first; split < last; ++split) {
          const Stretch &left = best_[first][split], &right = best_[split + 1][last];
          const Work work =
              left.work + right.work +
              product_work(left.result, right.result,
                           length == count ? mask_entries_ : std::nullopt, Skew::feared);
          if (work.cost < best.work.cost)
            best = {product_of(left.result, right.result, Skew::feared), work, split};
        }
      }
    }
  }

  NodeId build(std::size_t first, std::size_t last) {
    if (first == last) return links_[first].id;
    const std::size_t split = best_[first][last].split;
    const NodeId left = build(first, split);
    return marked(product(graph_, left, build(split + 1, last)));
  }

  NodeId marked(NodeId id) { return in_order(graph_, graph_[id], Order::reassociated); }

  Graph& graph_;
  const Node& root_;
  std::optional<double> mask_entries_;
  Work written_;
  std::vector<Link> links_;
  std::array<std::array<Stretch, longest_chain>, longest_chain> best_;
};

Rewritten order_chain(Rewriter& rewriter, NodeId id) {
  if (rewriter.graph[id].op() != Op::product || rewriter.graph[id].pinned()) return {};
  return Chain(rewriter, id).reordered();
}

}  // namespace

const Rule rules::order_product_chain{
    "order-product-chain", "another order of the products costs less",
    "outside as_written, where it saves a fifth, and no row or column can make it explode",
    order_chain};

}  // namespace dsl::detail
