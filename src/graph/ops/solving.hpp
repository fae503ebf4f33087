// What the definitions of factorizations, decompositions and solves share.
#pragma once

#include "graph/build.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {

/// The first operand is a matrix or a batch, dense or sparse, of `float` or `double`.
void check_system_kind(const OperandCheck& check);
/// And the second is a right-hand side.
void check_system_kinds(const OperandCheck& check);
/// The same two, of a dense matrix or batch.
void check_factored_kind(const OperandCheck& check);
void check_solved_kinds(const OperandCheck& check);

// An `Info` after the operands has no part in their shapes.
Shape square_shape(const OperandCheck& check);
Shape solution_shape(const OperandCheck& all);

/// The factor, with its failures reported to the `Info` among the operands, or else thrown.
NodeId with_check(const Desugaring& it, NodeId factor);

/// A factor's second result.
inline std::vector<ValueType> codes_of(const Node& factor) {
  return {{DType::i32, {factor.shape.batch, 1, 1}}};
}

inline Text spell_solve(const Spelling<Node>& of) {
  return of.node.get<attr::Transposed>().is_set ? of.call_with("transposed") : of.call_with();
}

inline NodeId negated(Graph& graph, NodeId a) { return elementwise(graph, Function::negate, {a}); }

inline NodeId whole_cotangent(const Pullback& at) {
  return spread_over(at.graph, at.node, at.g.value);
}

/// The gradient of a solve for its right-hand side `b`, given the adjoint solution.
inline Pulled right_side_gradient(const Pullback& at, NodeId adjoint, NodeId b) {
  return CotangentTerm{summed_to(at.graph, adjoint, at.node.shape, at.graph[b].shape)};
}

}  // namespace dsl::detail
