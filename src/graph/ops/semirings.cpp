// Products over other semirings than the ordinary one. The ring's rules never see them.
#include <limits>

#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/shapes.hpp"
#include "graph/sparse_factors.hpp"

namespace dsl::detail {
namespace {

NodeId ones_on(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return constant(graph, node.dtype, 1, {1, node.shape.rows, node.shape.cols}, node.pattern);
}

Function function_for(Combine combine) {
  switch (combine) {
    case Combine::plus: return Function::add;
    case Combine::min: return Function::minimum;
    case Combine::max: return Function::maximum;
    case Combine::times:
    case Combine::first:
    case Combine::second:
    case Combine::pair: break;  // what is not read is 1
  }
  return Function::multiply;
}

bool reads_factor(Combine combine, std::size_t side) {
  return combine != Combine::pair && combine != (side == 0 ? Combine::second : Combine::first);
}

Shape semiring_shape(const OperandCheck& check) {
  const auto [reduce, combine] = check.get<Semiring>();
  check.needs(reduce != Reduce::mean && reduce <= Reduce::min && combine <= Combine::pair,
              "a semiring that reduces by sum, max or min");
  return written::product.shape(check);
}

NodeId desugar_semiring(const Desugaring& it) {
  Graph& graph = it.graph;
  const WrittenNode& node = it.node;
  const auto [reduce, combine] = node.get<Semiring>();
  const SemiringTerms terms{monoid_for(reduce), function_for(combine)};
  const auto filled = [&](double value) {
    return constant(graph, node.dtype, value, node.shape, node.pattern);
  };
  if (graph[it.a()].shape.empty()) return filled(identity_of(terms.monoid));
  if (combine == Combine::pair && terms.monoid != Monoid::sum && node.sparse()) return filled(1);

  NodeList factors = it.operands;
  for (const std::size_t side : {0, 1}) {
    const Node& factor = graph[factors[side]];
    if (!reads_factor(combine, side))
      factors[side] = constant(graph, node.dtype, 1, factor.shape, factor.pattern);
  }
  if (node.sparse()) factors = affordable_factors(graph, factors);
  if (terms != SemiringTerms{}) return it.add({Op::semiring_product, terms}, factors);
  return in_order(graph, graph[it.add({Op::product}, factors)], Order::pinned);
}

/// A `chosen_product` that is being put together. Each array has the left factor's, the right
/// factor's and the result's.
struct Contraction {
  /// With what stands at `places`, of which the `flips` are transposed.
  Contraction rearranged(Graph& graph, std::array<std::size_t, 3> places,
                         std::array<bool, 3> flips) const {
    Contraction result = *this;
    for (std::size_t to = 0; to < places.size(); ++to) {
      const auto moved = [&](NodeId id) { return flips[to] ? flipped(graph, id) : id; };
      result.weights[to] = moved(weights[places[to]]);
      result.keys[to] = moved(keys[places[to]]);
      result.choice.keys[to] = choice.keys[places[to]];
    }
    return result;
  }

  /// The result, from the weights of the two factors.
  NodeId summed(Graph& graph) const {
    if (!graph[keys[0]].sparse() && graph[keys[1]].sparse())
      return transposed(graph, rearranged(graph, {1, 0, 2}, {true, true, true}).summed(graph));
    const NodeList operands = {weights[0], weights[1], keys[0], keys[1], keys[2]};
    const Node& like = graph[keys[2]];
    Extents shape = like.shape;
    for (const NodeId id : operands) shape.batch = broadcast(shape.batch, graph[id].shape.batch);
    return graph.add({{Op::chosen_product, choice}, like.dtype, shape, like.pattern, operands});
  }

  /// What the factor on that side gets, from the weights of the other and of the result.
  NodeId pulled_to(Graph& graph, std::size_t side) const {
    return (side == 0 ? rearranged(graph, {2, 1, 0}, {false, true, false})
                      : rearranged(graph, {0, 2, 1}, {true, false, false}))
        .summed(graph);
  }

  Choice choice;
  std::array<NodeId, 3> weights, keys;
};

/// `term` of the node's cotangent, in the node's shape and on the pattern of the term's value.
NodeId spread_like_term(const Pullback& at, NodeId term) {
  const PatternId pattern = at.graph[at.g.value].pattern;
  return pattern == no_pattern ? spread_over(at.graph, at.node, term)
                               : at_pattern(at.graph, term, pattern, at.node.shape);
}

/// The contraction has the weights of the factors, and gets the cotangent `g` for the result's.
Pulled pulled_to_factor(const Pullback& at, Contraction contraction, NodeId g) {
  Graph& graph = at.graph;
  const Extents& own = at.operand().shape;
  const auto pulled = [&](NodeId weight) {
    contraction.weights[2] = weight;
    return summed_to(graph, contraction.pulled_to(graph, at.position),
                     {at.node.shape.batch, own.rows, own.cols}, own);
  };
  const NodeId value = pulled(g);
  for (NodeId& weight : contraction.weights) weight = ones_on(graph, weight);
  return CotangentTerm{value, pulled(spread_like_term(at, at.g.reach_node(graph)))};
}

/// The terms that give an extreme share its cotangent evenly, and it leaves out the others.
Pulled semiring_gradient(const Pullback& at) {
  Graph& graph = at.graph;
  const SemiringTerms terms = at.node.get<SemiringTerms>();
  const NodeId a = at.node.operands[0], b = at.node.operands[1];
  NodeId g = spread_like_term(at, at.g.value);
  const NodeId extreme =
      terms.monoid == Monoid::sum ? ones_on(graph, g) : spread_like_term(at, at.id);
  Contraction contraction{{terms}, {ones_on(graph, a), ones_on(graph, b), g}, {a, b, extreme}};
  if (terms.monoid != Monoid::sum) {
    const auto map = [&](Function function, const NodeList& operands) {
      return elementwise(graph, function, operands, at.node.shape, graph[g].pattern);
    };
    const NodeId ties = contraction.summed(graph);
    g = map(Function::divide,
            {g, map(Function::maximum, {ties, constant(graph, at.node.dtype, 1)})});
  }
  if (terms.combine == Function::multiply) contraction.weights = {a, b, g};
  contraction.choice.picks = terms.combine != Function::multiply && terms.combine != Function::add;
  if (contraction.choice.picks && at.position == 1)
    std::swap(contraction.choice.keys[0], contraction.choice.keys[1]);
  return pulled_to_factor(at, contraction, g);
}

Pulled chosen_gradient(const Pullback& at) {
  if (at.position > 1) return {};
  const NodeList& of = at.node.operands;
  const NodeId g = spread_like_term(at, at.g.value);
  return pulled_to_factor(
      at, {at.node.get<Choice>(), {of[0], of[1], g}, {of[2], of[3], spread_like_term(at, of[4])}},
      g);
}

std::string semiring_name(SemiringTerms terms) {
  const std::string_view combine = terms.combine == Function::multiply  ? "times"
                                   : terms.combine == Function::add     ? "plus"
                                   : terms.combine == Function::minimum ? "min"
                                                                        : "max";
  return fmt::format("{}_{}", name_of(terms.monoid), combine);
}

Text spell_semiring(const Spelling<WrittenNode>& of) {
  constexpr std::array names = {"times", "plus", "min", "max", "first", "second", "pair"};
  const auto [reduce, combine] = of.node.get<Semiring>();
  return of.call("product", {of.operands[0].text, of.operands[1].text,
                             fmt::format("{}_{}", name_of(monoid_for(reduce)),
                                         names[static_cast<std::size_t>(combine)])});
}

bool has_aligned_keys(const Graph& graph, const Node& node) {
  const auto is_like = [&](std::size_t key, const Node& other) {
    const Node& own = graph.operand(node, key);
    return own.pattern == other.pattern && own.shape.rows == other.shape.rows &&
           own.shape.cols == other.shape.cols;
  };
  const Node &a = graph.operand(node, 0), &b = graph.operand(node, 1);
  return is_like(2, a) && is_like(3, b) && is_like(4, node) && a.shape.cols == b.shape.rows &&
         (a.sparse() || !b.sparse());
}

double flops_of_terms(const Costing& of) {
  const MatrixSize& b = of.operands[1];
  const double share = b.sparse ? 1 : of.result.entries / (of.result.rows * of.result.cols);
  return 2 * of.result.batch * share * even_terms(of.a(), b);
}

}  // namespace

constinit const WrittenDefinition written::semiring_product{
    .operands = 2,
    .check_kinds = [](const OperandCheck& check) { written::product.check_kinds(check); },
    .shape = semiring_shape,
    .desugar = desugar_semiring,
    .pattern = [](const PatternInference& of) { return of.patterns.product(of.first, of.last); },
    .passes_gradient =
        [](const WrittenOperation& operation, std::size_t position, std::size_t) {
          return reads_factor(operation.get<Semiring>().combine, position);
        },
    .takes_empty_operands = true,
    .spelling = spell_semiring,
};

// Like `product`, it may have any pattern.
constinit const Definition core::semiring_product{
    .operands = 2,
    .is_well_formed = [](const Graph& graph,
                         const Node& node) { return core::product.is_well_formed(graph, node); },
    .flops = flops_of_terms,
    .pullback = semiring_gradient,
    .name =
        [](const Operation& operation) { return semiring_name(operation.get<SemiringTerms>()); },
    .spelling =
        [](const Spelling<Node>& of) {
          return of.node.sparse() ? as_call_at_pattern(of) : as_call(of);
        },
};

// Its operands are two factors and the three keys of its `Choice`.
constinit const Definition core::chosen_product{
    .operands = 5,
    .is_well_formed = has_aligned_keys,
    .flops = [](const Costing& of) { return 2 * flops_of_terms(of); },
    .pullback = chosen_gradient,
};

}  // namespace dsl::detail
