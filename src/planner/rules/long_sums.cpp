// Long sums of sparse matrices. As written, each partial sum has a pattern of its own, so work and
// memory grow with the square of their number. Here the terms are pasted, in the same order, into
// one total on a later pattern. Every element goes through the same arithmetic, so this is exact.
#include <algorithm>
#include <limits>

#include "graph/box.hpp"
#include "graph/build.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// Sums with fewer changes of pattern are faster as fused kernels.
constexpr int most_fused_patterns = 8;

/// A partial sum is kept on a pattern of up to this many times its own entries.
constexpr double most_padding = 2;

class LongSums {
 public:
  LongSums(Graph& graph, std::span<const NodeId> outputs)
      : graph_(graph),
        readers_(graph.reader_counts(outputs)),
        links_(graph.size()),
        continued_(graph.size()),
        forms_(graph.size()) {}

  std::vector<NodeId> run(std::span<const NodeId> outputs) {
    const std::vector<NodeId> nodes = graph_.reachable(outputs);
    for (const NodeId id : nodes) {
      links_[id] = link_of(graph_[id]);
      if (links_[id].patterns > 0) continued_[links_[id].previous] = true;
    }
    for (const NodeId id : nodes) {
      const bool is_long = !continued_[id] && links_[id].patterns > most_fused_patterns;
      forms_[id] = is_long ? accumulated(id) : rebuilt(graph_, graph_[id], new_operands(id));
    }
    std::vector<NodeId> result;
    for (const NodeId id : outputs) result.push_back(forms_[id]);
    return result;
  }

 private:
  /// How a node continues a partial sum that nothing else reads: it adds or subtracts a term, or
  /// is a function of that sum and of numbers.
  struct Link {
    NodeId previous = 0;
    std::size_t position = 0;    ///< of the operand that is the partial sum
    std::optional<NodeId> term;  ///< on its own pattern
    int patterns = 0;            ///< changes of pattern so far; 0 if it continues nothing
  };

  /// The operand of a sum, from before it was padded with zeros.
  NodeId unpadded(NodeId id) const {
    const Node& node = graph_[id];
    const bool pads = is_repatterning(graph_, node) &&
                      graph_.patterns.is_subset(graph_.operand(node).pattern, node.pattern);
    return pads ? node.operands[0] : id;
  }

  Link link_of(const Node& node) const {
    if (node.op() != Op::map || !node.sparse()) return {};
    const auto matrices =
        std::ranges::count_if(node.operands, [&](NodeId id) { return graph_[id].sparse(); });
    const bool is_sum = matrices == 2 && (node.is(Function::add) || node.is(Function::subtract));
    if (matrices != 1 && !is_sum) return {};
    Link best;
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const NodeId operand = node.operands[position];
      if (!graph_[operand].sparse()) continue;
      Link link{unpadded(operand), position, {}};
      if (graph_[link.previous].shape != node.shape) continue;
      if (is_sum) link.term = unpadded(node.operands[1 - position]);
      const bool repatterns =
          link.previous != operand || (link.term && graph_[*link.term].pattern != node.pattern);
      if (readers_[operand] != 1 || readers_[link.previous] != 1) continue;
      link.patterns = links_[link.previous].patterns + (repatterns ? 1 : 0);
      if (link.patterns > best.patterns) best = link;
    }
    return best;
  }

  NodeList new_operands(NodeId id) const {
    NodeList operands = graph_[id].operands;
    for (NodeId& operand : operands) operand = forms_[operand];
    return operands;
  }

  NodeId accumulated(NodeId last) {
    const auto entries = [&](NodeId id) {
      return graph_.patterns.stats(graph_[id].pattern).entries;
    };
    // The stretches that share a pattern, and their nodes, both from the last.
    std::vector<std::vector<NodeId>> stretches;
    NodeId id = last;
    for (; links_[id].patterns > 0; id = links_[id].previous) {
      if (stretches.empty() || most_padding * entries(id) < entries(stretches.back().front()))
        stretches.emplace_back();
      stretches.back().push_back(id);
    }
    NodeId total = forms_[id];
    for (auto stretch = stretches.rbegin(); stretch != stretches.rend(); ++stretch) {
      std::ranges::reverse(*stretch);
      total = accumulated(total, *stretch);
    }
    return total;
  }

  /// Takes `start` through the nodes of a stretch, on the pattern of its last.
  NodeId accumulated(NodeId start, std::span<const NodeId> stretch) {
    const Node& last = graph_[stretch.back()];
    const auto map = [&](Function function, const NodeList& operands) {
      return elementwise(graph_, function, operands, last.shape, last.pattern);
    };
    const auto number = [&](double value) { return constant(graph_, last.dtype, value); };
    std::optional<NodeId> arrivals;
    NodeId total = at_pattern(graph_, start, last.pattern, last.shape);
    for (std::size_t step = 0; step < stretch.size(); ++step) {
      const Node& node = graph_[stretch[step]];
      const Link& link = links_[stretch[step]];
      Function function = node.operation.function;
      NodeList operands = new_operands(stretch[step]);
      operands[link.position] = total;
      if (link.term && graph_[*link.term].pattern != last.pattern) {
        if (function == Function::subtract && link.position == 1) {
          total = map(Function::negate, {total});
          function = Function::add;
        }
        const NodeId term = forms_[*link.term];
        total = pasted(graph_, function, total,
                       at_pattern(graph_, term, graph_[term].pattern, last.shape));
        continue;
      }
      total = map(function, operands);
      if (link.term || node.pattern == last.pattern || function == Function::negate) continue;
      // An entry that no term has yet stays 0, whatever the function makes of that.
      if (!arrivals) arrivals = arrivals_in(start, stretch);
      const NodeId present =
          elementwise(graph_, Function::less_equal, {*arrivals, number(static_cast<double>(step))},
                      graph_[*arrivals].shape, last.pattern);
      total = map(Function::where, {present, total, number(0)});
    }
    return total;
  }

  /// For each entry of a stretch's pattern: the first step that has it.
  NodeId arrivals_in(NodeId start, std::span<const NodeId> stretch) {
    const Node& last = graph_[stretch.back()];
    const auto filled = [&](double value, PatternId pattern) {
      return constant(graph_, last.dtype, value, {1, last.shape.rows, last.shape.cols}, pattern);
    };
    NodeId arrivals = filled(std::numeric_limits<double>::infinity(), last.pattern);
    const auto arrive = [&](std::size_t step, PatternId pattern) {
      arrivals =
          pasted(graph_, Function::minimum, arrivals, filled(static_cast<double>(step), pattern));
    };
    arrive(0, graph_[start].pattern);
    for (std::size_t step = 0; step < stretch.size(); ++step) {
      const Node& node = graph_[stretch[step]];
      const Link& link = links_[stretch[step]];
      const PatternFormula& formula = graph_.patterns[node.pattern];
      const PatternId before = graph_[link.previous].pattern;
      if (node.pattern == before) continue;
      // Only a plain union is known from its term alone.
      const PatternId term = link.term ? graph_[*link.term].pattern : no_pattern;
      const bool unites = formula.op == PatternOp::unite &&
                          std::minmax(formula.a, formula.b) == std::minmax(before, term);
      arrive(step, unites ? term : node.pattern);
    }
    return arrivals;
  }

  Graph& graph_;
  std::vector<int> readers_;
  std::vector<Link> links_;
  std::vector<bool> continued_;
  std::vector<NodeId> forms_;
};

std::vector<NodeId> accumulate_sums(Rewriter& rewriter, std::span<const NodeId> outputs) {
  return LongSums(rewriter.graph, outputs).run(outputs);
}

}  // namespace

const Rule rules::accumulate_long_sums{{}, {}, exact, nullptr, accumulate_sums};

}  // namespace dsl::detail
