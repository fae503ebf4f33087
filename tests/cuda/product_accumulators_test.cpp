// A GPU finds a sparse product's pattern and values by itself, whichever accumulators its rows
// need.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "cuda/on_a_gpu.hpp"
#include "cuda/traffic.hpp"
#include "fixtures/random.hpp"
#include "runtime/patterns/pattern.hpp"

namespace sparsefuse_test::product_accumulators_test {

using Sparse = dsl::Sparse<double>;
using Wanted = std::function<bool(Index, Index)>;

/// A matrix as plain rows, which the tests multiply by the definition.
struct Rows {
  /// Products of these values are exact, and their sums depend on their order.
  void add(const std::set<Index>& columns, Dice& dice) {
    std::map<Index, double>& row = rows.emplace_back();
    for (const Index j : columns)
      row[j] = std::ldexp(dice.real(), -static_cast<int>(dice.below(30)));
  }

  dsl::Coo<double> entries() const {
    dsl::Coo<double> coo;
    for (Index i = 0; i < std::ssize(rows); ++i) {
      for (const auto& [j, value] : rows[i]) {
        coo.rows.push_back(i);
        coo.cols.push_back(j);
        coo.values.push_back(value);
      }
    }
    return coo;
  }

  /// New each time, since the pattern of a product is remembered while its operands live.
  Sparse on_the_gpu() const {
    const dsl::Coo<double> coo = entries();
    return Sparse::from_coo(std::ssize(rows), cols, coo.rows, coo.cols, coo.values).to(the_gpu);
  }

  Index cols = 0;
  std::vector<std::map<Index, double>> rows = {};
};

/// Terms are added in double, in the order of `a`'s entries.
Rows product_of(const Rows& a, const Rows& b, const Wanted& wanted = {}) {
  Rows product{b.cols};
  for (Index i = 0; i < std::ssize(a.rows); ++i) {
    std::map<Index, double> sums;
    for (const auto& [k, weight] : a.rows[i]) {
      for (const auto& [j, value] : b.rows[k]) {
        if (!wanted || wanted(i, j)) sums[j] += weight * value;
      }
    }
    product.rows.push_back(std::move(sums));
  }
  return product;
}

void expect_bits(const Sparse& actual, const Rows& expected) {
  const dsl::Coo<double> got = actual.to_coo(), wanted = expected.entries();
  ASSERT_EQ(got.rows.size(), wanted.rows.size());
  EXPECT_TRUE(got.rows == wanted.rows);
  EXPECT_TRUE(got.cols == wanted.cols);
  EXPECT_TRUE(got.values == wanted.values);
}

std::set<Index> run_of(Index first, Index count, Index step = 1) {
  std::set<Index> run;
  for (Index n = 0; n < count; ++n) run.insert(first + n * step);
  return run;
}

/// About `count` of the columns.
std::set<Index> some_of(Index cols, Index count, Dice& dice) {
  std::set<Index> chosen;
  for (Index n = 0; n < count; ++n) chosen.insert(dice.below(cols));
  return chosen;
}

/// The rows of `a` reach each accumulator, and both sides of the capacities of the hash tables.
struct Factors {
  explicit Factors(Index cols) : b{cols} {
    constexpr Index tiny = 0, single = 300, alike = 820, hubs = 840;
    Dice dice(7);
    for (Index k = tiny; k < single; ++k) b.add(some_of(cols, k % 4, dice), dice);
    for (Index k = single; k < alike; ++k) b.add({(k - single) * (cols / 520)}, dice);
    const std::set<Index> shared = some_of(cols, 90, dice);
    for (Index k = alike; k < hubs; ++k) b.add(shared, dice);
    // Most of a hub's columns lie close together, and the rest anywhere.
    for (Index k = hubs; k < hubs + 24; ++k) {
      std::set<Index> columns = some_of(cols, 120, dice);
      columns.merge(run_of(cols / 3 + k % 5, 2900));
      columns.insert({0, cols - 1});
      b.add(columns, dice);
    }
    b.add(run_of(1, 256, cols / 260), dice);
    b.add(run_of(2, 256, cols / 260), dice);

    const Index halves = hubs + 24;
    a.cols = std::ssize(b.rows);
    for (const std::set<Index>& row :
         std::vector<std::set<Index>>{{},
                                      {tiny},
                                      {tiny, tiny + 4},  // no terms
                                      {tiny + 3},
                                      {hubs},  // copied by an octet, and by a warp
                                      run_of(tiny, 9),
                                      run_of(single, 64),
                                      run_of(single, 128),  // an octet's table
                                      run_of(single, 129),
                                      run_of(alike, 20),  // a warp's
                                      run_of(single, 256),
                                      {halves, halves + 1},          // which is just full
                                      {single, halves, halves + 1},  // and overflows
                                      run_of(tiny, 820),             // too many sources for a warp
                                      {hubs, hubs + 1},
                                      run_of(hubs, 24),  // a block, and one for each part
                                      run_of(tiny + 1, 5)})
      a.add(row, dice);
  }

  Rows a, b;
};

/// One bitmap, several, hash tables that overflow, the most for 32 bits, and 64-bit indices.
constexpr std::array<Index, 5> column_counts = {5000, 500'000, 30'000'000, (Index{1} << 31) - 1,
                                                Index{1} << 60};

TEST(GpuProductAccumulators, GiveTheBitsOfTheDefinitionForAnyNumberOfColumns) {
  for (const Index cols : column_counts) {
    SCOPED_TRACE(cols);
    const Factors in(cols);
    expect_bits(eval(jit_lowering, in.a.on_the_gpu() * in.b.on_the_gpu()), product_of(in.a, in.b));
  }
}

TEST(GpuProductAccumulators, LeaveOutWhatMasksAndTrianglesDo) {
  for (const Index cols : {column_counts[0], column_counts[4]}) {
    SCOPED_TRACE(cols);
    const Factors in(cols);
    Rows mask = product_of(in.a, in.b, [](Index i, Index j) { return (i + j) % 3 == 0; });
    for (auto& row : mask.rows) row[cols / 2] = 1;
    const Sparse A = in.a.on_the_gpu(), B = in.b.on_the_gpu(), M = mask.on_the_gpu();
    const Index diagonal = cols / 3 + 1000;
    const auto is_kept = [&](Index i, Index j) { return mask.rows[i].contains(j); };

    // Dot products add their terms in another order, which is an error of an ulp for each at most.
    const dsl::Coo<double> got = eval(jit_lowering, (A * B).mask(M)).to_coo(),
                           kept = product_of(in.a, in.b, is_kept).entries();
    ASSERT_TRUE(got.rows == kept.rows && got.cols == kept.cols);
    EXPECT_THAT(got.values, testing::Pointwise(testing::DoubleNear(24 * 0x1p-52), kept.values));
    expect_bits(eval(jit_lowering, triu((A * B).mask(!M), diagonal)),
                product_of(in.a, in.b,
                           [&](Index i, Index j) { return !is_kept(i, j) && j - i >= diagonal; }));
    expect_bits(eval(jit_lowering, tril(A * B, diagonal)),
                product_of(in.a, in.b, [&](Index i, Index j) { return j - i <= diagonal; }));
  }
}

TEST(GpuProductAccumulators, ShareAVeryLongCopiedRowAmongBlocks) {
  Dice dice(1);
  Rows a{2}, b{300'000};
  a.add({1}, dice);
  b.add({5}, dice);
  b.add(run_of(3, 132'000, 2), dice);
  expect_bits(eval(jit_lowering, a.on_the_gpu() * b.on_the_gpu()), product_of(a, b));
}

TEST(GpuProductAccumulators, CountPastNarrowIndices) {
  const Factors in(column_counts[0]);
  const Sparse A = in.a.on_the_gpu(), B = in.b.on_the_gpu();
  const Index threshold = dsl::detail::most_narrow_entries.exchange(10'000);
  const Sparse C = eval(jit_lowering, A * B);
  dsl::detail::most_narrow_entries = threshold;
  EXPECT_TRUE(dsl::detail::Internals::term(C)->array.pattern->wide());
  expect_bits(C, product_of(in.a, in.b));
}

TEST(GpuProductAccumulators, NeedLittleMoreMemoryThanTheResult) {
  const Factors in(column_counts[2]);
  const Rows expected = product_of(in.a, in.b);
  const std::size_t entries = expected.entries().values.size();
  const auto within = [&](std::size_t bytes) {
    return eval(dsl::Options{.lowering = dsl::Lowering::jit, .memory_limit = bytes},
                in.a.on_the_gpu() * in.b.on_the_gpu());
  };
  expect_bits(within(12 * entries), expected);
  EXPECT_THAT([&] { within(12 * entries - 1); },
              testing::ThrowsMessage<dsl::MemoryError>(
                  testing::HasSubstr(std::to_string(entries) + " entries")));
}

/// Each of the rows wants two parts, and the limit leaves room for only some of those.
TEST(GpuProductAccumulators, CutOnlyAsManyRowsAsTheLimitAllows) {
  Dice dice(2);
  Rows a{3400}, b{20};
  for (Index k = 0; k < a.cols; ++k) b.add(run_of(0, b.cols), dice);
  for (Index i = 0; i < 3; ++i) a.add(run_of(i, 3390), dice);
  const dsl::Options tight{.lowering = dsl::Lowering::jit, .memory_limit = 768};
  expect_bits(eval(tight, a.on_the_gpu() * b.on_the_gpu()), product_of(a, b));
}

Sparse scattered_graph(Index n) {
  Dice dice(3);
  Rows graph{n};
  for (Index i = 0; i < n; ++i) graph.add(some_of(n, i == 0 ? n : 4, dice), dice);
  return graph.on_the_gpu();
}

TEST(GpuEmulatedProductTraffic, IsOneWaitForAFewCounts) {
  const auto expect_on_the_device = [](const auto& formula) {
    const dsl::Indices ids({4, 0, 4, 9}, the_gpu);
    eval(jit_lowering, formula(scattered_graph(600), scattered_graph(600), ids));  // fills the pool
    const Sparse A = scattered_graph(600), B = scattered_graph(600);
    emulator::clear_calls();
    const Sparse C = eval(jit_lowering, formula(A, B, ids));
    const emulator::Traffic traffic = emulator::traffic();
    EXPECT_GT(C.nnz(), 0);
    EXPECT_LT(traffic.bytes_to_device + traffic.bytes_to_host, 256);
    EXPECT_THAT(traffic.waits, are_waits(1));
    EXPECT_THAT(emulator::calls(),
                testing::Not(testing::Contains(testing::StartsWith("cusparse"))));
  };
  expect_on_the_device([](const auto& a, const auto& b, const auto&) { return a * b; });
  expect_on_the_device([](const auto& a, const auto& b, const auto&) { return tril(a * b); });
  expect_on_the_device([](const auto& a, const auto& b, const auto&) { return (a * b).mask(!a); });
  expect_on_the_device([](const auto& a, const auto& b, const auto&) { return (a * b).mask(a); });
  expect_on_the_device(
      [](const auto& a, const auto&, const auto& ids) { return take_rows(a, ids); });
}

}  // namespace sparsefuse_test::product_accumulators_test
