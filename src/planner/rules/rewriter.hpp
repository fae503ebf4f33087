// The engine that applies rules until none fires, without recursion.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "dsl/options.hpp"
#include "graph/program.hpp"
#include "planner/forms/forms.hpp"

namespace dsl::detail {

class Rewriter;

using Rewritten = std::optional<NodeId>;

/// The guard of a rule that does the same arithmetic on each element that it keeps.
inline constexpr std::string_view exact = {};

struct Rule {
  /// Empty for a change of form that every plan needs, which is not reported.
  std::string_view name;
  std::string_view why;
  /// `exact`, or else under what guard it may reassociate, and so round differently.
  std::string_view guard;
  /// Returns a node with the same value, shape and pattern, if the rule applies.
  Rewritten (*apply)(Rewriter&, NodeId);
  /// Instead, for a rule that must see all of a node's readers: returns the new outputs. It runs
  /// once, ahead of the other rules of its pass.
  std::vector<NodeId> (*apply_to_all)(Rewriter&, std::span<const NodeId> outputs) = nullptr;
};

struct Firing {
  const Rule* rule = nullptr;
  int count = 0;
};

/// A factor whose failures must be reported.
struct Check {
  NodeId factor = 0;
  NodeId codes_node = 0;
  int info = -1;  ///< the argument slot of an `Info`, or else it throws

  // Filled in with the steps.
  std::size_t step = 0;
  int codes = -1;  ///< a buffer
  Op op = Op::cholesky;
};

class Rewriter {
 public:
  Rewriter(Program& planned, Lowering lowering)
      : graph(planned.graph), program(planned), asked(lowering) {}

  /// Rewrites from the leaves up, trying the rules in order at each node.
  std::vector<NodeId> run(std::span<const Rule* const> rules, std::span<const NodeId> before);

  /// Rewrites from the outputs down, so that a rule sees all that lies beneath a node before any of
  /// it is changed. What a rule makes is not rewritten again.
  std::vector<NodeId> run_from_outputs(std::span<const Rule* const> rules,
                                       std::span<const NodeId> outputs);

  // These three are for the rules of `run_from_outputs`.
  Forms& forms() { return *forms_; }
  bool was_at_start(NodeId id) const { return std::ranges::binary_search(nodes_at_start_, id); }
  double nodes_at_start() const { return static_cast<double>(nodes_at_start_.size()); }

  // The next two guide choices only: no result depends on their being exact.

  /// Whether the node has more than one reader.
  bool shared(NodeId id) const { return facts_of(id).readers > 1; }
  /// Whether something needs all of the node, and not only a mask of it.
  bool needed_whole(NodeId id) const { return facts_of(id).whole; }

  void record(const Rule& rule);
  const std::vector<Firing>& firings() const { return firings_; }

  Graph& graph;
  const Program& program;
  Lowering asked;
  std::vector<Check> checks;

 private:
  struct Facts {
    int readers = 1;
    bool whole = false;
  };

  Facts facts_of(NodeId id) const {
    return std::cmp_less(id, facts_.size()) ? facts_[id] : Facts{};
  }
  void gather_facts(std::span<const NodeId> nodes, std::span<const NodeId> outputs);
  void inherit_facts(NodeId from, NodeId to);
  NodeId step(std::span<const Rule* const> rules, NodeId id, std::span<const NodeId> settled);
  Rewritten first_to_fire(std::span<const Rule* const> rules, NodeId id);

  std::vector<Facts> facts_;
  std::vector<Firing> firings_;
  Index fuel_ = 0;
  std::unique_ptr<Forms> forms_;
  std::vector<NodeId> nodes_at_start_;
};

}  // namespace dsl::detail
