#include "planner/forms/wide_arithmetic.hpp"

#include "graph/build.hpp"
#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"
#include "ir/sweep.hpp"

namespace dsl::detail {

int words_for(DType dtype, int cancellations) {
  const int floats = (cancellations + 1) * (dtype == DType::f32 ? 1 : 2);
  return (floats + 1) / 2;
}

Wide WideArithmetic::of(NodeId a) const {
  const Node& node = graph[a];
  // A dense transpose stays a view, so that both ways of reading an operand share its cast.
  if (node.op() == Op::transpose && !node.sparse())
    return {flipped(graph, converted(graph, node.operands[0], DType::f64))};
  return {converted(graph, a, DType::f64)};
}

Wide WideArithmetic::ones(Extent rows) const {
  return {constant(graph, DType::f64, 1, {1, rows, 1})};
}

bool WideArithmetic::is_ones(const Wide& a) const { return a == ones(node(a).shape.rows); }

NodeId WideArithmetic::rounded(const Wide& a, DType dtype) const {
  return converted(graph, a.front(), dtype);
}

Wide WideArithmetic::add(const Wide& a, const Wide& b) const {
  Addends addends;
  for (const Wide* operand : {&a, &b}) {
    for (std::size_t place = 0; place < operand->size(); ++place)
      addends[place].push_back((*operand)[place]);
  }
  return total(addends);
}

Wide WideArithmetic::negated(const Wide& a) const {
  return each_word(a, [&](NodeId word) { return map(Function::negate, {word}); });
}

Wide WideArithmetic::multiply(const Wide& a, const Wide& b) const {
  Addends addends;
  for (int i = 0; i < std::ssize(a); ++i) {
    for (int j = 0; j < std::ssize(b) && i + j < words_; ++j) {
      addends[i + j].push_back(map(Function::multiply, {a[i], b[j]}));
      // `double` holds the product of two `float`s exactly.
      const bool is_exact = graph[a[i]].op() == Op::cast && graph[b[j]].op() == Op::cast;
      if (i + j + 1 < words_ && !is_exact)
        addends[i + j + 1].push_back(map(Function::product_error, {a[i], b[j]}));
    }
  }
  return total(addends);
}

Wide WideArithmetic::divide(const Wide& a, NodeId divisor) const {
  Addends rests;
  for (std::size_t place = 0; place < a.size(); ++place) rests[place] = {a[place]};
  Wide quotient;
  for (int place = 0; place < words_; ++place) {
    const NodeId rest = add_up(rests, place);
    quotient.push_back(map(Function::divide, {rest, divisor}));
    if (place + 1 < words_)
      rests[place + 1].push_back(map(Function::quotient_rest, {rest, divisor}));
  }
  return normalized(quotient);
}

Wide WideArithmetic::product(const Wide& a, const Wide& b, PatternId mask) const {
  if (mask == no_pattern && node(a).shape.cols == 1 && !node(a).sparse() && !node(b).sparse())
    return multiply(a, b);
  Addends addends;
  for (int i = 0; i < std::ssize(a); ++i) {
    for (int j = 0; j < std::ssize(b) && i + j < words_; ++j) {
      const NodeId plain = plain_product(a[i], b[j], mask);
      addends[i + j].push_back(plain);
      const int residual_words = words_ - (i + j) - 1;
      for (int word = 0; word < residual_words; ++word) {
        addends[i + j + 1 + word].push_back(
            graph.add({{Op::product_residual, attr::Word{word, residual_words}},
                       DType::f64,
                       graph[plain].shape,
                       graph[plain].pattern,
                       {a[i], b[j], plain}}));
      }
    }
  }
  return total(addends);
}

Wide WideArithmetic::member(const Wide& a, Index k) const {
  const Node& like = node(a);
  if (like.shape.batch == 1) return a;
  return each_word(a, [&](NodeId word) {
    return view_of(graph, {Op::slice, attr::Corner{{k, 0, 0}}}, word,
                   {1, like.shape.rows, like.shape.cols}, like.pattern);
  });
}

Wide WideArithmetic::batch_sum(const Wide& a, Index count) const {
  Wide sum = member(a, 0);
  for (Index k = 1; k < count; ++k) sum = add(sum, member(a, k));
  return sum;
}

Wide WideArithmetic::transposed(const Wide& a) const {
  return each_word(a, [&](NodeId word) { return flipped(graph, word); });
}

Wide WideArithmetic::densified(const Wide& a) const {
  return each_word(a, [&](NodeId word) { return detail::densified(graph, word); });
}

Wide WideArithmetic::spread(const Wide& a, const Extents& shape) const {
  const Extents whole = broadcast(node(a).shape, shape);
  if (whole == node(a).shape) return a;
  return each_word(a, [&](NodeId word) {
    return elementwise(graph, Function::copy, {word}, whole, graph[word].pattern);
  });
}

Wide WideArithmetic::column(const Wide& a, Index col) const {
  const Extents& shape = node(a).shape;
  if (shape.cols == 1) return a;
  return each_word(a, [&](NodeId word) {
    return view_of(graph, {Op::block, attr::Corner{{0, 0, col}}}, word,
                   {shape.batch, shape.rows, 1});
  });
}

/// Each column is selected into its place, which is exact.
Wide WideArithmetic::side_by_side(const std::vector<Wide>& parts) const {
  if (parts.size() == 1) return parts.front();
  Extents shape{1, 1, 0};
  std::size_t words = 1;
  for (const Wide& part : parts) {
    const Extents& own = node(part).shape;
    shape = {broadcast(shape.batch, own.batch), own.rows, shape.cols + own.cols};
    words = std::max(words, part.size());
  }
  const NodeId zero = constant(graph, DType::f64, 0);
  Wide result(words, zero);
  Index place = 0;
  for (const Wide& part : parts) {
    for (Index col = 0; col < node(part).shape.cols; ++col, ++place) {
      const NodeId from_place =
          graph.add({{Op::band, Strides{place, 0, 0, -1}}, DType::f64, {1, 1, shape.cols}});
      Wide own = column(part, col);
      own.resize(words, zero);
      for (std::size_t word = 0; word < words; ++word) {
        result[word] = elementwise(graph, Function::where, {from_place, own[word], result[word]},
                                   shape, no_pattern);
      }
    }
  }
  return result;
}

NodeId WideArithmetic::map(Function function, const NodeList& operands) const {
  return elementwise(graph, function, operands);
}

/// The sum of the addends at one place. What it rounds away joins those at the next.
NodeId WideArithmetic::add_up(Addends& addends, int place) const {
  NodeId sum = addends[place].front();
  for (const NodeId addend : std::span(addends[place]).subspan(1)) {
    if (place + 1 < words_) addends[place + 1].push_back(map(Function::sum_error, {sum, addend}));
    sum = map(Function::add, {sum, addend});
  }
  return sum;
}

Wide WideArithmetic::total(Addends addends) const {
  Wide words;
  for (int place = 0; place < words_ && !addends[place].empty(); ++place)
    words.push_back(add_up(addends, place));
  return normalized(words);
}

/// After cancellation the first word is no longer the largest, so digits move up again.
Wide WideArithmetic::normalized(Wide words) const {
  // Beside an infinity the lower words are NaN, which must not replace it.
  for (std::size_t place = 1; place < words.size(); ++place)
    words[place] = map(Function::finite_part, {words[place]});
  for (std::size_t pass = 1; pass < words.size(); ++pass) {
    for (std::size_t place = words.size() - 1; place > 0; --place) {
      const NodeList pair = {words[place - 1], words[place]};
      words[place - 1] = map(Function::add, pair);
      words[place] = map(Function::sum_error, pair);
    }
  }
  return words;
}

NodeId WideArithmetic::plain_product(NodeId a, NodeId b, PatternId mask) const {
  const Node &left = graph[a], &right = graph[b];
  const bool flips = left.op() == Op::transpose && !left.sparse();
  const NodeId stored = flips ? left.operands[0] : a;
  // BLAS would need a copy in `double`, where a sweep converts a column's partner as it reads it.
  const bool sweeps = graph[stored].op() == Op::cast && !left.sparse() && !right.sparse() &&
                      right.shape.cols == 1 && (!flips || left.shape.rows <= max_features);
  if (mask != no_pattern || (!sweeps && !is_ones({b}))) {
    Node product = graph[detail::product(graph, a, b)];
    if (mask != no_pattern) product.pattern = mask;
    return in_order(graph, product, Order::pinned);
  }

  const NodeId terms =
      is_ones({b}) ? stored : map(Function::multiply, {stored, flips ? b : flipped(graph, b)});
  if (left.shape.rows == 1 && graph[terms].shape.batch == 1)
    return reduced(graph, reductions::sum, terms);
  return flips ? flipped(graph, reduced(graph, reductions::col_sum, terms))
               : reduced(graph, reductions::row_sum, terms);
}

}  // namespace dsl::detail
