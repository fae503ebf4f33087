// The tables that random programs are drawn from.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "property/algebra.hpp"
#include "property/draft.hpp"
#include "property/node.hpp"

namespace sparsefuse_test::property {

struct Operation {
  std::string name;
  Kinds accepts;
  /// Applies it to a value, drawing any other operands. Gives nothing if the shape does not suit.
  std::function<std::optional<Node>(Draft&, const Node&)> apply;
  int weight = 1;
};

/// Draws an operation this many times as often: those that fusion and rewrites turn on, and those
/// whose operand is of a rare kind.
inline Operation weighted(int weight, Operation operation) {
  operation.weight = weight;
  return operation;
}

/// The entry for an operation that needs nothing but its operand.
template <Kinds Accepts, class Formula>
Operation unary(std::string name, Formula formula) {
  return {std::move(name), Accepts,
          [formula](Draft&, const Node& a) { return write<Accepts>(formula, a); }};
}

/// The same for one that scenarios use too.
inline Operation unary(std::string name, Kinds accepts, Node (*function)(const Node&)) {
  return {std::move(name), accepts, [function](Draft&, const Node& a) { return function(a); }};
}

/// A new operation is one entry in one of these, and one function of the oracle.
std::vector<Operation> elementwise_operations();
std::vector<Operation> structure_operations();
std::vector<Operation> reduction_operations();
std::vector<Operation> factorization_operations();
std::vector<Operation> solver_operations();
std::vector<Operation> index_operations();

/// An opening that uniform draws would seldom write.
using Scenario = Node (*)(Draft&);
/// One for each rewrite rule, and long rows.
std::vector<Scenario> rule_scenarios();
/// Matrices that are cheaper to use than to form, such as sparse plus low rank.
std::vector<Scenario> implicit_scenarios();
/// Functions of large products and broadcasts, under masks that suit tiles.
std::vector<Scenario> tile_scenarios();
/// Numbers that a careless plan loses: close ones, huge and tiny ones, and those beside a NaN.
std::vector<Scenario> delicate_scenarios();
/// Message passing, and a step on an embedding table.
std::vector<Scenario> index_scenarios();

/// A product with thin factors, a total or a norm of `a`, none of which needs all of it at once.
Node consumed(Draft& draft, const Node& a);

}  // namespace sparsefuse_test::property
