// Values that are in memory before a plan starts.
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

template <class NodeType>
Text spell_input(const Spelling<NodeType>& of) {
  return {of.vocabulary.inputs[of.node.template get<attr::Slot>().index]};
}

template <class NodeType>
Text spell_number(const Spelling<NodeType>& of) {
  return Text::of_number(of.vocabulary.numbers[of.node.template get<attr::Slot>().index]);
}

template <class NodeType>
Text spell_key(const Spelling<NodeType>& /*of*/) {
  return {"rng"};
}

template <class NodeType>
Text spell_info(const Spelling<NodeType>& /*of*/) {
  return {"info"};
}

template <class NodeType>
Text spell_solver(const Spelling<NodeType>& /*of*/) {
  return {"solver"};
}

Text spell_constant(const Spelling<Node>& of) {
  Text value = Text::of_number(constant_value(of.node));
  if (of.node.sparse()) return of.call("full", {value.text, "at " + of.pattern()});
  return of.node.scalar() ? value : of.call("full", {value.text});
}

template <Op Core>
constexpr WrittenDefinition written_leaf(decltype(WrittenDefinition::spelling) spelling) {
  return {.operands = 0,
          .check_kinds = any_kinds,
          .shape = shape_of_first,
          .desugar = [](const Desugaring& it) { return it.add({Core, it.node.get<attr::Slot>()}); },
          .spelling = spelling};
}

/// It has no values of its own, and stands for ones on its pattern.
constexpr WrittenDefinition written_pattern() {
  return {
      .operands = 0,
      .check_kinds = any_kinds,
      .shape = shape_of_first,
      .desugar =
          [](const Desugaring& it) { return ones_at(it.graph, it.node.dtype, it.node.pattern); },
      .spelling = [](const Spelling<WrittenNode>& of) { return Text{of.pattern()}; }};
}

bool has_any_type(const Graph& /*graph*/, const Node& /*node*/) { return true; }
bool is_one_number(const Graph& /*graph*/, const Node& node) { return node.scalar(); }

constexpr Definition core_leaf(bool (*is_well_formed)(const Graph&, const Node&),
                               decltype(Definition::spelling) spelling) {
  return {.operands = 0,
          .is_well_formed = is_well_formed,
          .flops = no_flops,
          .pullback = no_gradient,
          .nature = Nature::leaf,
          .spelling = spelling};
}

}  // namespace

constinit const WrittenDefinition written::input = written_leaf<Op::input>(spell_input);
constinit const WrittenDefinition written::number = written_leaf<Op::number>(spell_number);
constinit const WrittenDefinition written::random_key = written_leaf<Op::random_key>(spell_key);
constinit const WrittenDefinition written::info = written_leaf<Op::info>(spell_info);
constinit const WrittenDefinition written::solver = written_leaf<Op::solver>(spell_solver);
constinit const WrittenDefinition written::indices = written_pattern();
constinit const WrittenDefinition written::pattern = written_pattern();

constinit const Definition core::input = core_leaf(has_any_type, spell_input);
constinit const Definition core::number = core_leaf(is_one_number, spell_number);
constinit const Definition core::random_key = core_leaf(is_one_number, spell_key);
constinit const Definition core::info = core_leaf(is_one_number, spell_info);
constinit const Definition core::solver = core_leaf(is_one_number, spell_solver);
constinit const Definition core::constant = core_leaf(has_any_type, spell_constant);
constinit const Definition core::count = core_leaf(is_one_number, [](const Spelling<Node>& of) {
  return Text::of_number(element_bound(of.node.get<attr::Count>().of));
});

}  // namespace dsl::detail
