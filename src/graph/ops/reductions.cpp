// Sums, extremes and norms.
#include <limits>

#include "graph/build.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/gradients/reach.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

template <Axis Along>
void check_reduced_kind(const OperandCheck& check) {
  if (Along == Axis::batch) check.needs(is_batch(check.kind()), "a batch");
  if (Along != Axis::all) check.needs(check.kind() != Kind::scalar, "rows and columns");
}

template <Axis Along>
Shape shape_reduced_along(const OperandCheck& check) {
  return reduced_shape(Along, check.a());
}

template <Reduction How>
constexpr WrittenDefinition written_reduction() {
  return {
      .operands = 1,
      .check_kinds = check_reduced_kind<How.axis>,
      .shape = shape_reduced_along<How.axis>,
      .desugar = [](const Desugaring& it) { return reduced(it.graph, How, it.a()); },
      .value_of_nothing = identity_of(How.monoid),
  };
}

std::string prefix_for(Axis axis) {
  return std::array{"", "row_", "col_", "batch_"}[static_cast<std::size_t>(axis)];
}

std::string reduction_name(const Operation& operation) {
  const auto [axis, monoid] = operation.get<Reduction>();
  return prefix_for(axis) + name_of(monoid);
}

bool is_reduced_along(Axis axis, const Graph& graph, const Node& node) {
  const Node& a = graph.operand(node);
  return node.shape == reduced_shape(axis, a.shape) &&
         node.pattern == (axis == Axis::batch ? a.pattern : no_pattern);
}

/// The elements that equal the extreme share its cotangent evenly, and it leaves out the others.
Pulled extreme_gradient(const Pullback& at) {
  Graph& graph = at.graph;
  const auto [axis, monoid] = at.node.get<Reduction>();
  const auto map = [&](Function function, const NodeList& operands) {
    return elementwise(graph, function, operands, at.operand().shape, at.operand().pattern);
  };
  const NodeList elements_and_extreme = {at.node.operands[0], at.id};
  const NodeId ties = map(Function::equal, elements_and_extreme);
  const NodeId count = reduced(graph, {axis, Monoid::sum}, ties);
  const NodeId shares = scaled_by(
      graph, ties, elementwise(graph, Function::divide, {densified(graph, at.g.value), count}));

  const CotangentTerm rows = at.g.moved(graph, [&](NodeId g) { return densified(graph, g); });
  const NodeId passed_over =
      map(monoid == Monoid::min ? Function::greater : Function::less, elements_and_extreme);
  const NodeId reach = map(
      Function::where, {passed_over, constant(graph, at.node.dtype, 0), rows.reach_node(graph)});
  return CotangentTerm{guarded(graph, reach, shares), reach, at.g.from_parts};
}

Pulled reduction_gradient(const Pullback& at) {
  const auto [axis, monoid] = at.node.get<Reduction>();
  if (monoid != Monoid::sum) return extreme_gradient(at);
  if (axis == Axis::batch) return unchanged_gradient(at);
  return at.moved([&](NodeId g) { return densified(at.graph, g); });
}

NodeId desugar_mean(const Desugaring& it) {
  return elementwise(it.graph, Function::divide,
                     {reduced(it.graph, reductions::sum, it.a()),
                      count_of(it.graph, it.node.dtype, it.graph[it.a()].shape)});
}

template <Axis Along>
constexpr WrittenDefinition written_norm() {
  return {
      .operands = 1,
      .check_kinds = check_reduced_kind<Along>,
      .shape = shape_reduced_along<Along>,
      .desugar = [](const Desugaring& it) { return it.add_in_order({Op::norm, Along}); },
  };
}

/// Dividing first keeps the slope in range. Where the norm is 0, so are the elements.
Pulled norm_gradient(const Pullback& at) {
  Graph& graph = at.graph;
  const NodeId length =
      elementwise(graph, Function::where, {at.id, at.id, constant(graph, at.node.dtype, 1)});
  const NodeId g = densified(graph, at.g.value);
  const NodeId direction = elementwise(graph, Function::divide, {at.node.operands[0], length});
  return guarded_by_rows(at, scaled_by(graph, direction, g));
}

}  // namespace

constinit const WrittenDefinition written::sum = written_reduction<reductions::sum>();
constinit const WrittenDefinition written::max = written_reduction<reductions::max>();
constinit const WrittenDefinition written::min = written_reduction<reductions::min>();
constinit const WrittenDefinition written::row_sum = written_reduction<reductions::row_sum>();
constinit const WrittenDefinition written::row_max = written_reduction<reductions::row_max>();
constinit const WrittenDefinition written::col_sum = written_reduction<reductions::col_sum>();
constinit const WrittenDefinition written::batch_sum = written_reduction<reductions::batch_sum>();

constinit const WrittenDefinition written::mean{
    .operands = 1,
    .check_kinds = any_kinds,
    .shape = shape_reduced_along<Axis::all>,
    .desugar = desugar_mean,
    .value_of_nothing = std::numeric_limits<double>::quiet_NaN(),
};

constinit const WrittenDefinition written::dot{
    .operands = 2,
    .check_kinds = any_kinds,
    .shape = [](const OperandCheck& check) -> Shape {
      return reduced_shape(Axis::all, check.equal_shapes());
    },
    .desugar =
        [](const Desugaring& it) {
          return reduced(it.graph, reductions::sum,
                         elementwise(it.graph, Function::multiply, it.operands));
        },
};

constinit const Definition core::reduce{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const auto [axis, monoid] = node.get<Reduction>();
          return is_reduced_along(axis, graph, node) &&
                 (monoid == Monoid::sum || axis <= Axis::row);
        },
    .flops = [](const Costing& of) { return of.a().size(); },
    .pullback = reduction_gradient,
    .has_order = true,
    .name = reduction_name,
};

constinit const WrittenDefinition written::norm = written_norm<Axis::all>();
constinit const WrittenDefinition written::row_norm = written_norm<Axis::row>();

constinit const Definition core::norm{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return is_reduced_along(node.get<Axis>(), graph, node);
        },
    .flops = [](const Costing& of) { return 2 * of.a().size(); },
    .pullback = norm_gradient,
    .lifetime = until_lowered,
    .has_order = true,
    .name = [](const Operation& operation) { return prefix_for(operation.get<Axis>()) + "norm"; },
};

}  // namespace dsl::detail
