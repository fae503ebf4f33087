#include "property/draft.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "fixtures/tensors.hpp"

namespace sparsefuse_test::property {
namespace {

constexpr Index most_cells = 120'000;

Kinds kinds_that_can_hold(const oracle::Shape& shape) {
  if (shape.batch != 1) return kind::batches;
  if (shape.cols != 1) return kind::matrices;
  return shape.rows == 1 ? kind::any : kind::arrays;
}

Kinds pick_kind(Kinds kinds, Dice& dice) {
  // Weighted towards the kinds that most operations take.
  for (;;) {
    const Kinds which = dice.pick({kind::scalar, kind::vector, kind::matrix, kind::matrix,
                                   kind::batch, kind::sparse, kind::sparse, kind::sparse_batch});
    if ((which & kinds) != 0) return which;
  }
}

Features features_of(const Placement& at) {
  Features features;
  if (at.order == Order::column_major) features.insert("column-major input");
  if (at.order == Order::padded) features.insert("padded input");
  if (at.row_stride < 0 || at.col_stride < 0) features.insert("negative stride");
  if (at.row_stride == 0 || at.col_stride == 0) features.insert("zero stride");
  if (at.shape.rows == 0 || at.shape.cols == 0) features.insert("zero extent");
  if (at.shape.cols > longest_whole_dense_row) features.insert("long dense row");
  return features;
}

Features features_of(const oracle::Reference& pattern) {
  Features features;
  const oracle::Reference lengths = row_sum(ones_like(pattern)),
                          heights = col_sum(ones_like(pattern));
  const auto value = [](const oracle::Reference& scalar) { return scalar.cells[0].value; };
  const double longest = value(max(lengths)), shortest = value(min(lengths));
  if (longest > longest_whole_sparse_row) features.insert("long sparse row");
  if (longest == 0) features.insert("empty pattern");
  if (longest > 0 && shortest == 0) features.insert("empty row");
  if (longest > 10 + 8 * value(mean(lengths))) features.insert("hub row");
  if (value(max(heights)) > 10 + 8 * value(mean(heights))) features.insert("hub column");
  return features;
}

Features features_of(const Numbers& numbers) {
  Features features;
  if (numbers.offset != 0) features.insert("large offset");
  if (numbers.scale > 1) features.insert("huge scale");
  if (numbers.scale < 1) features.insert("tiny scale");
  return features;
}

double epsilon_of(bool is_double) {
  return is_double ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
}

}  // namespace

bool is_usable(const Node& node) {
  if (!node.is(kind::scalar)) return true;
  const oracle::Cell& cell = node.expected.cells[0];
  return std::isfinite(cell.value) && std::abs(cell.value) > 2 * cell.error;
}

Draft::Draft(std::uint64_t seed, dsl::Device on_device, double nudge)
    : dice(seed),
      device(on_device),
      is_double(dice.chance(0.5) || nudge != 0),
      nudge_(nudge),
      direction_(~seed),
      stores_16_bits_(seed % 7 == 3 && nudge == 0) {
  if (dice.chance(0.15)) {
    common_offset_ = large_offset();
  } else if (dice.chance(0.2)) {
    // With one of each, a chain of products stays in range in any order.
    const double scale = huge_scale();
    unused_scales_ = {scale, 1 / scale};
    if (dice.chance(0.5)) std::ranges::reverse(unused_scales_);
  }
}

double Draft::large_offset() {
  if (is_nudged()) return 1e3;  // a nudge must still show
  return is_double ? dice.pick({1e6, 1e12, 3e15}) : dice.pick({1e3, 1e5, 3e6});
}

double Draft::huge_scale() {
  // A gradient may cube a scale, and then pass through a cast to `float`.
  if (is_nudged()) return dice.pick({1e6, 1e9});
  return is_double ? dice.pick({1e160, 1e250}) : dice.pick({1e20, 1e27});
}

Numbers Draft::draw_numbers() {
  Numbers numbers{.offset = dice.chance(0.7) ? common_offset_ : 0, .coarse = dice.chance(0.15)};
  if (!unused_scales_.empty() && dice.chance(0.6)) {
    numbers.scale = unused_scales_.back();
    unused_scales_.pop_back();
  }
  return numbers;
}

Index Draft::extent_beside(Index cells) {
  if (dice.chance(0.04)) return 0;
  const auto extent = dice.pick<Index>({1, 2, 3, 3, 5, 8, 17, 17, 33, 64, 100});
  return extent * cells <= most_cells ? extent : 1;
}

Order Draft::writable_order() {
  return dice.pick({Order::row_major, Order::row_major, Order::row_major, Order::column_major,
                    Order::padded, Order::reversed});
}

const Node& Draft::remember(const Node& node) { return values_.emplace_back(node); }

Node Draft::any_input(Kinds kinds) {
  const Kinds which = pick_kind(kinds, dice);
  oracle::Shape shape;
  if (dice.chance(0.08)) {
    shape = (which & kind::sparses) != 0 ? oracle::Shape{1, 3, 5000} : oracle::Shape{1, 2, 20'000};
  } else {
    shape = {1, extent_beside(1), extent_beside(1)};
  }
  if ((which & kind::batches) != 0) shape.batch = dice.between(1, 3);
  if (which == kind::vector) shape = {1, shape.cols, 1};
  return input(which, which == kind::scalar ? oracle::Shape{} : shape);
}

Node Draft::input(Kinds kinds, const oracle::Shape& shape) {
  return input(kinds, shape, draw_numbers());
}

Node Draft::input(Kinds kinds, const oracle::Shape& shape, const Numbers& numbers) {
  const Kinds which = pick_kind(kinds & kinds_that_can_hold(shape), dice);
  if (stores_16_bits_ && (which & kind::matrices) != 0 && features_of(numbers).empty() &&
      dice.chance(0.7)) {
    return remember(dice.chance(0.5) ? narrow_constant<dsl::bfloat16>(which, shape)
                                     : narrow_constant<dsl::half>(which, shape));
  }
  if ((which & kind::sparses) == 0)
    return add_dense(which, shape, dice.chance(0.1) ? Order::repeated : writable_order(), numbers);

  for (const SparseInput& earlier : sparse_inputs) {
    if (earlier.node.is(kind::sparse) && earlier.node.rows() == shape.rows &&
        earlier.node.cols() == shape.cols && features_of(numbers).empty() && dice.chance(0.6)) {
      Node sharing = values_on(earlier.node, which, shape.batch);
      sharing.features.insert("shared pattern");
      return sharing;
    }
  }
  Node fresh = sparse_input(random_pattern(shape.rows, shape.cols), numbers);
  return which == kind::sparse ? fresh : values_on(fresh, which, shape.batch);
}

Node Draft::operand(Kinds kinds, const oracle::Shape& shape) {
  for (auto earlier = values_.rbegin(); earlier != values_.rend(); ++earlier) {
    if (earlier->is(kinds) && earlier->shape() == shape && is_usable(*earlier) &&
        dice.chance(0.25)) {
      Node shared = *earlier;
      shared.features.insert("shared value");
      return shared;
    }
  }
  return input(kinds, shape);
}

Node Draft::partner(const Node& a, Kinds kinds, Index rows, Index cols) {
  const Kinds batched = kinds & kind::batches;
  if (batched != 0 && a.is(kind::batches) && dice.chance(0.5))
    return operand(batched, {a.shape().batch, rows, cols});
  const bool is_small = std::max(rows * cols, a.rows() * a.cols()) < most_cells / 6;
  if (batched != 0 && !a.is(kind::batches) && is_small && dice.chance(0.12))
    return operand(batched, {dice.between(2, 3), rows, cols});
  return operand(kinds & ~kind::batches, {1, rows, cols});
}

double Draft::element(const Numbers& numbers) {
  const double unit = numbers.coarse ? static_cast<double>(dice.between(-2, 2)) / 2 : dice.real();
  const double value = numbers.offset + numbers.scale * (unit + nudge_ * direction_.real());
  return is_double ? value : static_cast<float>(value);
}

Node Draft::dense_input(Kinds which, const oracle::Shape& shape, Order order) {
  return add_dense(which, shape, order, draw_numbers());
}

Node Draft::input_read_at(const oracle::Reference& reads) {
  oracle::Reference values = reads.dense();
  Features features;
  for (oracle::Cell& cell : values.cells) {
    if (cell.value == 0) features.insert("unread NaN or infinity");
    cell = oracle::exactly(cell.value != 0 ? element({})
                                           : dice.pick({not_a_number, infinity, -infinity}));
  }
  return add_dense(kind::matrix, values, writable_order(), features);
}

Node Draft::constant(const oracle::Reference& values) const {
  return with_tensor_type<Node, kind::matrix>(is_double, kind::matrix, [&]<class Tensor>() {
    const auto tensor = make_tensor<Tensor>(values, device);
    return Node{tensor, contents(tensor), {}};
  });
}

/// Widening it is no work, so each operation then reads the 16-bit memory itself.
template <class Narrow>
Node Draft::narrow_constant(Kinds which, const oracle::Shape& shape) {
  const dsl::Options built_in{.lowering = dsl::Lowering::library};
  const bool by_columns = (which & kind::sparses) == 0 && dice.chance(0.3);
  const auto seed = static_cast<std::uint64_t>(dice.below(1'000'000));
  const auto memory =
      dsl::Batch<Narrow>::random(shape.batch, by_columns ? shape.cols : shape.rows,
                                 by_columns ? shape.rows : shape.cols, seed, device);
  using Values = dsl::Lazy<dsl::Batch<Narrow>>;
  const Values values = by_columns ? Values(memory.t()) : Values(memory);
  return with_tensor_type<Node, kind::matrices>(is_double, which, [&]<class Tensor>() {
    using T = typename Tensor::value_type;
    const auto widened = [&] {
      if constexpr ((kind::of<Tensor> & kind::sparses) != 0) {
        const auto pattern =
            make_tensor<dsl::Sparse<T>>(random_pattern(shape.rows, shape.cols), device);
        return dsl::eval(built_in, values.mask(pattern)).template cast<T>();
      } else {
        return values.template cast<T>();
      }
    }();
    dsl::Lazy<Tensor> lazy;
    if constexpr ((kind::of<Tensor> & kind::batches) != 0) {
      lazy = widened;
    } else {
      lazy = widened[0];
    }
    return Node{lazy, contents(dsl::eval(built_in, lazy)), {"16-bit input"}};
  });
}

Node Draft::add_dense(Kinds which, const oracle::Shape& shape, Order order,
                      const Numbers& numbers) {
  const Numbers usable{numbers.offset, numbers.scale, numbers.coarse && which != kind::scalar};
  oracle::Reference values(oracle::Form::dense, shape, 0);
  for (oracle::Cell& cell : values.cells) cell = oracle::exactly(element(usable));
  return remember(add_dense(which, values, order, features_of(numbers)));
}

Node Draft::add_dense(Kinds which, const oracle::Reference& values, Order order,
                      Features features) {
  Placement at(values.shape, order, dice);
  // The slack makes room for a target that overlaps this input in part.
  const Index slack = at.span / 2 + 4;
  at.origin += dice.between(0, slack);
  oracle::Reference elements = oracle::full({1, at.span + slack, 1}, not_a_number);
  for_each_position(values.shape, [&](Index k, Index i, Index j) {
    elements.at(0, at.address(k, i, j), 0) = values.at(k, i, j);
  });

  const std::string label = "input " + std::to_string(dense_inputs.size());
  dense_inputs.push_back({label, Buffer(elements, is_double, device), at});
  const Buffer& buffer = dense_inputs.back().buffer;

  oracle::Reference expected = buffer.expected_at(at);
  if (which == kind::scalar) expected.form = oracle::Form::scalar;
  expected.epsilon = epsilon_of(is_double);
  features.merge(features_of(at));
  features.insert(label);
  constexpr Kinds dense = kind::any & ~kind::sparses;
  const auto lazy = with_tensor_type<AnyLazy, dense>(
      is_double, which, [&]<class Tensor>() { return buffer.view<Tensor>(at); });
  return inputs.emplace_back(Node{lazy, std::move(expected), std::move(features)});
}

oracle::Reference Draft::random_pattern(Index rows, Index cols) {
  const bool has_hubs = rows > 0 && cols > 0 && dice.chance(0.15);
  const double density = cols > longest_whole_sparse_row ? dice.pick({0.05, 0.5, 0.9, 0.9})
                         : has_hubs                      ? 0.02
                         : dice.chance(0.05)             ? 0.0
                                                         : dice.pick({0.05, 0.2, 0.2, 0.5, 1.0});
  const Index hub_row = has_hubs && dice.chance(0.7) ? dice.below(rows) : -1;
  const Index hub_col = has_hubs && dice.chance(0.7) ? dice.below(cols) : -1;
  const double empty_rows = dice.pick({0.0, 0.3});
  oracle::Reference pattern(oracle::Form::sparse, {1, rows, cols}, 0);
  for (Index i = 0; i < rows; ++i) {
    if (dice.chance(empty_rows) && i != hub_row) continue;
    for (Index j = 0; j < cols; ++j)
      pattern.at(0, i, j).stored = dice.chance(density) || i == hub_row || j == hub_col;
  }
  return pattern;
}

template <class Tensor>
Node Draft::add_sparse(const Tensor& tensor, Features features) {
  sparse_inputs.push_back({tensor, {tensor, contents(tensor), std::move(features)}});
  return remember(inputs.emplace_back(sparse_inputs.back().node));
}

Node Draft::sparse_input(const oracle::Reference& pattern, const Numbers& numbers) {
  oracle::Reference values = pattern;
  for (oracle::Cell& cell : values.cells) {
    if (cell.stored) cell = oracle::exactly(element(numbers));
  }
  Features features = features_of(pattern);
  features.merge(features_of(numbers));
  const bool wide = dice.chance(0.3);
  if (wide) features.insert("64-bit indices");
  return with_tensor_type<Node, kind::sparse>(is_double, kind::sparse, [&]<class Tensor>() {
    if (!wide) return add_sparse(make_tensor<Tensor>(values, device), features);
    // Only a view keeps indices wider than they need to be.
    const auto narrow = make_tensor<Tensor>(values, dsl::cpu());
    auto coo = narrow.to_coo();
    auto& offsets = wide_indices_.emplace_back(static_cast<std::size_t>(narrow.rows()) + 1);
    for (const Index row : coo.rows) ++offsets[static_cast<std::size_t>(row) + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    const auto& cols = wide_indices_.emplace_back(std::move(coo.cols));
    viewed_values_.emplace_back(narrow);
    const auto view =
        Tensor::view_csr(narrow.rows(), narrow.cols(), offsets.data(), cols.data(), narrow.data());
    return add_sparse(view.to(device), features);
  });
}

/// A new sparse input that shares the very pattern of another.
Node Draft::values_on(const Node& pattern, Kinds which, Index batch) {
  const auto seed = static_cast<std::uint64_t>(dice.below(1'000'000));
  return with_tensor_type<Node, kind::sparses>(is_double, which, [&]<class Tensor>() {
    using T = typename Tensor::value_type;
    const auto& mask = pattern.lazy.as<dsl::Sparse<T>>();
    const auto random = [&](std::uint64_t of) {
      return dsl::Batch<T>::random(batch, mask.rows(), mask.cols(), of);
    };
    const auto values =
        dsl::eval({.lowering = dsl::Lowering::library}, random(seed) + nudge_ * random(~seed))
            .to(device);
    const auto masked = dsl::eval({.lowering = dsl::Lowering::library}, values.mask(mask));
    if constexpr (kind::of<Tensor> == kind::sparse) {
      return add_sparse(masked[0], pattern.features);
    } else {
      return add_sparse(masked, pattern.features);
    }
  });
}

}  // namespace sparsefuse_test::property
