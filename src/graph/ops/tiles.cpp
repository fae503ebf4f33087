// What is computed from a matrix a tile at a time: the largest of its rows, and whole programs.
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "graph/tile_program.hpp"

namespace dsl::detail {
namespace {

const TiledComputation& computation_of(const Operation& operation) {
  return *operation.get<attr::Tiles>().computation;
}

double flops_of_tiles(const Costing& of) {
  const TileProgram& program = computation_of(of.node.operation).program;
  double per_entry = 0;
  for (const TileValue& value : program.values) {
    if (value.code == TileValue::Code::dot) {
      per_entry += 2 * of.operands[value.inputs[0]].cols;
    } else if (value.code == TileValue::Code::reduce) {
      ++per_entry;
    } else if (value.level == TileValue::Level::entry) {
      per_entry += info_of(value.function).cost;
    }
  }
  for (const TileResult& result : program.results) {
    if (result.factor >= 0) per_entry += 2 * of.operands[result.factor].cols;
  }
  return per_entry * of.a().size();
}

Text spell_tiles(const Spelling<Node>& of) {
  std::vector<std::string> arguments = of.arguments();
  arguments.erase(arguments.begin());
  if (const Node& mask = of.graph.operand(of.node); mask.sparse())
    arguments.push_back("at " + of.vocabulary.patterns[mask.pattern]);
  return of.call("tiles", arguments);
}

}  // namespace

constinit const WrittenDefinition written::row_top{
    .operands = 1,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(check.kind() != Kind::scalar && !is_batch(check.kind()), "one matrix");
        },
    .shape =
        [](const OperandCheck& check) {
          const Index count = check.get<attr::Kept>().count;
          if (count < 1 || count > check.a().cols)
            check.misfit(fmt::format("it cannot keep {} of each row", count));
          return Shape{1, check.a().rows, saturating_product(2, count)};
        },
    .desugar = [](const Desugaring& it) { return it.add({Op::row_top}); },
    .mixes_types = true,
};

constinit const Definition core::row_top{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return node.dtype == DType::f64 && !node.sparse() &&
                 node.shape.rows == graph.operand(node).shape.rows;
        },
    .flops = [](const Costing& of) { return of.a().size(); },
    .pullback = no_gradient,
    .mixes_types = true,
    .name = [](const Operation&) -> std::string { return "row_topk"; },
};

constinit const Definition core::tiles{
    .operands = {1, std::numeric_limits<std::size_t>::max()},
    .is_well_formed = [](const Graph& graph,
                         const Node& node) { return graph.operand(node).op() == Op::constant; },
    .flops = flops_of_tiles,
    .pullback = never_differentiated,
    .lifetime = made_by_rules,
    .mixes_types = true,
    .further_results =
        [](const Node& node) { return computation_of(node.operation).further_results; },
    .name = [](const Operation& operation) { return computation_of(operation).program.name; },
    .spelling = spell_tiles,
};

}  // namespace dsl::detail
