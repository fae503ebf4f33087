#include "graph/gradients/decomposition_gradients.hpp"

#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/ops/decompositions.hpp"
#include "graph/ops/solving.hpp"

namespace dsl::detail {
namespace {

/// A node, in the notation of matrices.
struct MatrixNode {
  Graph& graph;
  NodeId id;

  const Extents& shape() const { return graph[id].shape; }
  MatrixNode beside(NodeId other) const { return {graph, other}; }
  MatrixNode number(double value) const { return beside(constant(graph, graph[id].dtype, value)); }
  MatrixNode t() const { return beside(flipped(graph, id)); }

  MatrixNode map(Function function, MatrixNode other) const {
    return beside(elementwise(graph, function, {id, other.id}));
  }
  MatrixNode operator+(MatrixNode other) const { return map(Function::add, other); }
  MatrixNode operator-(MatrixNode other) const { return map(Function::subtract, other); }
  MatrixNode operator*(MatrixNode other) const { return beside(product(graph, id, other.id)); }
  MatrixNode times(MatrixNode other) const { return map(Function::multiply, other); }

  /// Elementwise, with 0 / 0 = 0: a gap of 0 between vectors that the loss does not tell apart.
  MatrixNode over(MatrixNode divisor) const {
    const MatrixNode both_zero =
        map(Function::equal, number(0)).times(divisor.map(Function::equal, number(0)));
    return map(Function::divide, divisor + both_zero);
  }

  MatrixNode triangle(PatternOp side, Extent diagonal) const {
    return beside(dense_triangle(graph, side, id, diagonal));
  }
  MatrixNode less_transpose() const { return *this - t(); }
  /// The result of a decomposition.
  MatrixNode result(int index) const { return beside(decomposed(graph, id, index)); }
};

MatrixNode cotangent_at(const Pullback& at) { return {at.graph, whole_cotangent(at)}; }

/// The part of `g` that is orthogonal to the columns of `q`.
MatrixNode beyond_columns(MatrixNode q, MatrixNode g) { return g - q * (q.t() * g); }

/// `z` times the inverse transpose of R's leading square, with zeros for any further columns.
MatrixNode through_triangle(MatrixNode z, MatrixNode r) {
  Graph& graph = z.graph;
  const auto [batch, k, n] = r.shape();
  const MatrixNode square = r.beside(cut(graph, r.id, Box::all_of({batch, k, k})));
  const MatrixNode solved = z.beside(graph.add({{Op::substitute, attr::Transposed{true}},
                                                graph[z.id].dtype,
                                                z.t().shape(),
                                                no_pattern,
                                                {square.t().id, z.t().id}}));
  if (k == n) return solved.t();
  const NodeId zeros = constant(graph, graph[z.id].dtype, 0, r.shape());
  return z.beside(pasted(graph, Function::add, zeros, solved.t().id));
}

MatrixNode pulled_through_qr(MatrixNode qr, int index, MatrixNode g) {
  const MatrixNode q = qr.result(result_index::vectors), r = qr.result(result_index::values);
  const auto turning = [&](MatrixNode x) {
    return q * x.less_transpose().triangle(PatternOp::tril, -1);
  };
  if (index == result_index::values) {
    const MatrixNode upper = g.triangle(PatternOp::triu, 0);
    return q * upper - through_triangle(turning(upper * r.t()), r);
  }
  const MatrixNode within = turning(q.t() * g);
  return through_triangle(q.shape().rows == q.shape().cols ? within : within + beyond_columns(q, g),
                          r);
}

/// It is symmetric, as that of `cholesky` is.
MatrixNode pulled_through_eigh(MatrixNode eigh, int index, MatrixNode g) {
  const MatrixNode v = eigh.result(result_index::vectors);
  if (index == result_index::values) return v * g.times(v.t());
  const MatrixNode w = eigh.result(result_index::values);
  return v * (v.t() * g).less_transpose().over(w.t() - w).times(g.number(0.5)) * v.t();
}

MatrixNode pulled_through_svd(MatrixNode svd, int index, MatrixNode g) {
  const MatrixNode u = svd.result(result_index::vectors), s = svd.result(result_index::values);
  const MatrixNode v = svd.result(result_index::right_vectors);
  if (index == result_index::values) return u * g.times(v.t());
  // The difference of squares is kept as two factors, which do not overflow.
  const auto turning = [&](MatrixNode vectors, MatrixNode weight) {
    return (vectors.t() * g).less_transpose().over(s.t() - s).times(weight.over(s.t() + s));
  };
  if (index == result_index::right_vectors) return u * (turning(v, s) * v.t());
  const MatrixNode within = u * turning(u, s.t());
  if (u.shape().rows == u.shape().cols) return within * v.t();
  return (within + beyond_columns(u, g).over(s.t())) * v.t();
}

}  // namespace

Pulled decomposed_gradient(const Pullback& at) {
  const MatrixNode source{at.graph, at.node.operands[0]}, g = cotangent_at(at);
  const int index = at.node.get<attr::Result>().index;
  switch (at.graph.operand(at.operand()).op()) {
    case Op::qr: return CotangentTerm{pulled_through_qr(source, index, g).id};
    case Op::eigh: return CotangentTerm{pulled_through_eigh(source, index, g).id};
    case Op::svd: return CotangentTerm{pulled_through_svd(source, index, g).id};
    default: return CotangentTerm{g.times(g.beside(cofactors(at.graph, source.id))).id};
  }
}

// Golub and Pereyra's derivative of the pseudoinverse, at a constant rank.
Pulled least_squares_gradient(const Pullback& at) {
  if (at.position == 0) return {};
  Graph& graph = at.graph;
  const NodeId svd = at.node.operands[1];
  const bool transposes = at.node.get<attr::Transposed>().is_set;
  const auto solved = [&](MatrixNode right, bool adjoint) {
    return right.beside(least_squares(graph, svd, right.id, transposes != adjoint));
  };
  const auto summed_for = [&](MatrixNode operand, MatrixNode term) {
    return CotangentTerm{summed_to(graph, term.id, term.shape(), operand.shape())};
  };
  const MatrixNode g = cotangent_at(at), b = g.beside(at.node.operands[2]), for_b = solved(g, true);
  if (at.position == 2) return summed_for(b, for_b);

  const MatrixNode x = g.beside(at.id), tall = g.beside(before_decomposing(graph, svd));
  const MatrixNode a = transposes ? tall.t() : tall;
  const MatrixNode for_a = (b - a * x) * solved(for_b, false).t() +
                           solved(x, true) * (g - a.t() * for_b).t() - for_b * x.t();
  return summed_for(tall, transposes ? for_a.t() : for_a);
}

// Unlike the cofactors themselves, this needs the inverse.
Pulled cofactors_gradient(const Pullback& at) {
  if (at.position == 0) return {};
  Graph& graph = at.graph;
  const MatrixNode g = cotangent_at(at), c = g.beside(at.id);
  const auto [batch, n, cols] = c.shape();
  const NodeId a = before_decomposing(graph, at.node.operands[1]);
  const NodeId lu = graph.add({{Op::lu}, at.node.dtype, {batch, n + 1, cols}, no_pattern, {a}});
  const MatrixNode inverse =
      g.beside(graph.add({{Op::lu_inverse}, at.node.dtype, c.shape(), no_pattern, {lu}}));
  const MatrixNode inner = g.beside(
      reduced(graph, reductions::col_sum, reduced(graph, reductions::row_sum, g.times(c).id)));
  return CotangentTerm{(inner.times(inverse.t()) - c * g.t() * inverse.t()).id};
}

}  // namespace dsl::detail
