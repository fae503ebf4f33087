// Each scenario is written on new inputs, with sizes at which the rule that it invites pays off.
#include <vector>

#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

/// An input whose kind the compiler knows.
template <Kinds Which>
struct Typed {
  Node node;
};

template <class Formula, Kinds... Which>
Node opening(const Formula& formula, const Typed<Which>&... inputs) {
  return write<Which...>(formula, inputs.node...);
}

/// The operands of an m x n problem of rank k.
struct LowRank {
  // Braces, because they fix the order of the draws.
  explicit LowRank(Draft& draft)
      : LowRank{draft, draft.dice.pick<Index>({33, 64}), draft.dice.pick<Index>({40, 100}),
                draft.dice.pick<Index>({2, 3, 5})} {}

  LowRank(Draft& draft, Index m, Index n, Index k)
      : U{draft.input(kind::matrix, {1, m, k})},
        V{draft.input(kind::matrix, {1, n, k})},
        u{draft.input(kind::vector, {1, m, 1})},
        v{draft.input(kind::vector, {1, n, 1})},
        S{draft.input(kind::sparse, {1, m, n})} {}

  Typed<kind::matrix> U, V;
  Typed<kind::vector> u, v;
  Typed<kind::sparse> S;
};

template <Kinds Which>
Typed<Which> fresh(Draft& draft, Index rows, Index cols, Index batch = 1) {
  return {draft.input(Which, {batch, rows, cols})};
}

Typed<kind::sparse> with_row_lengths(Draft& draft, const std::vector<Index>& lengths, Index cols) {
  return {draft.sparse_input(rows_of_length(lengths, cols, draft.dice))};
}

Node transposes(Draft& draft) {
  const LowRank c(draft);
  if (draft.dice.chance(0.5))
    return opening([](const auto& U, const auto& V) { return tanh(U * V.t()).t(); }, c.U, c.V);
  return opening([](const auto& S, const auto& V) { return S.t().t() * V; }, c.S, c.V);
}

Node scaled_chain(Draft& draft) {
  const LowRank c(draft);
  return opening([](const auto& U, const auto& V, const auto& s,
                    const auto& x) { return (U * V.t() / s) * x; },
                 c.U, c.V, fresh<kind::scalar>(draft, 1, 1), c.v);
}

Node diagonal_scaling(Draft& draft) {
  const LowRank c(draft);
  if (draft.dice.chance(0.4))
    return opening([](const auto& u, const auto& U) { return diag(u) * U; }, c.u, c.U);
  return opening([](const auto& u, const auto& S, const auto& v) { return diag(u) * S * diag(v); },
                 c.u, c.S, c.v);
}

Node outer_product(Draft& draft) {
  const LowRank c(draft);
  return opening([](const auto& u, const auto& v) { return u * v.t(); }, c.u, c.v);
}

Node summed_product(Draft& draft) {
  const LowRank c(draft);
  switch (draft.dice.below(3)) {
    case 0: return opening([](const auto& U, const auto& V) { return sum(U * V.t()); }, c.U, c.V);
    case 1:
      return opening([](const auto& U, const auto& V) { return row_sum(U * V.t()); }, c.U, c.V);
    default:
      return opening([](const auto& U, const auto& V) { return col_sum(U * V.t()); }, c.U, c.V);
  }
}

Node sparse_plus_low_rank(Draft& draft) {
  const LowRank c(draft);
  return opening([](const auto& S, const auto& U, const auto& V,
                    const auto& x) { return (S + U * V.t()) * x; },
                 c.S, c.U, c.V, c.v);
}

Node product_chain(Draft& draft) {
  const LowRank c(draft);
  return opening([](const auto& U, const auto& V, const auto& x) { return (U * V.t()) * x; }, c.U,
                 c.V, c.v);
}

Node masked_broadcast(Draft& draft) {
  const LowRank c(draft);
  return opening([](const auto& u, const auto& v,
                    const auto& S) { return leaky_relu(u + v.t(), 0.25).mask(S); },
                 c.u, c.v, c.S);
}

Node masked_by_itself(Draft& draft) {
  return opening([](const auto& S) { return (S + 1).mask(S); }, LowRank(draft).S);
}

Node masked_product(Draft& draft) {
  const LowRank c(draft, 33, 40, draft.dice.pick<Index>({1, 3, 17, 64, 100}));
  if (draft.dice.chance(0.4)) {
    return opening(
        [](const auto& S, const auto& U, const auto& V) { return hadamard(S, U * V.t()); }, c.S,
        c.U, c.V);
  }
  return opening([](const auto& S, const auto& U, const auto& V) { return (U * V.t()).mask(S); },
                 c.S, c.U, c.V);
}

Node masked_sparse_product(Draft& draft) {
  const auto formula = [](const auto& S, const auto& X, const auto& M) { return (S * X).mask(M); };
  const auto S = fresh<kind::sparse>(draft, 33, 40);
  const auto M = with_row_lengths(draft, std::vector<Index>(33, 4), 64);
  if (draft.dice.chance(0.5)) return opening(formula, S, fresh<kind::matrix>(draft, 40, 64), M);
  return opening(formula, S, fresh<kind::sparse>(draft, 40, 64), M);
}

/// Rows of very different lengths, so that either side of a pair may be the longer.
Typed<kind::sparse> skewed(Draft& draft, Index rows, Index cols) {
  std::vector<Index> lengths(rows);
  for (Index& length : lengths) length = draft.dice.pick<Index>({0, 1, 2, 3, 5, cols / 2});
  return with_row_lengths(draft, lengths, cols);
}

Node filtered_sparse_product(Draft& draft) {
  const auto A = skewed(draft, 30, 70), X = skewed(draft, 90, 70), M = skewed(draft, 30, 90);
  switch (draft.dice.below(4)) {
    case 0:
      return opening(
          [](const auto& a, const auto& x, const auto& m) { return (a * x.t()).mask(m); }, A, X, M);
    case 1:
      return opening(
          [](const auto& a, const auto& x, const auto& m) { return tril(a * x.t(), 20).mask(!m); },
          A, X, M);
    case 2:
      return opening(
          [](const auto& a, const auto& x, const auto& m) { return triu((a * x.t()).mask(m), -3); },
          A, X, M);
    default:
      return opening([](const auto& a, const auto& x, const auto& c,
                        const auto& m) { return (a * x.t() - c).mask(m); },
                     A, X, skewed(draft, 30, 90), M);
  }
}

Node summed_sparse_product(Draft& draft) {
  const auto L = skewed(draft, 70, 70);
  if (draft.dice.chance(0.5))
    return opening([](const auto& l) { return sum((l * l.t()).mask(l)); }, L);
  return opening([](const auto& l, const auto& m) { return dot(l * l, m); }, L,
                 skewed(draft, 70, 70));
}

Node part_of_product(Draft& draft) {
  const LowRank c(draft);
  switch (draft.dice.below(3)) {
    case 0:
      return opening([](const auto& U, const auto& V) { return exp(U * V.t()).block(2, 3, 17, 8); },
                     c.U, c.V);
    case 1:
      return opening([](const auto& U, const auto& V) { return (U * V.t()).col(5); }, c.U, c.V);
    default:
      return opening([](const auto& B, const auto& U) { return (B * U)[1]; },
                     fresh<kind::batch>(draft, 8, c.U.node.rows(), 3), c.U);
  }
}

Node function_of_values(Draft& draft) {
  return opening([](const auto& S) { return S.with_values(exp(S.values())); }, LowRank(draft).S);
}

/// The dense operand is over 256 KiB, strided along k, and each part of it is read many times.
Node gather_from_strided(Draft& draft) {
  constexpr Index m = 12, n = 1100, k = 64;
  const auto S = with_row_lengths(draft, std::vector<Index>(m, n / 3), n);
  if (draft.dice.chance(0.5)) {
    const Typed<kind::matrix> D{draft.dense_input(kind::matrix, {1, n, k}, Order::column_major)};
    return opening([](const auto& a, const auto& b) { return a * b; }, S, D);
  }
  const Typed<kind::matrix> B{draft.dense_input(kind::matrix, {1, k, n}, Order::row_major)};
  return opening([](const auto& a, const auto& b, const auto& M) { return (a * b).mask(M); },
                 fresh<kind::matrix>(draft, m, k), B, S);
}

/// Products that generated kernels fuse with the work around them.
Node tall_and_thin(Draft& draft) {
  const Index m = draft.dice.between(129, 300), k = draft.dice.pick<Index>({3, 16, 21});
  const auto X = fresh<kind::matrix>(draft, m, k);
  const auto W = fresh<kind::matrix>(draft, k, draft.dice.pick<Index>({2, 8, 35}));
  if (draft.dice.chance(0.5))
    return opening([](const auto& x, const auto& w) { return x * w; }, X, W);
  return opening([](const auto& x, const auto& w) { return x.t() * tanh(x * w); }, X, W);
}

Node with_transposed_factor(Draft& draft) {
  const LowRank c(draft);
  if (draft.dice.chance(0.4))
    return opening([](const auto& S, const auto& u) { return S.t() * u; }, c.S, c.u);
  return opening([](const auto& X, const auto& S, const auto& v) { return tanh(X * S + v.t()); },
                 fresh<kind::matrix>(draft, draft.dice.pick<Index>({7, 70}), c.S.node.rows()), c.S,
                 c.v);
}

Node attention_on_long_rows(Draft& draft) {
  constexpr Index n = 5000;
  const auto k = draft.dice.pick<Index>({1, 3, 17});
  const auto S = with_row_lengths(draft, {draft.dice.between(4097, n), 0, 2049}, n);
  const auto Q = fresh<kind::matrix>(draft, 3, k), K = fresh<kind::matrix>(draft, n, k);
  return opening([](const auto& M, const auto& q,
                    const auto& keys) { return softmax((q * keys.t()).mask(M)) * abs(keys); },
                 S, Q, K);
}

Node long_sparse_rows(Draft& draft) {
  return with_row_lengths(draft, {2048, 7, draft.dice.between(2049, 5000)}, 5000).node;
}

Node long_dense_rows(Draft& draft) {
  const auto X = fresh<kind::matrix>(draft, 2, draft.dice.pick<Index>({2049, 8193, 20'000}));
  if (draft.dice.chance(0.5)) return opening([](const auto& x) { return log_softmax(x); }, X);
  return opening([](const auto& x) { return x / row_sum(square(x)); }, X);
}

}  // namespace

std::vector<Scenario> rule_scenarios() {
  return {transposes,
          scaled_chain,
          diagonal_scaling,
          outer_product,
          summed_product,
          sparse_plus_low_rank,
          product_chain,
          masked_broadcast,
          masked_by_itself,
          masked_product,
          masked_sparse_product,
          part_of_product,
          function_of_values,
          gather_from_strided,
          attention_on_long_rows,
          long_sparse_rows,
          long_dense_rows,
          filtered_sparse_product,
          summed_sparse_product,
          tall_and_thin,
          with_transposed_factor};
}

}  // namespace sparsefuse_test::property
