// Krylov solves. A gradient is one more solve, with the transposed operator and the same
// preconditioner.
#include "graph/ops/iterative_solves.hpp"

#include "graph/ops/solving.hpp"

namespace dsl::detail {
namespace {

/// `iteration`, marked as the solution of a system with that operator.
NodeId marked_solution(Graph& graph, const Node& iteration, NodeId matrix) {
  return graph.add(
      {{Op::solution},
       iteration.dtype,
       iteration.shape,
       no_pattern,
       {graph.add(iteration), iteration.operands[IterationOperands::right_side], matrix}});
}

/// The residual `b - A x` stays 0, so the operator gets what it would from `A * x` with the negated
/// adjoint solution as its cotangent.
Pulled solution_gradient(const Pullback& at) {
  if (at.position == 0) return {};
  Graph& graph = at.graph;
  const NodeId b = at.node.operands[1], matrix = at.node.operands[2];
  Node backward = graph.operand(at.node);
  std::get<attr::Iteration>(backward.operation.attributes).transposed ^= true;
  backward.operands[IterationOperands::right_side] = whole_cotangent(at);
  backward.operands[IterationOperands::guess] = constant(graph, at.node.dtype, 0);
  const NodeId adjoint = marked_solution(graph, backward, matrix);
  if (at.position == 1) return right_side_gradient(at, adjoint, b);

  NodeId x = at.id, g = negated(graph, adjoint);
  if (graph.operand(at.node).get<attr::Iteration>().transposed) std::swap(x, g);
  const NodeId applied = product(graph, matrix, x);
  return core::product.pullback({graph, applied, graph[applied], {g}, 0, at.implicit});
}

double flops_of_one_iteration(const Costing& of) {
  double terms = 5 * of.result.rows;
  for (const MatrixSize& part : of.operands.subspan(IterationOperands::first_part))
    terms += part.entries;
  return 2 * terms * of.result.batch * of.result.cols;
}

}  // namespace

constinit const WrittenDefinition written::precondition{
    .operands = 2,
    .check_kinds =
        [](const OperandCheck& check) { check.needs(is_sparse(check.kind()), "a sparse matrix"); },
    .shape = [](const OperandCheck&) { return Shape{}; },
    .desugar = [](const Desugaring& it) { return it.add({Op::precondition}); },
    .passes_gradient = from_none,
    .argument = WrittenDefinition::Argument{1, WrittenOp::solver},
};

constinit const Definition core::precondition{
    .operands = 2,
    .is_well_formed = [](const Graph& graph,
                         const Node& node) { return graph.operand(node).sparse(); },
    .flops = [](const Costing& of) { return of.a().size() * of.a().entries / of.a().rows; },
    .pullback = no_gradient,
    .makes_solver = true,
};

constinit const WrittenDefinition written::iterative_solve{
    .operands = {1 + IterationOperands::first_part, max_index},
    .check_kinds = check_system_kinds,
    .shape = solution_shape,
    .desugar =
        [](const Desugaring& it) {
          const Node iteration{{Op::iterate, attr::Iteration{it.node.get<Krylov>()}},
                               it.node.dtype,
                               it.node.shape,
                               no_pattern,
                               {it.operands.begin() + 1, it.operands.end()}};
          return marked_solution(it.graph, iteration, it.a());
        },
    .passes_gradient = [](const WrittenOperation&, std::size_t position,
                          std::size_t) { return position < 2; },
    .mixes_types = true,
    .argument = WrittenDefinition::Argument{1 + IterationOperands::solver, WrittenOp::solver},
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return of.call("solve", {of.operands[0].text, of.operands[1].text,
                                   std::string(name_of(of.node.get<Krylov>()))});
        },
};

constinit const Definition core::iterate{
    .operands = {IterationOperands::first_part, max_index},
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return !node.sparse() && graph.operand(node).shape.rows == node.shape.rows &&
                 graph.operand(node, IterationOperands::solver).op() == Op::solver;
        },
    .flops = flops_of_one_iteration,
    .pullback = no_gradient,
    .mixes_types = true,
    .name =
        [](const Operation& operation) {
          return std::string(name_of(operation.get<attr::Iteration>().method));
        },
    .spelling =
        [](const Spelling<Node>& of) {
          const std::vector<std::string> all = of.arguments();
          const std::string parts = fmt::format(
              "{}operator({})", of.node.get<attr::Iteration>().transposed ? "transposed " : "",
              fmt::join(std::span(all).subspan(IterationOperands::first_part), ", "));
          return of.call(name_of(of.node.operation), {parts, all[IterationOperands::right_side]});
        },
};

// Its operands are an `iterate`, its right-hand side and its operator.
constinit const Definition core::solution{
    .operands = 3,
    .is_well_formed = is_like_operand,
    .flops = no_flops,
    .pullback = solution_gradient,
    .nature = Nature::mark,
    .lifetime = {.last = Stage::differentiating},
};

}  // namespace dsl::detail
