// Operations that compute nothing themselves, and tell the planner what to do.
#include "graph/build.hpp"
#include "graph/gradients/backward.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/layouts.hpp"

namespace dsl::detail {
namespace {

/// Its operands are a value, perhaps a cotangent, and the input that the gradient is for.
NodeId desugar_gradient(const Desugaring& it) {
  const NodeId seed =
      it.operands.size() == 3 ? it.operands[1] : constant(it.graph, it.graph[it.a()].dtype, 1);
  return it.backward.gradient(it.a(), seed, it.operands.back());
}

bool is_further_result(const Graph& graph, const Node& node) {
  const Node& source = graph.operand(node);
  const auto types_of = definition_of(source.op()).further_results;
  const std::vector<ValueType> types =
      types_of != nullptr ? types_of(source) : std::vector<ValueType>();
  const int index = node.get<attr::Result>().index;
  return index >= 1 && index <= std::ssize(types) && types[index - 1] == node.type();
}

}  // namespace

constinit const WrittenDefinition written::grad{
    .operands = {2, 3},
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(false, "take_gradients, which follows the parts of a tensor");
        },
    .shape = [](const OperandCheck& check) { return check.operands.back().shape; },
    .desugar = desugar_gradient,
    .pattern = [](const PatternInference& of) { return of.last; },
    .passes_gradient = [](const WrittenOperation&, std::size_t position,
                          std::size_t operands) { return position + 1 < operands; },
    .mixes_types = true,
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return of.call(of.operands.size() == 3 ? "vjp" : "grad", of.arguments());
        },
};

constinit const WrittenDefinition written::detach{
    .operands = 1,
    .footprint = Footprint::copy,
    .check_kinds = any_kinds,
    .shape = shape_of_first,
    .desugar =
        [](const Desugaring& it) {
          return it.graph[it.a()].op() == Op::constant ? it.a() : it.add({Op::detach});
        },
    .passes_gradient = from_none,
};

constinit const Definition core::detach{
    .operands = 1,
    .is_well_formed = is_like_operand,
    .flops = no_flops,
    .pullback = no_gradient,
    .nature = Nature::mark,
    .lifetime = {.last = Stage::differentiating},
};

constinit const WrittenDefinition written::as_written{
    .operands = 1,
    .footprint = Footprint::copy,
    .check_kinds = any_kinds,
    .shape = shape_of_first,
    .desugar = [](const Desugaring& it) { return it.add({Op::as_written}); },
};

constinit const Definition core::as_written{
    .operands = 1,
    .is_well_formed = is_like_operand,
    .flops = no_flops,
    .pullback = unchanged_gradient,
    .nature = Nature::mark,
    .lifetime = until_lowered,
};

constinit const Definition core::result{
    .operands = 1,
    .is_well_formed = is_further_result,
    .flops = no_flops,
    .pullback = no_gradient,
    .nature = Nature::view,
    .mixes_types = true,
    .strides = [](const Viewing& view) { return row_major(view.shape); },
    .spelling =
        [](const Spelling<Node>& of) { return of.call_with(of.node.get<attr::Result>().index); },
};

}  // namespace dsl::detail
