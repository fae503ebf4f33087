// Factorizations and direct solves as users write them, of dense and of sparse matrices.
#include "graph/gradients/derivatives.hpp"
#include "graph/ops/solving.hpp"

namespace dsl::detail {
namespace {

bool reads_upper(const WrittenNode& node) { return node.get<attr::Triangle>().upper; }
bool is_by_cholesky(const WrittenNode& node) { return node.get<attr::Factoring>().by_cholesky; }

/// The first operand, such that the triangle to read is its lower one.
NodeId as_lower(const Desugaring& it) {
  return reads_upper(it.node) ? transposed(it.graph, it.a()) : it.a();
}

/// A call with `word`, unless that is empty, after the first `Matrices` operands.
template <std::ptrdiff_t Matrices>
Text spell_with_word(const Spelling<WrittenNode>& of, std::string_view word) {
  std::vector<std::string> arguments = of.arguments();
  if (!word.empty()) arguments.emplace(arguments.begin() + Matrices, word);
  return of.call(name_of(of.node.operation), arguments);
}

template <std::ptrdiff_t Matrices>
Text spell_with_triangle(const Spelling<WrittenNode>& of) {
  return spell_with_word<Matrices>(of, reads_upper(of.node) ? "upper" : "");
}

template <std::ptrdiff_t Matrices>
Text spell_with_method(const Spelling<WrittenNode>& of) {
  return spell_with_word<Matrices>(of, is_by_cholesky(of.node) ? "Cholesky" : "");
}

/// Without the solver of a sparse factor.
template <std::size_t Matrices>
Text spell_factored(const Spelling<WrittenNode>& of) {
  std::vector<std::string> arguments = of.arguments();
  arguments.resize(Matrices);
  return of.call(name_of(of.node.operation), arguments);
}

NodeId factor_of(Graph& graph, NodeId a, bool by_cholesky) {
  const Node& matrix = graph[a];
  const auto& [batch, rows, cols] = matrix.shape;
  const auto add = [&](Op op, const Extents& shape) {
    return graph.add({{op}, matrix.dtype, shape, no_pattern, {a}});
  };
  if (matrix.sparse()) return add(by_cholesky ? Op::sparse_cholesky : Op::sparse_lu, {batch, 1, 1});
  return by_cholesky ? add(Op::cholesky, matrix.shape) : add(Op::lu, {batch, rows + 1, cols});
}

NodeId solved_by_cholesky(const Desugaring& it, NodeId l) {
  const NodeId half_way = it.add({Op::substitute}, {l, it.operands[1]});
  return it.add({Op::substitute, attr::Transposed{true}}, {l, half_way});
}

NodeId solved_with(const Desugaring& it, NodeId factor, bool is_sparse) {
  if (!is_sparse && is_by_cholesky(it.node)) return solved_by_cholesky(it, factor);
  return it.add({is_sparse ? Op::sparse_solve : Op::lu_solve}, {factor, it.operands[1]});
}

NodeId logdet_from(const Desugaring& it, NodeId factor, bool is_sparse) {
  if (is_sparse) return it.add({Op::sparse_logdet}, {factor});
  if (!is_by_cholesky(it.node)) return it.add({Op::lu_logdet}, {factor});
  Graph& graph = it.graph;
  const Extents& shape = graph[factor].shape;
  const NodeId pivots = view_of(graph, {Op::diagonal}, factor, {shape.batch, shape.rows, 1});
  const NodeId logs = transposed(graph, elementwise(graph, Function::log, {pivots}));
  return scaled_by(graph, reduced(graph, reductions::row_sum, logs),
                   constant(graph, it.node.dtype, 2));
}

/// A transposed operand is read as it is stored.
NodeId substituted_in_sparse(const Desugaring& it) {
  const NodeId other_way = flipped(it.graph, it.a());
  const NodeList& sources = it.graph[it.a()].operands;
  const bool transposes = sources.size() == 1 && other_way == sources[0];
  return it.add(
      {Op::sparse_substitute, SparseSubstitution{reads_upper(it.node) != transposes, transposes}},
      {transposes ? other_way : it.a(), it.operands[1]});
}

/// A stored sparse factor is the solver that ends the operands. The first then gives only its
/// shape, its device and its history.
bool has_sparse_factor(const Desugaring& it) {
  return it.graph[it.operands.back()].op() == Op::solver;
}

NodeId stored_factor(const Desugaring& it) {
  return has_sparse_factor(it) ? it.operands.back() : it.a();
}

}  // namespace

void check_system_kind(const OperandCheck& check) {
  check.needs(check.kind() >= Kind::matrix, "a matrix or a batch");
  check.needs(!is_narrow(check.dtype), "float or double");
}

void check_system_kinds(const OperandCheck& check) {
  check_system_kind(check);
  check.needs(!is_sparse(check.kind(1)) && check.kind(1) != Kind::scalar,
              "a dense right-hand side");
}

void check_factored_kind(const OperandCheck& check) {
  check.needs(check.kind() == Kind::matrix || check.kind() == Kind::batch,
              "a dense matrix or batch");
  check_system_kind(check);
}

void check_solved_kinds(const OperandCheck& check) {
  check_factored_kind(check);
  check_system_kinds(check);
}

Shape square_shape(const OperandCheck& check) {
  if (check.a().rows != check.a().cols) check.first(1).misfit("the matrix must be square");
  return check.a();
}

Shape solution_shape(const OperandCheck& all) {
  const OperandCheck check = all.first(2);
  const Shape &a = check.a(), &b = check.b();
  if (a.rows != a.cols) check.misfit("the matrix must be square");
  if (a.rows != b.rows)
    check.misfit(fmt::format("the row counts {} and {} differ", a.rows, b.rows));
  return {check.batch(), b.rows, b.cols};
}

NodeId with_check(const Desugaring& it, NodeId factor) {
  Graph& graph = it.graph;
  const Node& last = graph[it.operands.back()];
  const attr::Slot info = last.op() == Op::info ? last.get<attr::Slot>() : attr::Slot{-1};
  return graph.add({{Op::checked, info},
                    it.node.dtype,
                    graph[factor].shape,
                    no_pattern,
                    {factor, further_result(graph, factor, 1)}});
}

constinit const WrittenDefinition written::cholesky{
    .operands = {1, 2},
    .check_kinds = check_factored_kind,
    .shape = square_shape,
    .desugar =
        [](const Desugaring& it) {
          const NodeId factor = with_check(it, factor_of(it.graph, as_lower(it), true));
          return reads_upper(it.node) ? transposed(it.graph, factor) : factor;
        },
    .argument = WrittenDefinition::Argument{1, WrittenOp::info},
    .spelling = spell_with_triangle<1>,
};

constinit const WrittenDefinition written::cholesky_solve{
    .operands = 2,
    .check_kinds = check_solved_kinds,
    .shape = solution_shape,
    .desugar = [](const Desugaring& it) { return solved_by_cholesky(it, as_lower(it)); },
    .spelling = spell_with_triangle<2>,
};

constinit const WrittenDefinition written::solve_triangular{
    .operands = 2,
    .check_kinds = check_system_kinds,
    .shape = solution_shape,
    .desugar =
        [](const Desugaring& it) {
          if (it.graph[it.a()].sparse()) return substituted_in_sparse(it);
          return it.add({Op::substitute, attr::Transposed{reads_upper(it.node)}},
                        {as_lower(it), it.operands[1]});
        },
    .spelling = spell_with_triangle<2>,
};

constinit const WrittenDefinition written::solve{
    .operands = {2, 3},
    .check_kinds = check_system_kinds,
    .shape = solution_shape,
    .desugar =
        [](const Desugaring& it) {
          const NodeId factor = factor_of(it.graph, it.a(), is_by_cholesky(it.node));
          return solved_with(it, with_check(it, factor), it.graph[it.a()].sparse());
        },
    .argument = WrittenDefinition::Argument{2, WrittenOp::info},
    .spelling = spell_with_method<2>,
};

constinit const WrittenDefinition written::inverse{
    .operands = {1, 2},
    .check_kinds = check_factored_kind,
    .shape = square_shape,
    .desugar =
        [](const Desugaring& it) {
          return it.add({Op::lu_inverse}, {with_check(it, factor_of(it.graph, it.a(), false))});
        },
    .argument = WrittenDefinition::Argument{1, WrittenOp::info},
};

// A singular matrix has a determinant, so an LU is not checked.
constinit const WrittenDefinition written::logdet{
    .operands = {1, 2},
    .check_kinds = check_system_kind,
    .shape = [](const OperandCheck& check) { return Shape{square_shape(check).batch, 1, 1}; },
    .desugar =
        [](const Desugaring& it) {
          const NodeId factor = factor_of(it.graph, it.a(), is_by_cholesky(it.node));
          return logdet_from(it, is_by_cholesky(it.node) ? with_check(it, factor) : factor,
                             it.graph[it.a()].sparse());
        },
    .argument = WrittenDefinition::Argument{1, WrittenOp::info},
    .spelling = spell_with_method<1>,
};

// What a dense `Factor` stores: a Cholesky factor, or an LU with its row of pivots.
constinit const WrittenDefinition written::factor{
    .operands = 1,
    .check_kinds = check_factored_kind,
    .shape =
        [](const OperandCheck& check) {
          Shape shape = square_shape(check);
          if (!check.get<attr::Factoring>().by_cholesky) ++shape.rows;
          return shape;
        },
    .desugar =
        [](const Desugaring& it) {
          return with_check(it, factor_of(it.graph, it.a(), is_by_cholesky(it.node)));
        },
    .spelling = spell_with_method<1>,
};

constinit const WrittenDefinition written::factored_solve{
    .operands = {2, 3},
    .check_kinds = check_solved_kinds,
    .shape =
        [](const OperandCheck& check) {
          std::array system = {check.operands[0], check.operands[1]};
          system[0].shape.rows = system[0].shape.cols;
          return solution_shape({check.operation, system});
        },
    .desugar =
        [](const Desugaring& it) {
          return solved_with(it, stored_factor(it), has_sparse_factor(it));
        },
    .argument = WrittenDefinition::Argument{2, WrittenOp::solver},
    .spelling = spell_factored<2>,
};

constinit const WrittenDefinition written::factored_logdet{
    .operands = {1, 2},
    .check_kinds = check_factored_kind,
    .shape = [](const OperandCheck& check) { return Shape{check.a().batch, 1, 1}; },
    .desugar =
        [](const Desugaring& it) {
          return logdet_from(it, stored_factor(it), has_sparse_factor(it));
        },
    .argument = WrittenDefinition::Argument{1, WrittenOp::solver},
    .spelling = spell_factored<1>,
};

}  // namespace dsl::detail
