// The softmax of each row, and its logarithm.
#include "graph/build.hpp"
#include "graph/gradients/reach.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

/// What both share. A row that is all -inf is shifted by 0 and divided by 1, so it gives no NaN.
struct ShiftedExponentials {
  RowProgram program;
  int maximum = program.reduce(Monoid::peak, RowProgram::row);
  int shifted = program.map(Function::subtract,
                            {RowProgram::row, program.map(Function::row_shift, {maximum})});
  int weights = program.map(Function::shifted_exp, {shifted});
  int total = program.map(Function::one_if_zero, {program.reduce(Monoid::sum, weights, maximum)});
};

RowProgram softmax_of_row() {
  ShiftedExponentials row;
  RowProgram& program = row.program;
  program.map(Function::multiply, {row.weights, program.map(Function::reciprocal, {row.total})});
  return program;
}

RowProgram log_softmax_of_row() {
  ShiftedExponentials row;
  RowProgram& program = row.program;
  program.map(Function::subtract, {row.shifted, program.map(Function::log, {row.total})});
  return program;
}

Pulled softmax_gradient(const Pullback& at) {
  Graph& graph = at.graph;
  const auto map = [&](Function function, const NodeList& operands) {
    return elementwise(graph, function, operands, at.node.shape, at.node.pattern);
  };
  const bool logs = at.node.op() == Op::log_softmax;
  const NodeId p = logs ? map(Function::exp, {at.id}) : at.id;
  // Each row of the result sums to 0. Where one probability is nearly 1 its slope cancels, and
  // balancing the row once more recovers it from the others.
  const auto balanced = [&](NodeId term) {
    const NodeId total = reduced(graph, reductions::row_sum, term);
    return map(Function::subtract, {term, map(Function::multiply, {p, total})});
  };
  const NodeId g = spread_over(graph, at.node, at.g.value);
  if (logs) return guarded_by_rows(at, balanced(balanced(g)));
  const NodeId mean = reduced(graph, reductions::row_sum, map(Function::multiply, {g, p}));
  return guarded_by_rows(
      at, balanced(map(Function::multiply, {p, map(Function::subtract, {g, mean})})));
}

template <Op Core>
constexpr WrittenDefinition written_softmax() {
  return {
      .operands = 1,
      .check_kinds =
          [](const OperandCheck& check) {
            check.needs(check.kind() >= Kind::matrix, "a matrix, as it works along rows");
          },
      .shape = shape_of_first,
      .desugar = [](const Desugaring& it) { return it.add({Core}); },
  };
}

constexpr Definition core_softmax(RowProgram (*row_program)()) {
  return {
      .operands = 1,
      .is_well_formed = is_like_operand,
      .flops =
          [](const Costing& of) { return of.result.size() * (4 + info_of(Function::exp).cost); },
      .pullback = softmax_gradient,
      .row_program = row_program,
  };
}

}  // namespace

constinit const WrittenDefinition written::softmax = written_softmax<Op::softmax>();
constinit const WrittenDefinition written::log_softmax = written_softmax<Op::log_softmax>();

constinit const Definition core::softmax = core_softmax(softmax_of_row);
constinit const Definition core::log_softmax = core_softmax(log_softmax_of_row);

}  // namespace dsl::detail
