#include "planner/rules/rewriter.hpp"

#include <algorithm>

#include "graph/build.hpp"

namespace dsl::detail {
namespace {

constexpr NodeId unsettled = -1;

/// A bound on firings, in case rules ever go round in a widening circle. Sound plans stay far below
/// it, and one that reached it would still be right.
constexpr Index least_fuel = 1 << 20, fuel_per_node = 64;

/// Whether `reader` needs all of `operand`, given whether all of `reader` is needed.
bool reads_whole(const Graph& graph, const Node& reader, bool reader_whole, const Node& operand) {
  const bool broadcast =
      operand.shape.rows != reader.shape.rows || operand.shape.cols != reader.shape.cols;
  switch (reader.op()) {
    case Op::sample: return broadcast || graph.patterns[reader.pattern].op == PatternOp::full;
    case Op::realign:
      if (graph.patterns.is_subset(operand.pattern, reader.pattern)) return reader_whole;
      if (reader.operation == Operation{Op::realign} &&
          graph.patterns.stats(operand.pattern).has_product)
        return false;
      return !graph.patterns.is_subset(reader.pattern, operand.pattern);
    case Op::transpose: return reader_whole;
    case Op::reduce: return !reader.reduces(Axis::batch) || reader_whole;
    case Op::map:
    case Op::cast:
    case Op::dense: return reader_whole || broadcast;
    default: return true;
  }
}

}  // namespace

std::vector<NodeId> Rewriter::run(std::span<const Rule* const> rules,
                                  std::span<const NodeId> before) {
  std::vector<NodeId> outputs(before.begin(), before.end());
  for (const Rule* rule : rules) {
    if (rule->apply_to_all == nullptr) continue;
    std::vector<NodeId> next = rule->apply_to_all(*this, outputs);
    if (next != outputs) record(*rule);
    outputs = std::move(next);
  }

  if (std::ranges::all_of(rules, [](const Rule* rule) { return rule->apply == nullptr; }))
    return outputs;
  const std::vector<NodeId> nodes = graph.reachable(outputs);
  gather_facts(nodes, outputs);
  fuel_ = least_fuel + fuel_per_node * std::ssize(nodes);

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
  result.reserve(outputs.size());
  for (const NodeId output : outputs) result.push_back(settled[output]);
  return result;
}

std::vector<NodeId> Rewriter::run_from_outputs(std::span<const Rule* const> rules,
                                               std::span<const NodeId> outputs) {
  nodes_at_start_ = graph.reachable(outputs);
  gather_facts(nodes_at_start_, outputs);
  fuel_ = std::ssize(nodes_at_start_);
  forms_ = std::make_unique<Forms>(graph, nodes_at_start_,
                                   [this](NodeId id) { return facts_of(id).readers; });

  // A node's `successor` is what a rule made of it, or else the node itself.
  std::vector<NodeId> successor(graph.size(), unsettled), settled;
  std::vector<NodeId> pending(outputs.begin(), outputs.end());
  while (!pending.empty()) {
    const NodeId id = pending.back();
    const bool is_old = was_at_start(id);
    if (is_old && successor[id] == unsettled) successor[id] = first_to_fire(rules, id).value_or(id);
    settled.resize(graph.size(), unsettled);
    const bool replaced = is_old && successor[id] != id;
    NodeList sources = replaced ? NodeList{successor[id]} : graph[id].operands;
    const auto waiting =
        std::ranges::find_if(sources, [&](NodeId source) { return settled[source] == unsettled; });
    if (waiting != sources.end()) {
      pending.push_back(*waiting);
      continue;
    }
    for (NodeId& source : sources) source = settled[source];
    settled[id] = replaced ? sources[0] : rebuilt(graph, graph[id], sources);
    pending.pop_back();
  }
  forms_.reset();

  std::vector<NodeId> result;
  result.reserve(outputs.size());
  for (const NodeId output : outputs) result.push_back(settled[output]);
  return result;
}

NodeId Rewriter::step(std::span<const Rule* const> rules, NodeId id,
                      std::span<const NodeId> settled) {
  NodeList operands = graph[id].operands;
  for (NodeId& operand : operands) operand = settled[operand];
  if (operands != graph[id].operands) return rebuilt(graph, graph[id], operands);
  return first_to_fire(rules, id).value_or(id);
}

Rewritten Rewriter::first_to_fire(std::span<const Rule* const> rules, NodeId id) {
  for (const Rule* rule : rules) {
    if (rule->apply == nullptr) continue;
    if (fuel_ <= 0 && !rule->name.empty()) continue;
    if (const Rewritten result = rule->apply(*this, id); result && *result != id) {
      record(*rule);
      return result;
    }
  }
  return {};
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
