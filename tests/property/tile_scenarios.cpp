// Functions of large products and broadcasts, which generated kernels make a tile at a time.
#include <algorithm>
#include <vector>

#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

/// Around the sizes of strips and tiles.
Index draw_tiled_side(Draft& draft) { return draft.dice.pick<Index>({33, 64, 65, 97, 130, 200}); }

Node draw_factor(Draft& draft, Index rows, Index cols) {
  return draft.operand(kind::matrix, {1, rows, cols});
}

Node draw_scores(Draft& draft, Index m, Index n) {
  if (draft.dice.chance(0.15))
    return abs(draft.input(kind::vector, {1, m, 1}) - draft.input(kind::matrix, {1, 1, n}));
  const auto width = draft.dice.pick<Index>({2, 3, 7, 16});
  const Node product = draw_factor(draft, m, width) * transposed(draw_factor(draft, n, width));
  switch (draft.dice.below(7)) {
    case 0: return product + draft.input(kind::matrix, {1, 1, n});
    case 1: return hadamard(product, draft.input(kind::vector, {1, m, 1}));
    case 2: return product - draft.input(kind::matrix | kind::sparse, {1, m, n});
    case 3: return tanh(product) + draw_scores(draft, m, n);
    case 4: return tril(product, draft.dice.between(-3, 40));
    default: return product / 4;
  }
}

template <class Make>
Node implicit_mask(const Draft& draft, const oracle::Reference& ones, const char* name,
                   const Make& make) {
  return {draft.is_double ? AnyLazy(make(double{})) : AnyLazy(make(float{})), ones, {name}};
}

Node draw_band(Draft& draft, Index m, Index n) {
  const Index below = draft.dice.pick<Index>({-2, 10, 40, 1000}),
              above = draft.dice.pick<Index>({0, 30, 70});
  return implicit_mask(draft, oracle::band(m, n, below, above), "band",
                       [&]<class T>(T) { return dsl::band<T>(m, n, below, above); });
}

Node draw_block_diagonal(Draft& draft, Index n) {
  std::vector<Index> lengths;
  for (Index left = n; left > 0; left -= lengths.back())
    lengths.push_back(std::min(left, draft.dice.pick<Index>({0, 1, 20, 45, 100})));
  return implicit_mask(draft, oracle::block_diagonal(lengths), "block_diagonal",
                       [&]<class T>(T) { return dsl::block_diagonal<T>(dsl::Indices(lengths)); });
}

/// Stored, with whole tiles, holes, gaps and empty rows.
Node draw_patchwork(Draft& draft, Index m, Index n) {
  const double holes = draft.dice.pick({0.0, 0.2});
  oracle::Reference pattern(oracle::Form::sparse, {1, m, n}, 0);
  oracle::for_each_position(pattern.shape, [&](Index, Index i, Index j) {
    pattern.at(0, i, j).stored =
        (i / 32 + j / 24) % 3 != 1 && i % 50 != 7 && !draft.dice.chance(holes);
  });
  return draft.sparse_input(pattern);
}

Node draw_tiled_mask(Draft& draft, Index m, Index n) {
  if (m == n && draft.dice.chance(0.6)) {
    const Node blocks = draw_block_diagonal(draft, n);
    return draft.dice.chance(0.6) ? blocks : masked(blocks, draw_band(draft, n, n));
  }
  return draft.dice.chance(0.6) ? draw_band(draft, m, n) : draw_patchwork(draft, m, n);
}

Node draw_weights(Draft& draft, const Node& scores) {
  switch (draft.dice.below(6)) {
    case 0: return tanh(scores);
    case 1:
      return write < kind::matrix |
             kind::sparse > ([](const auto& x) { return log_softmax(x); }, scores);
    case 2: return scores / (row_sum(square(scores)) + 1);
    default:
      return write < kind::matrix |
             kind::sparse > ([](const auto& x) { return softmax(x); }, scores);
  }
}

Node drained(Draft& draft, const Node& a) {
  const auto width = draft.dice.pick<Index>({2, 5, 18});
  switch (draft.dice.below(9)) {
    case 0: return max(a);
    case 1:
      return draft.dice.chance(0.5) ? block(a, 3, draft.dice.below(2), 2, a.cols() - 1)
                                    : block(a, 0, 3, a.rows(), 2);
    case 2: return transposed(a) * draw_factor(draft, a.rows(), width);
    case 3: return masked(a, draft.input(kind::sparse, {1, a.rows(), a.cols()}));
    case 4:
    case 5: return consumed(draft, a);
    default: return a * draw_factor(draft, a.cols(), width);
  }
}

Node streamed_function(Draft& draft) {
  const Index m = draw_tiled_side(draft), n = draw_tiled_side(draft);
  return drained(draft, draw_weights(draft, draw_scores(draft, m, n)));
}

Node streamed_under_mask(Draft& draft) {
  const Index m = draw_tiled_side(draft), n = draft.dice.chance(0.5) ? m : draw_tiled_side(draft);
  const Node scores = draw_scores(draft, m, n);
  return drained(draft, draw_weights(draft, masked(scores, draw_tiled_mask(draft, m, n))));
}

Node grouped_queries(Draft& draft) {
  const Index groups = draft.dice.between(1, 2), each = draft.dice.between(2, 3),
              n = draw_tiled_side(draft);
  const Node Q = draft.input(kind::batch, {groups * each, draft.dice.pick<Index>({1, 1, 40}), 3});
  const Node K = draft.input(kind::batch, {groups, n, 3}),
             V = draft.input(kind::batch, {groups, n, 4});
  return write<kind::batch, kind::batch, kind::batch>(
      [each](const auto& q, const auto& k, const auto& v) {
        return softmax(q * repeat(k, each).t()) * repeat(v, each);
      },
      Q, K, V);
}

}  // namespace

std::vector<Scenario> tile_scenarios() {
  return {streamed_function,   streamed_under_mask, grouped_queries,
          streamed_under_mask, streamed_function,   streamed_under_mask};
}

}  // namespace sparsefuse_test::property
