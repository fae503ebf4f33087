// Operations on lists of indices, stacks, shapes and semirings, and the scenarios that join them.
#include <algorithm>
#include <optional>

#include "fixtures/lists.hpp"
#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

constexpr Kinds dense_rows = kind::arrays & ~kind::sparses;
constexpr Kinds dense_matrices = kind::matrix | kind::batch;

Index cells_in(const Node& a) { return a.shape().batch * a.rows() * a.cols(); }

List draw_list(Draft& draft, Index length, Index extent) {
  return random_list(extent == 0 ? 0 : length, extent, draft.dice, draft.dice.pick({0.0, 0.0, 0.6}),
                     draft.device);
}

Node taken(const Node& a, const List& ids) {
  return write<kind::arrays>([&](const auto& x) { return take_rows(x, ids); }, a);
}

Node scattered(const Node& a, const List& ids, Index n, Reducer how) {
  return write<dense_rows>([&](const auto& x) { return scatter_rows(x, ids, n, how); }, a);
}

Node normalized_by(const Node& a, const List& ids) {
  return write<dense_rows>([&](const auto& x) { return segment_softmax(x, ids); }, a);
}

Node heads_of(const Node& a, Index heads) {
  return write<kind::matrix>([=](const auto& x) { return split_cols(x, heads); }, a);
}

Reducer draw_reduction(Dice& dice) { return dice.pick({by_sum, by_sum, by_mean, by_max, by_min}); }

std::optional<Node> draw_take_rows(Draft& draft, const Node& a) {
  return taken(a, draw_list(draft, draft.extent_beside(a.shape().batch * a.cols()), a.rows()));
}

std::optional<Node> draw_take_cols(Draft& draft, const Node& a) {
  const List ids = draw_list(draft, draft.extent_beside(a.shape().batch * a.rows()), a.cols());
  return write<kind::arrays>([&](const auto& x) { return take_cols(x, ids); }, a);
}

std::optional<Node> draw_scatter(Draft& draft, const Node& a) {
  const Index n = std::max<Index>(draft.extent_beside(a.shape().batch * a.cols()), 1);
  const List ids = draw_list(draft, a.rows(), n);
  return scattered(a, ids, n, draw_reduction(draft.dice));
}

std::optional<Node> draw_segment_softmax(Draft& draft, const Node& a) {
  return normalized_by(a, draw_list(draft, a.rows(), draft.dice.pick<Index>({1, 3, 17})));
}

std::optional<Node> draw_assembly(Draft& draft, const Node& a) {
  const auto [count, k, l] = a.shape();
  const Index m = draft.dice.pick<Index>({3, 17, 64}), n = draft.dice.pick<Index>({5, 17, 40});
  const List rows = draw_list(draft, count * k, m), cols = draw_list(draft, count * l, n);
  Node whole = write<kind::batch>([&](const auto& x) { return assemble(x, rows, cols, m, n); }, a);
  if (draft.dice.chance(0.5)) return whole;
  return draw_take_cols(
      draft, draft.dice.chance(0.5) ? draw_take_rows(draft, whole).value_or(whole) : whole);
}

template <Kinds Parts>
Node stacked_with(Draft& draft, const Node& a) {
  const bool side_by_side = draft.dice.chance(0.5);
  const Index free = draft.extent_beside(a.shape().batch * (side_by_side ? a.rows() : a.cols()));
  Node first = a, second = draft.partner(a, Parts, side_by_side ? a.rows() : free,
                                         side_by_side ? free : a.cols());
  if (draft.dice.chance(0.5)) second = tanh(second);
  if (draft.dice.chance(0.5)) std::swap(first, second);
  return side_by_side
             ? write<Parts, Parts>([](const auto& x, const auto& y) { return hstack(x, y); }, first,
                                   second)
             : write<Parts, Parts>([](const auto& x, const auto& y) { return vstack(x, y); }, first,
                                   second);
}

std::optional<Node> draw_stack(Draft& draft, const Node& a) {
  const auto once = a.is(kind::sparses) ? stacked_with<kind::sparses> : stacked_with<dense_rows>;
  const Node stack = once(draft, a);
  return draft.dice.chance(0.4) ? once(draft, stack) : stack;
}

std::optional<Node> draw_kron(Draft& draft, const Node& a) {
  if (cells_in(a) > 5000) return std::nullopt;
  constexpr Kinds small = kind::vector | kind::matrix | kind::sparse;
  const Index p = draft.dice.between(1, 3), q = draft.dice.between(1, 4);
  const Node b = draft.operand(small, {1, p, q});
  const auto formula = [](const auto& x, const auto& y) { return kron(x, y); };
  return draft.dice.chance(0.5) ? write<kind::matrices, small>(formula, a, b)
                                : write<small, kind::matrices>(formula, b, a);
}

Index draw_factor(Dice& dice, Index n) {
  Index factor = dice.between(1, 6);
  while (n % factor != 0) --factor;
  return factor;
}

std::optional<Node> draw_reshape(Draft& draft, const Node& a) {
  const Index b = draw_factor(draft.dice, cells_in(a)),
              n = draw_factor(draft.dice, cells_in(a) / b);
  const Index m = cells_in(a) / b / n;
  if (b == 1) return write<dense_rows>([=](const auto& x) { return reshape(x, m, n); }, a);
  return write<dense_rows>([=](const auto& x) { return reshape(x, b, n, m); }, a);
}

std::optional<Node> draw_split_heads(Draft& draft, const Node& a) {
  const Index sequences = draw_factor(draft.dice, a.rows()),
              heads = draw_factor(draft.dice, a.cols());
  return write<kind::matrix>([=](const auto& x) { return split_heads(x, sequences, heads); }, a);
}

Node repeated(const Node& a, Index times) {
  return write<kind::batches>([=](const auto& x) { return repeat(x, times); }, a);
}

std::optional<Node> draw_repeat(Draft& draft, const Node& a) {
  return repeated(a, draft.dice.between(1, 3));
}

std::optional<Node> draw_merge_heads(Draft& draft, const Node& a) {
  const Node members = repeated(a, draft.dice.between(1, 2));
  const Index heads = draw_factor(draft.dice, members.shape().batch);
  return write<kind::batch>([=](const auto& x) { return merge_heads(x, heads); }, members);
}

Node over_semiring(Dice& dice, const Node& a, const Node& b) {
  const SemiringProduct formula{dice.pick({by_sum, by_max, by_min, by_min}),
                                combinations.at(dice.pick({0, 0, 1, 1, 1, 2, 3, 4, 5, 6}))};
  return write<kind::matrices, kind::arrays>(formula, a, b);
}

std::optional<Node> draw_semiring_product(Draft& draft, const Node& a) {
  const Index free = draft.extent_beside(8 * a.shape().batch * std::max(a.rows(), a.cols()));
  Node result =
      draft.dice.chance(0.6)
          ? over_semiring(draft.dice, a, draft.partner(a, kind::arrays, a.cols(), free))
          : over_semiring(draft.dice, draft.partner(a, kind::matrices, free, a.rows()), a);
  if (draft.dice.chance(0.7)) return result;
  return masked(result, draft.operand(kind::sparse, {1, result.rows(), result.cols()}));
}

std::optional<Node> draw_cross_entropy(Draft& draft, const Node& a) {
  if (cells_in(a) == 0) return std::nullopt;
  const List labels = draw_list(draft, a.rows(), a.cols());
  return write<dense_matrices>([&](const auto& x) { return cross_entropy(x, labels); }, a);
}

/// A graph whose hub may have more edges than a sweep takes in one piece.
struct Edges {
  explicit Edges(Draft& draft)
      : Edges{draft, draft.dice.pick<Index>({9, 40}), draft.dice.pick<Index>({70, 70, 300, 4000})} {
  }
  Edges(Draft& draft, Index nodes, Index count)
      : n(nodes),
        k(count > 1000 ? draft.dice.pick<Index>({1, 4})
                       : draft.dice.pick<Index>({1, 4, 8, 18, 64})),
        source(draw_list(draft, count, n)),
        target(random_list(count, n, draft.dice, count > 1000 ? 0.6 : 0, draft.device)),
        H(draft.input(kind::matrix, {1, n, k})) {}

  Index n, k;
  List source, target;
  Node H;
};

Node with_edge_features(Draft& draft) {
  const Edges g(draft);
  const Node features = draft.dice.chance(0.5)
                            ? draft.input(kind::matrix, {1, g.source.size(), g.k})
                            : draft.input(kind::matrix, {1, g.source.size(), 2}) *
                                  draft.input(kind::matrix, {1, 2, g.k});
  const Node messages = tanh(taken(g.H, g.source) + features);
  const Node own = draft.dice.chance(0.5) ? messages : messages - taken(g.H, g.target);
  return scattered(own, g.target, g.n, draw_reduction(draft.dice));
}

Node attention_on_edges(Draft& draft) {
  const Edges g(draft);
  const Index heads = g.k % 2 == 0 && draft.dice.chance(0.5) ? 2 : 1;
  const auto in_heads = [&](const Node& a) { return heads == 1 ? a : heads_of(a, heads); };
  const Node values = in_heads(taken(draft.input(kind::matrix, {1, g.n, g.k}), g.source));
  const Node mixed = tanh(taken(in_heads(g.H), g.target) + values);
  const Node scores =
      draft.dice.chance(0.3) ? mixed : mixed * draft.partner(mixed, dense_rows, mixed.cols(), 1);
  return scattered(hadamard(normalized_by(scores, g.target), values), g.target, g.n, by_sum);
}

Node products_of_taken_rows(Draft& draft) {
  const Edges g(draft);
  const Node W = draft.input(kind::matrix, {1, g.k, draft.dice.pick<Index>({3, 17})});
  switch (draft.dice.below(5)) {
    case 0: return taken(g.H, g.source) * W;
    case 2:
      return write<dense_rows, dense_rows>(
                 [](const auto& x, const auto& y) { return hstack(x, y); }, taken(g.H, g.source),
                 draft.input(kind::matrix, {1, g.source.size(), 3})) *
             draft.input(kind::matrix, {1, g.k + 3, 5});
    case 3: {
      const Node messages = tanh(taken(g.H, g.source) - taken(g.H, g.target));
      const auto columns_from = [&](Index j) {
        return block(messages, 0, j, messages.rows(), g.k - g.k / 2);
      };
      return hadamard(columns_from(0), columns_from(g.k / 2));
    }
    case 1: return hadamard(taken(g.H, g.source), taken(g.H, g.target)) * W;
    default:
      return taken(tanh(draft.input(kind::matrix | kind::sparse, {1, 100, g.k}) * W),
                   draw_list(draft, 5, 100));
  }
}

Node update_of_a_table(Draft& draft) {
  constexpr Index n = 300;
  const Index k = draft.dice.pick<Index>({1, 5, 16});
  const Node table = draft.dense_input(kind::matrix, {1, n, k}, draft.writable_order());
  draft.updated_input = draft.dense_inputs.size() - 1;
  const List first = draw_list(draft, 12, n), second = draw_list(draft, 12, n);
  const Node terms = hadamard(taken(table, first), taken(table, second));
  const Node own = scattered(terms, first, n, by_sum);
  const Node change = draft.dice.chance(0.5) ? own - scattered(tanh(terms), second, n, by_max)
                                             : own + scattered(tanh(terms), second, n, by_sum);
  return table - (draft.dice.chance(0.3) ? change / (norm(change) + 1) : 0.25 * change);
}

}  // namespace

std::vector<Operation> index_operations() {
  return {
      weighted(4, {"take_rows", kind::arrays, draw_take_rows}),
      weighted(2, {"take_cols", kind::arrays, draw_take_cols}),
      weighted(4, {"scatter_rows", dense_rows, draw_scatter}),
      weighted(2, {"segment_softmax", dense_rows, draw_segment_softmax}),
      weighted(4, {"assemble", kind::batch, draw_assembly}),
      weighted(4, {"stack", kind::arrays, draw_stack}),
      {"kron", kind::matrices, draw_kron},
      weighted(2, {"reshape", dense_rows, draw_reshape}),
      {"split_heads", kind::matrix, draw_split_heads},
      weighted(2, {"merge_heads", kind::batch, draw_merge_heads}),
      weighted(2, {"repeat", kind::batches, draw_repeat}),
      weighted(5, {"semiring product", kind::matrices, draw_semiring_product}),
      unary<dense_matrices>("layer_norm", [](const auto& a) { return layer_norm(a); }),
      {"cross_entropy", dense_matrices, draw_cross_entropy},
  };
}

std::vector<Scenario> index_scenarios() {
  return {with_edge_features, attention_on_edges, products_of_taken_rows, update_of_a_table};
}

}  // namespace sparsefuse_test::property
