#include "planner/rewriter.hpp"

#include <algorithm>

#include "graph/build.hpp"

namespace dsl::detail {
namespace {

constexpr NodeId unsettled = -1;

/// Firings allowed for each node, which keeps planning linear on any graph.
constexpr Index fuel_per_node = 64;

/// Whether `reader` needs all of `operand`, given whether all of `reader` is needed.
bool reads_whole(const Graph& graph, const Node& reader, bool reader_whole, const Node& operand) {
  const bool broadcast =
      operand.shape.rows != reader.shape.rows || operand.shape.cols != reader.shape.cols;
  switch (reader.op()) {
    case Op::block:
    case Op::slice: return false;
    case Op::sample: return broadcast || graph.patterns[reader.pattern].op == PatternOp::full;
    case Op::realign:
      if (graph.patterns.is_subset(operand.pattern, reader.pattern)) return reader_whole;
      if (reader.operation == Operation{Op::realign} &&
          graph.patterns.stats(operand.pattern).has_product)
        return false;
      return !graph.patterns.is_subset(reader.pattern, operand.pattern);
    case Op::transpose: return reader_whole;
    case Op::map:
    case Op::cast:
    case Op::batch_sum:
    case Op::dense: return reader_whole || broadcast;
    default: return true;
  }
}

}  // namespace

std::vector<NodeId> Rewriter::run(std::span<const Rule* const> rules,
                                  std::span<const NodeId> outputs) {
  const std::vector<NodeId> nodes = graph.reachable(outputs);
  gather_facts(nodes, outputs);
  fuel_ = fuel_per_node * std::ssize(nodes);

  // `successor` is one step on from a node, and `settled` is where all its steps end.
  std::vector<NodeId> successor, settled;
  std::vector<NodeId> pending(nodes.rbegin(), nodes.rend());
  while (!pending.empty()) {
    successor.resize(graph.size(), unsettled);
    settled.resize(graph.size(), unsettled);
    const NodeId id = pending.back();
    const NodeList& operands = graph[id].operands;
    const auto waiting = std::ranges::find_if(
        operands, [&](NodeId operand) { return settled[operand] == unsettled; });
    if (settled[id] != unsettled) {
      pending.pop_back();
    } else if (waiting != operands.end()) {
      pending.push_back(*waiting);
    } else if (successor[id] == unsettled) {
      const NodeId next = step(rules, id, settled);
      successor[id] = next;
      inherit_facts(id, next);
      if (next != id) pending.push_back(next);
    } else {
      // A successor is still unsettled here only if rules went in a circle; stop where it closed.
      const NodeId end = settled[successor[id]];
      settled[id] = end == unsettled ? id : end;
    }
  }

  std::vector<NodeId> result;
  for (const NodeId output : outputs) result.push_back(settled[output]);
  return result;
}

NodeId Rewriter::step(std::span<const Rule* const> rules, NodeId id,
                      std::span<const NodeId> settled) {
  NodeList operands = graph[id].operands;
  for (NodeId& operand : operands) operand = settled[operand];
  if (operands != graph[id].operands) return rebuilt(graph, graph[id], operands);

  for (const Rule* rule : rules) {
    if (fuel_ <= 0 && !rule->name.empty()) continue;
    if (const Rewritten result = rule->apply(*this, id); result && *result != id) {
      record(*rule);
      return *result;
    }
  }
  return id;
}

void Rewriter::gather_facts(std::span<const NodeId> nodes, std::span<const NodeId> outputs) {
  facts_.assign(graph.size(), Facts{});
  for (const NodeId id : nodes) facts_[id].readers = 0;
  for (const NodeId id : outputs) facts_[id] = {facts_[id].readers + 1, true};
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    for (const NodeId operand : graph[*id].operands) {
      ++facts_[operand].readers;
      facts_[operand].whole |= reads_whole(graph, graph[*id], facts_[*id].whole, graph[operand]);
    }
  }
}

void Rewriter::inherit_facts(NodeId from, NodeId to) {
  if (from == to) return;
  facts_.resize(graph.size());
  facts_[to].readers = std::min(facts_[to].readers + facts_[from].readers - 1, 2);
  facts_[to].whole |= facts_[from].whole;
}

void Rewriter::record(const Rule& rule) {
  if (rule.name.empty()) return;
  --fuel_;
  const auto found = std::ranges::find(firings_, rule.name,
                                       [](const Firing& firing) { return firing.rule->name; });
  if (found == firings_.end()) {
    firings_.push_back({&rule, 1});
  } else {
    ++found->count;
  }
}

}  // namespace dsl::detail
