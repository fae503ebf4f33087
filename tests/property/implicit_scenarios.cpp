// Matrices that are cheaper to use than to form, at sizes where the planner sees that.
#include <vector>

#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

Index draw_side(Draft& draft) { return draft.dice.pick<Index>({33, 64, 100, 160}); }

/// A sparse input that stores the positions for which `stores(i, j)`.
template <class Stores>
Node sparse_at(Draft& draft, Index m, Index n, const Stores& stores) {
  oracle::Reference pattern(oracle::Form::sparse, {1, m, n}, 0);
  oracle::for_each_position(
      pattern.shape, [&](Index, Index i, Index j) { pattern.at(0, i, j).stored = stores(i, j); });
  return draft.sparse_input(pattern, {.coarse = draft.dice.chance(0.2)});
}

/// Now and then a row and a column have no absent entry.
Node scattered(Draft& draft, Index m, Index n) {
  const double density = draft.dice.pick({0.01, 0.03, 0.08});
  const Index hub = draft.dice.chance(0.2) ? 5 : -1;
  return sparse_at(draft, m, n, [&](Index i, Index j) {
    return draft.dice.chance(density) || i == hub || j == hub;
  });
}

/// It is one value wherever neither operand has an entry, or one for each row or column.
Node draw_function(Draft& draft, const Node& A, const Node& B) {
  switch (draft.dice.below(13)) {
    case 0: return abs(A) < 0.5;
    case 1: return A < -0.25;
    case 2: return rsqrt(square(A) + 1);
    case 3: return minimum(A, B);
    case 4: return where(A < B, B, A);
    case 5: return pow(A, 3);
    case 6: return exp(A);
    case 7: return exp(-20 * square(A + B));  // the entries are far below the fill
    case 8: return log(abs(A) + 0.5) - B;
    case 9: return tanh(A - draft.input(kind::matrix, {1, 1, A.cols()}));
    case 10: return abs(hadamard(B + 1, draft.input(kind::vector, {1, A.rows(), 1})));
    case 11: return relu(A + draft.input(kind::scalar, {}));
    default: return maximum(A, tanh(B + 1));
  }
}

/// A sparse, low-rank or broadcast term.
Node draw_term(Draft& draft, Index m, Index n) {
  if (draft.dice.chance(0.3)) return scattered(draft, m, n);
  if (draft.dice.chance(0.15)) {
    const Numbers close{.offset = draft.large_offset(), .coarse = true};
    const Node later = draft.input(kind::vector, {1, m, 1}, close);
    return later - draft.input(kind::matrix, {1, 1, n}, close);
  }
  const auto rank = draft.dice.pick<Index>({1, 1, 2, 3});
  const Node U = draft.operand(kind::vector | kind::matrix, {1, m, rank});
  const Node V = draft.operand(kind::vector | kind::matrix, {1, n, rank});
  switch (draft.dice.below(6)) {
    case 0: return U * diag(draft.input(kind::vector, {1, rank, 1})) * transposed(V);
    case 1: return rank == 1 ? U - transposed(V) : 2 * U * transposed(V);
    default: return U * transposed(V);
  }
}

/// Terms under `depth` levels of sums, scalings, transposes and products.
Node draw_form(Draft& draft, Index m, Index n, Index depth) {
  if (depth == 0) {
    const Node S = scattered(draft, m, n);
    const Node base = draft.dice.chance(0.15) ? draw_function(draft, S, S) : S;
    return base + draw_term(draft, m, n);
  }
  const Index choice = draft.dice.below(11);
  if (choice == 0) return transposed(draw_form(draft, n, m, depth - 1));
  const Node a = draw_form(draft, m, n, depth - 1);
  switch (choice) {
    case 1: return a + draw_term(draft, m, n);
    case 2: return a - draw_form(draft, m, n, depth - 1);
    case 3: return a - draft.input(kind::matrix, {1, 1, n});
    case 4: return hadamard(a, draft.input(kind::vector, {1, m, 1}));
    case 5: return hadamard(a, draft.input(kind::matrix, {1, 1, n}));
    case 6: return a / (abs(draft.input(kind::vector, {1, m, 1})) + 1);
    case 7: return draft.dice.chance(0.5) ? 0.25 - a : draft.input(kind::scalar, {}) * a;
    case 8: return hadamard(a, draw_term(draft, m, n));
    default: return a * draw_form(draft, n, n, 0);
  }
}

Node nested_low_rank(Draft& draft) {
  const Index m = draw_side(draft), n = draw_side(draft);
  return consumed(draft, draw_form(draft, m, n, draft.dice.between(0, 3)));
}

/// The loss of a matrix factorization that counts absent entries as 0.
Node squared_residual(Draft& draft) {
  const Index m = draw_side(draft), n = draw_side(draft);
  const Node u = draft.input(kind::vector, {1, m, 1}), v = draft.input(kind::vector, {1, n, 1});
  const Node residual = scattered(draft, m, n) - u * transposed(v);
  return draft.dice.chance(0.5) ? norm(residual) : sum(square(residual));
}

Node many_terms(Draft& draft) {
  const Index n = draw_side(draft);
  const bool is_sparse = draft.dice.chance(0.3);
  Node total = scattered(draft, n, n);
  for (Index terms = draft.dice.between(6, 9); terms > 0; --terms) {
    const Node term = is_sparse ? 1.5 * scattered(draft, n, n) : draw_term(draft, n, n);
    total = terms % 2 == 0 ? total + term : total - term;
  }
  return consumed(draft, total);
}

Node function_of_sparse(Draft& draft) {
  const Index m = draw_side(draft), n = draw_side(draft);
  const Node A = scattered(draft, m, n);
  const Node B =
      draft.dice.chance(0.5) ? scattered(draft, m, n) : transposed(scattered(draft, n, m));
  const Node function = draw_function(draft, A, B);
  switch (draft.dice.below(10)) {
    case 0: return max(function);
    case 1: return write<kind::matrix>([](const auto& x) { return min(x); }, function);
    case 2: return write<kind::matrix>([](const auto& x) { return row_max(x); }, function);
    default: return consumed(draft, function);
  }
}

/// `prune` runs at once, so no gradient passes it.
Node pruned_function(Draft& draft) {
  const Index n = draw_side(draft);
  const Node A = scattered(draft, n, n), B = scattered(draft, n, n);
  Node dense = draft.dice.chance(0.4) ? A < -0.25 : draft.dice.chance(0.5) ? maximum(A, B) : A < B;
  if (draft.is_nudged()) return dense;
  Node pruned = write<kind::matrix>([](const auto& x) { return prune(x); }, dense);
  pruned.features.insert("prune");
  return pruned;
}

/// `row_topk` runs at once too.
Node largest_of_rows(Draft& draft) {
  Node A = draft.operand(kind::matrix | kind::sparse, {1, draw_side(draft), draw_side(draft)});
  const Index k = draft.dice.between(1, 4);
  if (draft.is_nudged() || undetermined_share(row_topk(A.expected, k)) > 0) return A;
  Node largest =
      write < kind::matrix | kind::sparse > ([k](const auto& x) { return row_topk(x, k); }, A);
  largest.features.insert("row_topk");
  return largest;
}

/// `C * R` is full, though each stores little more than one line.
Node product_of_hubs(Draft& draft) {
  const Index n = draw_side(draft);
  const Node C = sparse_at(draft, n, n, [](Index, Index j) { return j == 0; });
  const Node R = sparse_at(draft, n, n, [](Index i, Index) { return i == 0; });
  const Node P = sparse_at(draft, n, n, [](Index i, Index j) { return i - 1 <= j && j <= i + 1; });
  switch (draft.dice.below(6)) {
    case 0: return C * (R * sparse_at(draft, n, n, [](Index, Index j) { return j < 3; }));
    case 1: return masked(transposed(C * R), P);
    case 2: return block(C * R, 7, 0, draft.dice.between(1, 3), n);
    case 3: return consumed(draft, transposed(C * R));
    case 4: return consumed(draft, 2 * (C * R) - P);
    default: return consumed(draft, C * R + P);
  }
}

/// Each round reads the one before in parts that overlap.
Node overlapping_parts(Draft& draft) {
  const bool is_tall = draft.dice.chance(0.5), is_linear = draft.dice.chance(0.5);
  const Index step = is_tall ? 0 : 1;
  Node a = draft.input(kind::matrix, is_tall ? oracle::Shape{1, 300, 1} : oracle::Shape{1, 40, 40});
  for (int round = 0; round < 5; ++round) {
    const Index m = a.rows() - 2, n = a.cols() - 2 * step;
    a = block(a, 0, 0, m, n) - block(a, 1, 2 * step, m, n) + block(a, 2, step, m, n);
    if (!is_linear) a = is_tall ? tanh(a) : transposed(tanh(a));
  }
  return draft.dice.chance(0.5) ? a : block(a, 1, 0, a.rows() / 2, a.cols());
}

}  // namespace

Node consumed(Draft& draft, const Node& a) {
  const auto thin = [&](Index rows) {
    return draft.input(kind::vector | kind::matrix, {1, rows, draft.dice.pick<Index>({1, 2, 3})});
  };
  switch (draft.dice.below(15)) {
    case 0: return sum(a);
    case 1: return mean(a);
    case 2: return row_sum(a);
    case 3: return col_sum(a);
    case 4: return norm(a);
    case 5: return row_norm(a);
    case 6: return sum(square(a));
    case 7: return draft.dice.chance(0.5) ? row_sum(square(a)) : col_sum(square(a));
    case 8: return sum(hadamard(a, draft.input(kind::vector, {1, a.rows(), 1})));
    case 9: return transposed(a) * (a * thin(a.cols()));
    case 10: return transposed(a) * thin(a.rows());
    case 11: return transposed(thin(a.rows())) * a;
    default: return a * thin(a.cols());
  }
}

std::vector<Scenario> implicit_scenarios() {
  // Those with the most forms take several turns.
  return {nested_low_rank, function_of_sparse, product_of_hubs,   many_terms,
          nested_low_rank, function_of_sparse, product_of_hubs,   pruned_function,
          largest_of_rows, nested_low_rank,    overlapping_parts, squared_residual};
}

}  // namespace sparsefuse_test::property
