// The oracle's operations on lists of indices, its stacks and its semirings. Each picks out cells,
// and leaves their arithmetic to the oracle's plain operations.
#include <algorithm>

#include "oracle/bounds.hpp"
#include "oracle/reference.hpp"

namespace sparsefuse_test::oracle {
namespace {

Reference column_of_cells(const std::vector<Cell>& cells, double epsilon) {
  Reference column(Form::dense, {1, std::ssize(cells), 1}, epsilon);
  column.cells = cells;
  return column;
}

Cell reduced_cell(const Reference& terms, Reduce how) {
  switch (how) {
    case Reduce::sum: return sum(terms).cells[0];
    case Reduce::mean: return mean(terms).cells[0];
    case Reduce::max: return max(terms).cells[0];
    case Reduce::min: break;
  }
  return min(terms).cells[0];
}

Reference combined_terms(const Reference& a, const Reference& b, Combine how) {
  switch (how) {
    case Combine::times: return hadamard(a, b);
    case Combine::plus: return a + b;
    case Combine::min: return minimum(a, b);
    case Combine::max: return maximum(a, b);
    case Combine::first: return a;
    case Combine::second: return b;
    case Combine::pair: break;
  }
  return ones_like(a);
}

/// For each index below `n`, the places where it comes.
std::vector<Ids> places_by_id(const Ids& ids, Index n) {
  std::vector<Ids> places(n);
  for (Index e = 0; e < std::ssize(ids); ++e) places[ids[e]].push_back(e);
  return places;
}

}  // namespace

Reference take_rows(const Reference& a, const Ids& ids) {
  return generate(a.form, {a.shape.batch, std::ssize(ids), a.shape.cols}, a.epsilon,
                  [&](Index k, Index e, Index j) { return a.at(k, ids[e], j); });
}

Reference scatter_rows(const Reference& a, const Ids& ids, Index n, Reduce how) {
  const std::vector<Ids> places = places_by_id(ids, n);
  return generate(
      Form::dense, {a.shape.batch, n, a.shape.cols}, a.epsilon, [&](Index k, Index i, Index j) {
        std::vector<Cell> terms;
        for (const Index e : places[i]) terms.push_back(a.at(k, e, j));
        return terms.empty() ? exactly(0) : reduced_cell(column_of_cells(terms, a.epsilon), how);
      });
}

Reference segment_softmax(const Reference& a, const Ids& ids) {
  Reference result = a;
  for (const Ids& rows : places_by_id(ids, ids.empty() ? 0 : std::ranges::max(ids) + 1)) {
    const Reference weights = softmax(take_rows(a, rows).t());
    for_each_position(weights.shape, [&](Index k, Index j, Index at) {
      result.at(k, rows[at], j) = weights.at(k, j, at);
    });
  }
  return result;
}

Reference assemble(const Reference& elements, const Ids& row_dofs, const Ids& col_dofs, Index m,
                   Index n) {
  std::vector<Sum> sums(m * n);
  const Index rows = elements.shape.rows, cols = elements.shape.cols;
  for_each_position(elements.shape, [&](Index e, Index i, Index j) {
    sums[row_dofs[e * rows + i] * n + col_dofs[e * cols + j]].add(elements.at(e, i, j));
  });
  return generate(Form::sparse, {1, m, n}, elements.epsilon, [&](Index, Index i, Index j) {
    const Sum& terms = sums[i * n + j];
    return terms.empty() ? absent : terms.total({elements.epsilon});
  });
}

Reference vstack(const Reference& a, const Reference& b) {
  const Shape shape{broadcast(a.shape.batch, b.shape.batch), a.shape.rows + b.shape.rows,
                    a.shape.cols};
  return generate(a.is_sparse() ? Form::sparse : Form::dense, shape, std::max(a.epsilon, b.epsilon),
                  [&](Index k, Index i, Index j) {
                    return i < a.shape.rows ? a.at(k, i, j) : b.at(k, i - a.shape.rows, j);
                  });
}

Reference kron(const Reference& a, const Reference& b) {
  const Index p = b.shape.rows, q = b.shape.cols;
  const auto spread = [&](const Reference& factor, const auto& element) {
    return generate(factor.form, {factor.shape.batch, a.shape.rows * p, a.shape.cols * q},
                    factor.epsilon, element);
  };
  return hadamard(spread(a, [&](Index k, Index i, Index j) { return a.at(k, i / p, j / q); }),
                  spread(b, [&](Index k, Index i, Index j) { return b.at(k, i % p, j % q); }));
}

Reference reshape(const Reference& a, Index b, Index m, Index n) {
  Reference result = a;
  result.form = Form::dense;
  result.shape = {b, m, n};
  return result;
}

Reference split_heads(const Reference& a, Index sequences, Index heads) {
  const Index t = a.shape.rows / sequences, d = a.shape.cols / heads;
  return generate(
      Form::dense, {sequences * heads, t, d}, a.epsilon,
      [&](Index k, Index i, Index j) { return a.at(0, k / heads * t + i, k % heads * d + j); });
}

Reference merge_heads(const Reference& a, Index heads) {
  const Index t = a.shape.rows, d = a.shape.cols;
  return generate(
      Form::dense, {1, a.shape.batch / heads * t, heads * d}, a.epsilon,
      [&](Index, Index i, Index j) { return a.at(i / t * heads + j / d, i % t, j % d); });
}

Reference repeat(const Reference& a, Index times) {
  return generate(a.form, {a.shape.batch * times, a.shape.rows, a.shape.cols}, a.epsilon,
                  [&](Index k, Index i, Index j) { return a.at(k / times, i, j); });
}

Reference product(const Reference& a, const Reference& b, Reduce reduce, Combine combine) {
  const bool sparse_result = a.is_sparse() && b.is_sparse();
  const double epsilon = std::max(a.epsilon, b.epsilon);
  const Shape shape{broadcast(a.shape.batch, b.shape.batch), a.shape.rows, b.shape.cols};
  return generate(sparse_result ? Form::sparse : Form::dense, shape, epsilon,
                  [&](Index k, Index i, Index j) {
                    std::vector<Cell> left, right;
                    for (Index inner = 0; inner < a.shape.cols; ++inner) {
                      if (!a.at(k, i, inner).stored || !b.at(k, inner, j).stored) continue;
                      left.push_back(a.at(k, i, inner));
                      right.push_back(b.at(k, inner, j));
                    }
                    if (left.empty() && sparse_result) return absent;
                    return reduced_cell(combined_terms(column_of_cells(left, epsilon),
                                                       column_of_cells(right, epsilon), combine),
                                        reduce);
                  });
}

Reference layer_norm(const Reference& a, double epsilon) {
  const Reference centred = a - row_mean(a);
  return hadamard(centred, rsqrt(row_mean(square(centred)) + epsilon));
}

Reference cross_entropy(const Reference& logits, const Ids& labels) {
  const Reference logs = log_softmax(logits);
  return -mean(generate(Form::dense, {logs.shape.batch, logs.shape.rows, 1}, logs.epsilon,
                        [&](Index k, Index i, Index) { return logs.at(k, i, labels[i]); }));
}

}  // namespace sparsefuse_test::oracle
