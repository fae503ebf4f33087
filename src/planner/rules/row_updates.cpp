// The lists are joined into one, and the update is computed with a row for each of its indices. The
// scatters then go to the place where an index first comes, and only those rows are written.
#include "planner/rules/row_updates.hpp"

#include <map>
#include <set>

#include "graph/build.hpp"
#include "graph/messages.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// The update takes a few passes over the listed rows, and the whole table only one.
constexpr double least_rows_for_each_index = 4;

/// What a node holds in the rows that no list names.
enum class Elsewhere : std::uint8_t { unknown, zero, target };

class RowUpdate {
 public:
  RowUpdate(Program& program, NodeId value, const Target& target, DType stored_type)
      : program_(program),
        graph_(program.graph),
        value_(value),
        target_(target),
        stored_type_(stored_type) {
    for (std::vector<NodeId> pending = {value}; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      const Node& node = graph_[id];
      const bool is_arithmetic = node.scalar() && (node.op() == Op::map || sums_all_rows(node));
      if (node.shape.rows == 1 && !is_arithmetic) continue;
      if (nodes_.try_emplace(id).second && (keeps_rows(node) || sums_all_rows(node)))
        pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
    for (auto& [id, elsewhere] : nodes_) {
      elsewhere = classify(graph_[id]);
      if (const PatternId list = list_of_scatter(graph_, graph_[id]); list != no_pattern)
        lists_.insert(list);
    }
  }

  bool pays() const {
    double indices = 0;
    for (const PatternId list : lists_) indices += graph_.patterns[list].rows.bound();
    return !lists_.empty() && elsewhere(value_) == Elsewhere::target &&
           least_rows_for_each_index * indices <= graph_[value_].shape.rows.bound();
  }

  bool adds_to_target() const {
    const Node& node = graph_[value_];
    return (node.is(Function::add) || node.is(Function::subtract)) &&
           is_target(graph_.operand(node));
  }

  /// The rows, and the pattern through which they go to the target.
  std::pair<NodeId, PatternId> rows() {
    PatternTable& patterns = graph_.patterns;
    PatternId all = no_pattern;
    std::map<PatternId, Extent> starts;
    for (const PatternId list : lists_) {
      starts[list] = all == no_pattern ? Extent(0) : patterns[all].rows;
      all = all == no_pattern ? list : patterns.stacked(PatternOp::above, all, list);
    }
    const Extent length = patterns[all].rows;

    std::map<NodeId, NodeId> listed;
    for (const auto& entry : nodes_) {
      const NodeId id = entry.first;
      Node node = graph_[id];
      if (const PatternId list = list_of_scatter(graph_, node); list != no_pattern) {
        const PatternId places = patterns.block(patterns.first_places(all), starts[list], 0,
                                                patterns[list].rows, length);
        listed[id] = scattered(graph_, node.operands[1], places, node.get<Monoid>());
      } else if (const std::optional<NodeId> terms = stacked_terms(node, length)) {
        listed[id] = scattered(graph_, *terms, patterns.first_places(all));
      } else if (keeps_rows(node) ||
                 (sums_all_rows(node) && elsewhere(node.operands[0]) == Elsewhere::zero)) {
        for (NodeId& operand : node.operands) {
          if (listed.contains(operand)) operand = listed[operand];
        }
        if (!node.scalar()) node.shape.rows = length;
        listed[id] = graph_.add(node);
      } else if (!node.scalar()) {
        listed[id] = gathered(graph_, id, all);
      }
    }
    return {listed[value_], patterns.first_uses(all)};
  }

 private:
  /// If the node adds up one scatter for each list: all that they scatter, so that one will do.
  std::optional<NodeId> stacked_terms(const Node& sum, Extent length) const {
    if (!sum.is(Function::add)) return {};
    std::map<PatternId, NodeId> terms;
    std::vector<NodeId> pending(sum.operands.begin(), sum.operands.end());
    while (!pending.empty() && pending.size() + terms.size() <= lists_.size()) {
      const Node& node = graph_[pending.back()];
      pending.pop_back();
      if (node.shape != sum.shape) return {};
      if (node.is(Function::add)) {
        pending.insert(pending.end(), node.operands.begin(), node.operands.end());
        continue;
      }
      const PatternId list = list_of_scatter(graph_, node);
      if (list == no_pattern || node.get<Monoid>() != Monoid::sum ||
          !terms.emplace(list, node.operands[1]).second)
        return {};
    }
    if (!pending.empty() || terms.size() != lists_.size()) return {};
    Node stack{
        {Op::stack, attr::Stacking{false}}, sum.dtype, {sum.shape.batch, length, sum.shape.cols}};
    for (const auto& [list, rows] : terms) stack.operands.push_back(rows);
    return graph_.add(stack);
  }

  /// Whether each row comes from the same row of its operands.
  bool keeps_rows(const Node& node) const {
    if (node.op() == Op::map) return true;
    const bool moves_columns = node.op() == Op::paste || node.op() == Op::block ||
                               node.op() == Op::slice || node.op() == Op::split_cols ||
                               node.op() == Op::concat_cols || node.is(reductions::batch_sum);
    return moves_columns && !node.sparse() && !node.scalar() &&
           std::ranges::all_of(node.operands, [&](NodeId id) {
             return !graph_[id].sparse() && graph_[id].shape.rows == node.shape.rows;
           });
  }

  /// Such as the norm by which a gradient is clipped. Rows of zeros add nothing to it.
  bool sums_all_rows(const Node& node) const {
    return (node.is(reductions::sum) || (node.op() == Op::norm && node.scalar())) &&
           !graph_.operand(node).sparse() &&
           graph_.operand(node).shape.rows == graph_[value_].shape.rows;
  }

  Elsewhere elsewhere(NodeId id) const {
    if (const auto found = nodes_.find(id); found != nodes_.end()) return found->second;
    return is_zero(graph_[id]) ? Elsewhere::zero : Elsewhere::unknown;
  }

  bool is_target(const Node& node) const {
    if (node.op() != Op::input || node.shape != graph_[value_].shape) return false;
    const Index slot = node.get<attr::Slot>().index;
    return program_.input_layouts[slot] == target_.layout &&
           std::ranges::any_of(target_.aliases, [&](const Alias& alias) {
             return alias.input == slot && alias.same_origin;
           });
  }

  bool rounds_as_target(const Node& node) const {
    return (stored_type_ == DType::bf16 && node.is(Function::to_bfloat16)) ||
           (stored_type_ == DType::f16 && node.is(Function::to_half));
  }

  Elsewhere classify(const Node& node) const {
    using enum Elsewhere;
    if (list_of_scatter(graph_, node) != no_pattern || is_zero(node)) return zero;
    if (!keeps_rows(node)) return is_target(node) ? target : unknown;
    const auto of = [&](std::size_t place) { return elsewhere(node.operands[place]); };
    if (node.op() != Op::map)
      return of(0) == zero && of(node.operands.size() - 1) == zero ? zero : unknown;
    if (rounds_as_target(node) && of(0) == target) return target;
    const auto is_number = [&](NodeId id) { return graph_[id].scalar(); };
    if (node.is(Function::add) || node.is(Function::subtract)) {
      if (of(1) == zero) return of(0);
      return of(0) == zero && node.is(Function::add) ? of(1) : unknown;
    }
    if (node.is(Function::where)) return of(0) == zero || of(1) == of(2) ? of(2) : unknown;
    if (node.is(Function::multiply) && is_number(node.operands[0]) && of(1) == zero) return zero;
    // As an absent entry does, such a row stays 0 beside any number.
    const bool keeps_zero = sparsity_of(node.operation.function) != Sparsity::never &&
                            std::all_of(node.operands.begin() + 1, node.operands.end(), is_number);
    return keeps_zero && of(0) == zero ? zero : unknown;
  }

  const Program& program_;
  Graph& graph_;
  NodeId value_;
  const Target& target_;
  DType stored_type_;
  std::map<NodeId, Elsewhere> nodes_;  ///< the value, and what it is made from row by row
  std::set<PatternId> lists_;
};

}  // namespace

std::optional<NodeId> changed_rows(Program& program, std::size_t output, NodeId value) {
  std::optional<Target>& given = program.targets[output];
  if (!given) return {};
  Target& target = *given;
  const Node& node = program.graph[value];
  if (node.op() != Op::map || node.sparse() || target.rows != no_pattern || target.aliases.empty())
    return {};
  RowUpdate update(program, value, target, program.output_types[output]);
  if (!update.pays()) return {};
  const auto [rows, places] = update.rows();
  target.rows = places;
  // Adding the change as the rows are written spares a pass over them.
  const Node& sum = program.graph[rows];
  target.adds_rows = update.adds_to_target() && !is_narrow(program.output_types[output]) &&
                     program.graph.operand(sum, 1).shape == sum.shape;
  if (!target.adds_rows) return rows;
  return sum.is(Function::add) ? sum.operands[1]
                               : elementwise(program.graph, Function::negate, {sum.operands[1]});
}

const Rule rules::update_taken_rows{"update-taken-rows",
                                    "only the rows that a scatter reaches are read and written",
                                    exact, nullptr};

}  // namespace dsl::detail
