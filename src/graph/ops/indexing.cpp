// Taking and combining rows by a list of indices. A list is a pattern with one entry in each row,
// so a scatter is a sweep over its transpose, and each is the other's gradient.
#include <limits>

#include "graph/build.hpp"
#include "graph/gradients/derivatives.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sparse_factors.hpp"

namespace dsl::detail {
namespace {

constexpr WrittenDefinition::Argument list_argument{1, WrittenOp::indices};

void needs_rows(const OperandCheck& check) {
  check.needs(check.kind() != Kind::scalar, "rows and columns");
}

void needs_dense_rows(const OperandCheck& check) {
  check.needs(check.kind() != Kind::scalar && !is_sparse(check.kind()), "dense rows");
}

void check_one_index_for_each_row(const OperandCheck& check) {
  if (check.a().rows != check.b().rows)
    check.first(1).misfit(fmt::format("it needs an index for each row, not {}", check.b().rows));
}

template <Index Shape::* Taken>
Shape shape_taken(const OperandCheck& check) {
  if (check.b().cols != check.a().*Taken) check.misfit("the list is for another extent");
  Shape shape = check.a();
  shape.*Taken = check.b().rows;
  return shape;
}

/// Of a sparse operand, it is a product with the list, which masks and chains can see into.
NodeId taken_as_product(const Desugaring& it, const NodeList& factors) {
  Desugaring product = it;
  product.operands = affordable_factors(it.graph, factors);
  return product.add_in_order({Op::product});
}

PatternId list_of(const Desugaring& it) { return it.graph[it.operands[1]].pattern; }

NodeId desugar_scatter(const Desugaring& it) {
  Graph& graph = it.graph;
  const Reduce how = it.node.get<Reduce>();
  const NodeId rows = scattered(graph, it.a(), list_of(it), monoid_for(how));
  if (how != Reduce::mean) return rows;
  const NodeId counts = reduced(graph, reductions::row_sum, transposed(graph, it.operands[1]));
  return elementwise(
      graph, Function::divide,
      {rows, elementwise(graph, Function::maximum, {counts, constant(graph, it.node.dtype, 1)})});
}

/// The pattern whose row i lists the rows of the operand that go into row i of the node.
PatternId sources_of(const Pullback& at) { return at.graph.operand(at.node).pattern; }

/// A dense term of the node's cotangent, with a row for each of the node's.
NodeId with_all_rows(const Pullback& at, NodeId term) {
  const Extents& shape = at.graph[term].shape;
  return spread_over(at.graph, {{}, at.node.dtype, {shape.batch, at.node.shape.rows, shape.cols}},
                     term);
}

/// Of a gather, or of a scatter's sum.
CotangentTerm through_transposed_sources(const Pullback& at) {
  Graph& graph = at.graph;
  const PatternId back = graph.patterns.transpose(sources_of(at));
  return at.g.moved(graph, [&](NodeId g) {
    const Node& term = graph[g];
    if (graph.patterns.stats(back).is_list && !term.sparse() && term.shape.rows == 1) return g;
    // Summing over the batch last spares storing a message for each member.
    if (term.is(reductions::batch_sum) && !term.sparse()) {
      return reduced(graph, reductions::batch_sum,
                     combined_rows(graph, with_all_rows(at, term.operands[0]), back));
    }
    return combined_rows(graph, with_all_rows(at, g), back);
  });
}

Pulled gather_gradient(const Pullback& at) {
  if (at.position == 0) return {};
  CotangentTerm term = through_transposed_sources(at);
  term.from_parts = true;
  return term;
}

/// The rows that equal the extreme share its cotangent evenly, and it leaves out the others.
Pulled scatter_gradient(const Pullback& at) {
  if (at.position == 0) return {};
  const Monoid monoid = at.node.get<Monoid>();
  if (monoid == Monoid::sum) {
    CotangentTerm term = through_transposed_sources(at);
    term.from_parts = false;
    return term;
  }
  Graph& graph = at.graph;
  const PatternId list = graph.patterns.transpose(sources_of(at));
  const auto map = [&](Function function, const NodeList& operands) {
    return elementwise(graph, function, operands);
  };
  const auto of_own_row = [&](NodeId rows) {
    return graph[rows].scalar() ? rows : gathered(graph, with_all_rows(at, rows), list);
  };
  const NodeList rows_and_extreme = {at.node.operands[1], of_own_row(at.id)};
  const NodeId equals = scattered(graph, map(Function::equal, rows_and_extreme), list);
  // Nothing equals a NaN, which then spreads as it does through `max`.
  const NodeId ties = map(
      Function::where,
      {equals, equals, constant(graph, at.node.dtype, std::numeric_limits<double>::quiet_NaN())});
  const NodeId passed_over =
      map(monoid == Monoid::min ? Function::greater : Function::less, rows_and_extreme);
  const auto kept = [&](NodeId rows) {
    return map(Function::where, {passed_over, constant(graph, at.node.dtype, 0), of_own_row(rows)});
  };
  return CotangentTerm{kept(map(Function::divide, {densified(graph, at.g.value), ties})),
                       kept(at.g.reach_node(graph))};
}

/// As for `softmax`, each segment is balanced once more to recover the slope of a weight near 1.
Pulled segment_softmax_gradient(const Pullback& at) {
  if (at.position == 0) return {};
  Graph& graph = at.graph;
  const PatternId list = sources_of(at);
  const auto of_segment = [&](NodeId rows) {
    return gathered(graph, scattered(graph, rows, list), list);
  };
  const auto less = [&](NodeId a, NodeId b) {
    return elementwise(graph, Function::subtract, {a, b});
  };
  const auto weighted = [&](NodeId rows) { return scaled_by(graph, at.id, rows); };
  const NodeId g = densified(graph, at.g.value);
  const NodeId slope = weighted(less(g, of_segment(weighted(g))));
  const NodeId value = less(slope, weighted(of_segment(slope)));
  if (!at.g.reach && !graph[at.g.value].sparse()) return CotangentTerm{value};
  const NodeId reach = of_segment(with_all_rows(at, at.g.reach_node(graph)));
  return CotangentTerm{guarded(graph, reach, value), reach};
}

bool combines_rows(const Graph& graph, const Node& node) {
  const Node &sources = graph.operand(node, 0), &a = graph.operand(node, 1);
  return sources.sparse() && !a.sparse() && !node.sparse() && sources.shape.cols == a.shape.rows &&
         node.shape == Extents{a.shape.batch, sources.shape.rows, a.shape.cols};
}

const std::string& name_of_list(const Spelling<Node>& of, PatternId list) {
  return of.vocabulary.patterns[list];
}

Text spell_with_list(const Spelling<Node>& of) {
  return of.call(name_of(of.node.operation),
                 {of.operands[1].text, name_of_list(of, of.graph.operand(of.node).pattern)});
}

Text spell_scatter(const Spelling<Node>& of) {
  const PatternFormula& sources = of.patterns[of.graph.operand(of.node).pattern];
  if (sources.op != PatternOp::transpose) return spell_with_list(of);
  return of.call(name_of(of.node.operation), {of.operands[1].text, name_of_list(of, sources.a)});
}

}  // namespace

constinit const WrittenDefinition written::take_rows{
    .operands = 2,
    .check_kinds = needs_rows,
    .shape = shape_taken<&Shape::rows>,
    .desugar =
        [](const Desugaring& it) {
          return it.node.sparse() ? taken_as_product(it, {it.operands[1], it.a()})
                                  : gathered(it.graph, it.a(), list_of(it));
        },
    .pattern = [](const PatternInference& of) { return of.patterns.product(of.last, of.first); },
    .argument = list_argument,
};

constinit const WrittenDefinition written::take_cols{
    .operands = 2,
    .check_kinds = needs_rows,
    .shape = shape_taken<&Shape::cols>,
    .desugar =
        [](const Desugaring& it) {
          return it.node.sparse()
                     ? taken_as_product(it, {it.a(), transposed(it.graph, it.operands[1])})
                     : gathered_columns(it.graph, it.a(), list_of(it));
        },
    .pattern =
        [](const PatternInference& of) {
          return of.patterns.product(of.first, of.patterns.transpose(of.last));
        },
    .argument = list_argument,
};

constinit const WrittenDefinition written::scatter_rows{
    .operands = 2,
    .check_kinds = needs_dense_rows,
    .shape =
        [](const OperandCheck& check) {
          check.needs(check.get<Reduce>() <= Reduce::min, "sum, mean, max or min");
          check_one_index_for_each_row(check);
          return Shape{check.a().batch, check.b().cols, check.a().cols};
        },
    .desugar = desugar_scatter,
    .argument = list_argument,
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          const Reduce how = of.node.get<Reduce>();
          const Index rows = of.node.shape.rows;
          if (how == Reduce::sum) return of.call_with(rows);
          return of.call_with(rows, how == Reduce::mean ? "mean" : name_of(monoid_for(how)));
        },
};

constinit const WrittenDefinition written::segment_softmax{
    .operands = 2,
    .check_kinds = needs_dense_rows,
    .shape =
        [](const OperandCheck& check) {
          check_one_index_for_each_row(check);
          return check.a();
        },
    .desugar =
        [](const Desugaring& it) {
          return it.add({Op::segment_softmax}, {it.operands[1], it.a()});
        },
    .argument = list_argument,
};

// Its operands are the element matrices, a pattern whose rows list the elements that go into each
// entry, and the result's pattern.
constinit const WrittenDefinition written::assemble{
    .operands = 3,
    .check_kinds =
        [](const OperandCheck& check) {
          check.needs(false, "write_assembly, which finds its patterns");
        },
    .shape = [](const OperandCheck& check) { return check.operands.back().shape; },
    .desugar =
        [](const Desugaring& it) {
          Graph& graph = it.graph;
          const NodeId column = with_shape(graph, it.a(), {1, graph[it.operands[1]].shape.cols, 1});
          return view_of(graph, {Op::with_values}, combined_rows(graph, column, list_of(it)),
                         it.node.shape, it.node.pattern);
        },
    .pattern = [](const PatternInference& of) { return of.last; },
    .spelling =
        [](const Spelling<WrittenNode>& of) {
          return of.call("assemble", {of.operands[0].text, "at " + of.pattern()});
        },
};

// The first operand of each of these is 1 on a list, or for a scatter on any pattern.
constinit const Definition core::gather{
    .operands = 2,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return combines_rows(graph, node) &&
                 graph.patterns.stats(graph.operand(node).pattern).is_list;
        },
    .flops = no_flops,
    .pullback = gather_gradient,
    .spelling = spell_with_list,
};

constinit const Definition core::scatter{
    .operands = 2,
    .is_well_formed = combines_rows,
    .flops = [](const Costing& of) { return of.result.batch * of.a().entries * of.result.cols; },
    .pullback = scatter_gradient,
    .name =
        [](const Operation& operation) {
          const Monoid monoid = operation.get<Monoid>();
          return monoid == Monoid::sum ? "scatter" : fmt::format("scatter_{}", name_of(monoid));
        },
    .spelling = spell_scatter,
};

constinit const Definition core::segment_softmax{
    .operands = 2,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          return graph.operand(node, 1).type() == node.type() &&
                 graph.operand(node, 0).shape.rows == node.shape.rows;
        },
    .flops = [](const Costing& of) { return core::softmax.flops(of); },
    .pullback = segment_softmax_gradient,
    .lifetime = until_lowered,
    .spelling = spell_with_list,
};

}  // namespace dsl::detail
