// Programs that are accurate as written, and that a careless rewrite or backward pass is not.
#include <vector>

#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

Index draw_length(Draft& draft) { return draft.dice.pick<Index>({40, 64, 100, 150}); }

Numbers close_numbers(Draft& draft) {
  return {.offset = draft.large_offset(), .coarse = draft.dice.chance(0.5)};
}

/// As between time stamps.
Node pairwise_differences(Draft& draft) {
  const Index n = draw_length(draft);
  const Numbers stamps = close_numbers(draft);
  const Node p = draft.input(kind::vector, {1, n, 1}, stamps);
  const Node q = draft.dice.chance(0.5) ? p : draft.input(kind::vector, {1, 33, 1}, stamps);
  const Node gaps = p - transposed(q);
  switch (draft.dice.below(6)) {
    case 0: return consumed(draft, gaps + 1);
    case 1: return consumed(draft, gaps / 3);
    case 2: return consumed(draft, hadamard(gaps, draft.input(kind::matrix, {1, 1, q.rows()}, {})));
    case 3: return square(gaps) * draft.input(kind::vector, {1, q.rows(), 1}, {});
    default: return consumed(draft, gaps);
  }
}

/// A backward pass as the program, so that its accuracy is measured too.
Node gradient_of_differences(Draft& draft) {
  const Index n = draw_length(draft);
  const Node p = draft.input(kind::vector, {1, n, 1}, close_numbers(draft));
  Node slopes = write_expecting<kind::vector>(
      4 * row_sum(p.expected - p.expected.t()),
      [](const auto& x) { return grad(sum(square(x - x.t())), x); }, p);
  slopes.features.insert("grad");
  return slopes;
}

/// A sparse table whose full columns are far from 0, less its row of means.
Node centred_table(Draft& draft) {
  const Index m = draw_length(draft), n = 33, full_columns = draft.dice.between(1, 2);
  oracle::Reference pattern(oracle::Form::sparse, {1, m, n}, 0);
  oracle::for_each_position({1, m, full_columns},
                            [&](Index, Index i, Index j) { pattern.at(0, i, j).stored = true; });
  const Node C = draft.sparse_input(pattern, close_numbers(draft));
  // Means that are computed in the plan bring an error of their own, which hides others.
  const Node computed = col_sum(C) / static_cast<double>(m);
  const Node centred =
      C -
      (draft.dice.chance(0.3) || draft.is_nudged() ? computed : draft.constant(computed.expected));
  return draft.dice.chance(0.3) ? transposed(centred) * centred : consumed(draft, centred);
}

/// Its products are exact as written, so only a rewrite can lose digits.
Node close_terms(Draft& draft) {
  const Index m = draw_length(draft), n = draw_length(draft);
  const Numbers close{.offset = draft.large_offset() / 4, .coarse = true};
  const Node a = draft.input(kind::vector, {1, m, 1}, close),
             b = draft.input(kind::vector, {1, m, 1}, close);
  const Node c = transposed(draft.input(kind::vector, {1, n, 1}, {.coarse = true}));
  if (draft.dice.chance(0.6)) return consumed(draft, b * c - a * c);
  const oracle::Reference pattern = rows_of_length(std::vector<Index>(m, 3), n, draft.dice);
  const Node A = draft.sparse_input(pattern, close), B = draft.sparse_input(pattern, close);
  return consumed(draft, A - B + draft.input(kind::matrix, {1, 1, n}, {}));
}

/// The scalar undoes the scale of its factor, and would take the other out of range.
Node scalar_beside_its_factor(Draft& draft) {
  const Index n = draw_length(draft);
  const double huge = draft.huge_scale(), scale = draft.dice.chance(0.5) ? huge : 1 / huge;
  const Node D =
      draft.sparse_input(rows_of_length(std::vector<Index>(n, 1), n, draft.dice), {.scale = scale});
  const Node X = draft.input(kind::matrix, {1, n, 17}, {.scale = 1 / scale});
  const Node restored = draft.dice.chance(0.3) ? scale * X
                        : draft.dice.chance(0.4)
                            ? X / (1 / scale)
                            : draft.input(kind::scalar, {}, {.scale = scale}) * X;
  return draft.dice.chance(0.5) ? D * restored : transposed(restored) * D;
}

/// The cheap order of this chain overflows.
Node chain_kept_as_written(Draft& draft) {
  const double huge = draft.huge_scale();
  const Node A = draft.input(kind::matrix, {1, 33, 33}, {.scale = 1 / huge});
  const Node B = draft.input(kind::matrix, {1, 33, 33}, {.scale = huge});
  const Node x = draft.input(kind::vector, {1, 33, 1}, {.scale = huge});
  return draft.dice.chance(0.5) ? as_written(A * B * x) : as_written(A * B) * x;
}

Node norms_out_of_range(Draft& draft) {
  const double huge = draft.huge_scale(), scale = draft.dice.chance(0.5) ? huge : 1 / huge;
  const oracle::Shape shape{1, draw_length(draft), 100};
  const Node a = draft.dice.chance(0.3)
                     ? draft.input(kind::matrix, shape, {.scale = scale})
                     : draft.sparse_input(rows_of_length(std::vector<Index>(shape.rows, 2),
                                                         shape.cols, draft.dice),
                                          {.scale = scale});
  const Node row = draft.input(kind::matrix, {1, 1, shape.cols}, {.scale = scale});
  const auto measured = [&](const Node& x) {
    return draft.dice.chance(0.5) ? norm(x) : row_norm(x);
  };
  switch (draft.dice.below(5)) {
    case 0: return norm(a);
    case 1: return measured(a * draft.input(kind::matrix, {1, shape.cols, 3}, {}));
    case 2: return measured(a - row);
    case 3: return measured(a + draft.input(kind::vector, {1, shape.rows, 1}, {}) * row);
    default:  // the rows differ in scale
      return row_norm(a + tril(draft.input(kind::sparse, shape, {.scale = 1 / scale}), -16));
  }
}

/// A dense operand holds NaN and infinities in the rows that a sparse one never reads.
Node unread_rows(Draft& draft) {
  const Index m = 33, n = draw_length(draft), k = draft.dice.pick<Index>({3, 17, 40});
  std::vector<Index> lengths(n);
  for (Index& length : lengths) length = draft.dice.pick<Index>({0, 2, 5});
  const Node S = draft.sparse_input(rows_of_length(lengths, m, draft.dice).t());
  const Node X = draft.input_read_at(ones_like(S.expected).t() * oracle::full({1, m, k}, 1));
  switch (draft.dice.below(6)) {
    case 0: return masked(draft.input(kind::matrix, {1, m, k}) * transposed(X), S);
    case 1: return col_sum(S * X);
    case 2: return transposed(draft.input(kind::vector, {1, m, 1})) * (S * X);
    case 3: return transposed(X) * transposed(S) * draft.input(kind::vector, {1, m, 1});
    case 4: return consumed(draft, transposed(X) * transposed(S));
    default: return consumed(draft, S * X);
  }
}

/// What is left out is NaN, or has a slope that is infinite.
Node untaken_branch(Draft& draft) {
  const Node Z = draft.input(kind::matrix, {1, 17, 33}, {});
  const Node positive = 0.25 - Z < 0;
  const Node upper_zeros =
      hadamard(square(Z) + 0.5, draft.constant(tril(oracle::full(Z.shape(), 1))));
  switch (draft.dice.below(7)) {
    case 0: return where(positive, log(Z), Z);
    case 1: return where(Z < 0.75, where(positive, 1.5 * tanh(sqrt(Z)), square(Z)), log(Z));
    case 2: return masked(where(positive, rsqrt(Z), Z), draft.input(kind::sparse, Z.shape()));
    case 3: {
      const Node row = draft.input(kind::matrix, {1, 1, 33}, {});
      return where(0.25 - row < 0, hadamard(log(row), Z), Z);
    }
    case 4: return tril(log(upper_zeros), 0);
    case 5: return max(log(upper_zeros));
    default: return maximum(log(upper_zeros), Z + -3);
  }
}

}  // namespace

std::vector<Scenario> delicate_scenarios() {
  // Those with the most forms take two turns.
  return {pairwise_differences,     centred_table,         close_terms,
          scalar_beside_its_factor, unread_rows,           untaken_branch,
          norms_out_of_range,       chain_kept_as_written, pairwise_differences,
          gradient_of_differences,  unread_rows,           untaken_branch};
}

}  // namespace sparsefuse_test::property
