#include <algorithm>
#include <optional>
#include <vector>

#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

/// Beyond this, an extent is not squared or made a batch size.
constexpr Index modest_extent = 100;

Index draw_divisor(Dice& dice, Index n) {
  std::vector<Index> divisors{1};
  for (Index d = 2; d <= std::min<Index>(n, 20); ++d) {
    if (n % d == 0) divisors.push_back(d);
  }
  return dice.pick(divisors);
}

Node pattern_like(Draft& draft, const Node& a) {
  return draft.operand(kind::sparse, {1, a.rows(), a.cols()});
}

std::optional<Node> draw_mask(Draft& draft, const Node& a) {
  return masked(a, pattern_like(draft, a));
}

std::optional<Node> draw_mask_outside(Draft& draft, const Node& a) {
  return write<kind::sparses, kind::sparse>([](const auto& x, const auto& S) { return x.mask(!S); },
                                            a, pattern_like(draft, a));
}

std::optional<Node> draw_tril(Draft& draft, const Node& a) {
  return tril(a, draft.dice.between(-2, 3));
}

std::optional<Node> draw_triu(Draft& draft, const Node& a) {
  const Index k = draft.dice.between(-3, 2);
  return write<kind::arrays>([k](const auto& x) { return triu(x, k); }, a);
}

std::optional<Node> draw_diag(Draft&, const Node& a) {
  if (a.rows() > modest_extent || a.cols() != 1) return std::nullopt;
  return diag(a);
}

std::optional<Node> draw_with_values(Draft& draft, const Node& a) {
  const Node values =
      draft.partner(a, kind::vector | kind::batch, a.expected.values().shape.rows, 1);
  return write < kind::sparse,
         kind::vector |
             kind::batch >
                 ([](const auto& S, const auto& v) { return S.with_values(v); }, a, values);
}

std::optional<Node> draw_block(Draft& draft, const Node& a) {
  const Index m = draft.dice.between((a.rows() + 1) / 2, a.rows());
  const Index n = draft.dice.between((a.cols() + 1) / 2, a.cols());
  const Index i = draft.dice.between(0, a.rows() - m), j = draft.dice.between(0, a.cols() - n);
  return block(a, i, j, m, n);
}

std::optional<Node> draw_col(Draft& draft, const Node& a) {
  if (a.cols() == 0) return std::nullopt;
  const Index j = draft.dice.below(a.cols());
  return write<kind::matrices>([j](const auto& x) { return x.col(j); }, a);
}

std::optional<Node> draw_item(Draft& draft, const Node& a) {
  const Index k = draft.dice.below(a.shape().batch);
  return write<kind::batches>([k](const auto& x) { return x[k]; }, a);
}

std::optional<Node> draw_unflatten(Draft& draft, const Node& a) {
  if (a.rows() == 0 || a.rows() > modest_extent) return std::nullopt;
  const Index m = draw_divisor(draft.dice, a.cols()), n = a.cols() / m;
  return write<kind::matrix>([=](const auto& x) { return unflatten(x, m, n); }, a);
}

std::optional<Node> draw_split_cols(Draft& draft, const Node& a) {
  const Index heads = draw_divisor(draft.dice, a.cols());
  return write<kind::matrix>([=](const auto& x) { return split_cols(x, heads); }, a);
}

std::optional<Node> draw_vector_as_matrix(Draft&, const Node& a) {
  return write_expecting<kind::vector>(
      a.expected,
      []<class E>(const E& x) { return dsl::Lazy<dsl::Matrix<typename E::value_type>>(x); }, a);
}

}  // namespace

std::vector<Operation> structure_operations() {
  return {
      weighted(4, unary("t", kind::arrays, transposed)),
      unary<kind::sparses>("dense", [](const auto& a) { return a.dense(); }),
      unary<kind::matrices>("diagonal", [](const auto& a) { return diagonal(a); }),
      unary<kind::arrays>("ones_like", [](const auto& a) { return ones_like(a); }),
      unary<kind::sparses>("values", [](const auto& a) { return a.values(); }),
      weighted(5, unary<kind::batch>("flatten", [](const auto& a) { return flatten(a); })),
      weighted(5, unary<kind::batch>("concat_cols", [](const auto& a) { return concat_cols(a); })),
      weighted(6, {"mask", kind::arrays, draw_mask}),
      weighted(3, {"mask(!S)", kind::sparses, draw_mask_outside}),
      {"tril", kind::arrays, draw_tril},
      {"triu", kind::arrays, draw_triu},
      weighted(3, {"diag", kind::vector | kind::batch, draw_diag}),
      weighted(3, {"with_values", kind::sparse, draw_with_values}),
      weighted(2, {"block", kind::matrices, draw_block}),
      {"col", kind::matrices, draw_col},
      weighted(3, {"[k]", kind::batches, draw_item}),
      {"unflatten", kind::matrix, draw_unflatten},
      {"split_cols", kind::matrix, draw_split_cols},
      {"vector as matrix", kind::vector, draw_vector_as_matrix},
  };
}

}  // namespace sparsefuse_test::property
