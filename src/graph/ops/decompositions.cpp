// QR, eigenvalues, singular values, least squares and determinants.
#include "graph/ops/decompositions.hpp"

#include <limits>

#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/gradients/decomposition_gradients.hpp"
#include "graph/ops/solving.hpp"

namespace dsl::detail {
namespace {

/// Rounding alone can leave a singular value of this many epsilons, times the square root of the
/// longer side, beside a largest one of 1.
constexpr double rank_tolerance = 4;

Index shorter_side(const OperandCheck& check) { return std::min(check.a().rows, check.a().cols); }

Shape left_factor_shape(const OperandCheck& check) {
  return {check.a().batch, check.a().rows, shorter_side(check)};
}

Shape least_squares_shape(const OperandCheck& all) {
  const OperandCheck check = all.first(2);
  const Shape &a = check.a(), &b = check.b();
  if (a.rows != b.rows)
    check.misfit(fmt::format("the row counts {} and {} differ", a.rows, b.rows));
  return {check.batch(), a.cols, b.cols};
}

Extents first_result_shape(Op op, const Extents& a) {
  if (op == Op::qr) return {a.batch, std::min(a.rows, a.cols), a.cols};
  return {a.batch, op == Op::det ? Extent(1) : a.cols, 1};
}

/// The shapes of the vectors are not all in that of the first result, so the node holds the rows.
std::vector<ValueType> codes_and_vectors(const Node& node) {
  const auto& [batch, k, cols] = node.shape;
  const Extent rows = node.get<attr::Count>().of.rows;
  std::vector<ValueType> types = {{DType::i32, {batch, 1, 1}}};
  if (node.op() != Op::det) types.push_back({node.dtype, {batch, rows, k}});
  if (node.op() == Op::svd) types.push_back({node.dtype, {batch, k, k}});
  return types;
}

bool decomposes_operand(const Graph& graph, const Node& node) {
  const Node& a = graph.operand(node);
  const bool fits = node.op() == Op::qr || a.shape.rows == a.shape.cols ||
                    (node.op() == Op::svd && a.shape.rows > a.shape.cols);
  return fits && !a.sparse() && !node.sparse() && node.get<attr::Count>().of == a.shape &&
         node.shape == first_result_shape(node.op(), a.shape);
}

/// So many thirds of an operation for each element and column, with the vectors.
template <int Thirds>
constexpr Definition core_decomposition() {
  return {
      .operands = 1,
      .is_well_formed = decomposes_operand,
      .flops =
          [](const Costing& of) {
            return Thirds * of.a().size() * std::min(of.a().rows, of.a().cols) / 3;
          },
      .pullback = no_gradient,
      .further_results = codes_and_vectors,
  };
}

NodeId checked_decomposition(const Desugaring& it, Op op, NodeId a) {
  return with_check(it, decomposition_of(it.graph, op, a));
}

bool has_wide_matrix(const Desugaring& it) {
  return it.graph[it.a()].shape.rows < it.graph[it.a()].shape.cols;
}

/// Of the matrix or of its transpose, whichever is tall.
NodeId tall_svd(const Desugaring& it) {
  return checked_decomposition(it, Op::svd,
                               has_wide_matrix(it) ? transposed(it.graph, it.a()) : it.a());
}

template <Op Decomposing, int Result>
NodeId desugar_result(const Desugaring& it) {
  return decomposed(it.graph, checked_decomposition(it, Decomposing, it.a()), Result);
}

template <bool Left>
NodeId desugar_singular_vectors(const Desugaring& it) {
  return decomposed(
      it.graph, tall_svd(it),
      Left != has_wide_matrix(it) ? result_index::vectors : result_index::right_vectors);
}

constexpr WrittenDefinition written_result(Shape (*shape)(const OperandCheck&),
                                           NodeId (*desugar)(const Desugaring&),
                                           double value_of_nothing = 0) {
  return {
      .operands = {1, 2},
      .check_kinds = check_factored_kind,
      .shape = shape,
      .desugar = desugar,
      .value_of_nothing = value_of_nothing,
      .argument = WrittenDefinition::Argument{1, WrittenOp::info},
  };
}

NodeId without_check(const Graph& graph, NodeId source) {
  return graph[source].op() == Op::checked ? graph[source].operands[0] : source;
}

ValueType type_of_result(const Graph& graph, NodeId source, int index) {
  const Node& raw = graph[without_check(graph, source)];
  return index == result_index::values ? raw.type() : codes_and_vectors(raw).at(index - 1);
}

NodeId rows_from(Graph& graph, NodeId column, Extent first, Extent count) {
  return cut(graph, column, {{0, first, 0}, {graph[column].shape.batch, count, 1}});
}

/// Those too small to tell from 0 become infinite, so that a division by them gives 0.
NodeId singular_values_to_divide_by(Graph& graph, NodeId svd) {
  const DType dtype = graph[svd].dtype;
  const double epsilon = dtype == DType::f32 ? std::numeric_limits<float>::epsilon()
                                             : std::numeric_limits<double>::epsilon();
  const NodeId rows = count_of(graph, dtype, {1, graph.operand(graph[svd]).shape.rows, 1});
  const NodeId tolerance = elementwise(graph, Function::multiply,
                                       {constant(graph, dtype, rank_tolerance * epsilon),
                                        elementwise(graph, Function::sqrt, {rows})});
  const NodeId s = decomposed(graph, svd, result_index::values);
  const NodeId cutoff =
      elementwise(graph, Function::multiply, {rows_from(graph, s, 0, 1), tolerance});
  return elementwise(graph, Function::where,
                     {elementwise(graph, Function::less_equal, {s, cutoff}),
                      constant(graph, dtype, std::numeric_limits<double>::infinity()), s});
}

/// For each singular value, the product of the others: that of all but the least, times the least
/// over this one.
NodeId products_of_other_values(Graph& graph, NodeId s) {
  const Extent n = graph[s].shape.rows;
  const NodeId least = rows_from(graph, s, n - 1, 1);
  const NodeId logarithms = elementwise(graph, Function::log, {rows_from(graph, s, 0, n - 1)});
  const NodeId ratios = elementwise(
      graph, Function::where,
      {elementwise(graph, Function::equal, {s, least}), constant(graph, graph[s].dtype, 1),
       elementwise(graph, Function::divide, {least, s})});
  return elementwise(
      graph, Function::multiply,
      {elementwise(graph, Function::exp, {reduced(graph, reductions::col_sum, logarithms)}),
       ratios});
}

}  // namespace

NodeId decomposition_of(Graph& graph, Op op, NodeId a) {
  const Node& node = graph[a];
  return graph.add({{op, attr::Count{node.shape}},
                    node.dtype,
                    first_result_shape(op, node.shape),
                    no_pattern,
                    {a}});
}

NodeId decomposed(Graph& graph, NodeId source, int index) {
  const auto [dtype, shape, pattern] = type_of_result(graph, source, index);
  return graph.add({{Op::decomposed, attr::Result{index}}, dtype, shape, pattern, {source}});
}

NodeId before_decomposing(const Graph& graph, NodeId id) {
  const NodeId raw = without_check(graph, id);
  return raw != id && is_decomposition(graph[raw].op()) ? graph[raw].operands[0] : id;
}

NodeId least_squares(Graph& graph, NodeId svd, NodeId b, bool transposes) {
  const NodeId raw = without_check(graph, svd);
  NodeId u = decomposed(graph, raw, result_index::vectors);
  NodeId v = decomposed(graph, raw, result_index::right_vectors);
  if (transposes) std::swap(u, v);
  const NodeId along_u = product(graph, transposed(graph, u), b);
  const NodeId x = product(
      graph, v,
      elementwise(graph, Function::divide, {along_u, singular_values_to_divide_by(graph, raw)}));
  return graph.add({{Op::least_squares, attr::Transposed{transposes}},
                    graph[x].dtype,
                    graph[x].shape,
                    no_pattern,
                    {x, svd, b}});
}

// The determinant times the inverse would be 0 times infinity for a singular matrix.
NodeId cofactors(Graph& graph, NodeId det) {
  const NodeId a = before_decomposing(graph, det), svd = decomposition_of(graph, Op::svd, a);
  const NodeId u = decomposed(graph, svd, result_index::vectors);
  const NodeId vt = transposed(graph, decomposed(graph, svd, result_index::right_vectors));
  const NodeId orientation = decomposition_of(graph, Op::det, product(graph, u, vt));
  NodeId weights = elementwise(graph, Function::sign, {orientation});
  if (graph[a].shape.rows > 1) {
    const NodeId s = decomposed(graph, svd, result_index::values);
    weights = elementwise(graph, Function::multiply, {weights, products_of_other_values(graph, s)});
  }
  const NodeId value = product(graph, u, elementwise(graph, Function::multiply, {weights, vt}));
  return graph.add({{Op::cofactors}, graph[a].dtype, graph[a].shape, no_pattern, {value, det}});
}

NodeId without_decomposition_mark(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op() == Op::least_squares || node.op() == Op::cofactors) return node.operands[0];
  if (node.op() != Op::decomposed) return id;
  const int index = node.get<attr::Result>().index;
  return index == result_index::values ? node.operands[0]
                                       : further_result(graph, node.operands[0], index);
}

constinit const WrittenDefinition written::qr_q =
    written_result(left_factor_shape, desugar_result<Op::qr, result_index::vectors>);

constinit const WrittenDefinition written::qr_r = written_result(
    [](const OperandCheck& check) {
      return Shape{check.a().batch, shorter_side(check), check.a().cols};
    },
    desugar_result<Op::qr, result_index::values>);

constinit const WrittenDefinition written::eigh_values = written_result(
    [](const OperandCheck& check) { return Shape{check.a().batch, square_shape(check).rows, 1}; },
    desugar_result<Op::eigh, result_index::values>);

constinit const WrittenDefinition written::eigh_vectors =
    written_result(square_shape, desugar_result<Op::eigh, result_index::vectors>);

constinit const WrittenDefinition written::svd_u =
    written_result(left_factor_shape, desugar_singular_vectors<true>);

constinit const WrittenDefinition written::svd_values = written_result(
    [](const OperandCheck& check) { return Shape{check.a().batch, shorter_side(check), 1}; },
    [](const Desugaring& it) { return decomposed(it.graph, tall_svd(it), result_index::values); });

constinit const WrittenDefinition written::svd_v = written_result(
    [](const OperandCheck& check) {
      return Shape{check.a().batch, check.a().cols, shorter_side(check)};
    },
    desugar_singular_vectors<false>);

constinit const WrittenDefinition written::det =
    written_result([](const OperandCheck& check) { return Shape{square_shape(check).batch, 1, 1}; },
                   desugar_result<Op::det, result_index::values>, 1);

constinit const WrittenDefinition written::lstsq{
    .operands = {2, 3},
    .check_kinds = check_solved_kinds,
    .shape = least_squares_shape,
    .desugar =
        [](const Desugaring& it) {
          return least_squares(it.graph, tall_svd(it), it.operands[1], has_wide_matrix(it));
        },
    .argument = WrittenDefinition::Argument{2, WrittenOp::info},
};

constinit const Definition core::qr = core_decomposition<8>();
constinit const Definition core::eigh = core_decomposition<27>();
constinit const Definition core::svd = core_decomposition<63>();
constinit const Definition core::det = core_decomposition<2>();

constinit const Definition core::decomposed{
    .operands = 1,
    .is_well_formed =
        [](const Graph& graph, const Node& node) {
          const NodeId source = node.operands[0];
          return is_decomposition(graph[without_check(graph, source)].op()) &&
                 type_of_result(graph, source, node.get<attr::Result>().index) == node.type();
        },
    .flops = no_flops,
    .pullback = decomposed_gradient,
    .nature = Nature::mark,
    .lifetime = until_lowered,
    .spelling =
        [](const Spelling<Node>& of) { return of.call_with(of.node.get<attr::Result>().index); },
};

// These two are their first operand. The others say what it is, for a gradient that holds even
// where singular values repeat.
constinit const Definition core::least_squares{
    .operands = 3,
    .is_well_formed = is_like_operand,
    .flops = no_flops,
    .pullback = least_squares_gradient,
    .lifetime = until_lowered,
};

constinit const Definition core::cofactors{
    .operands = 2,
    .is_well_formed = is_like_operand,
    .flops = no_flops,
    .pullback = cofactors_gradient,
    .lifetime = until_lowered,
};

}  // namespace dsl::detail
