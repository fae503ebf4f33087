// A long sum of sparse matrices keeps no pattern for each partial sum, and rounds as written.
#include <gtest/gtest.h>
#include <malloc.h>

#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/flops.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test {
namespace {

using LazySum = dsl::Lazy<dsl::Sparse<float>>;

std::vector<dsl::Sparse<float>> scattered_terms(int count, Index n, int entries,
                                                dsl::Device device) {
  Dice dice(7);
  std::vector<dsl::Sparse<float>> terms;
  while (std::ssize(terms) < count) {
    std::vector<Index> rows, cols;
    std::vector<float> values;
    for (int entry = 0; entry < entries; ++entry) {
      rows.push_back(dice.below(n));
      cols.push_back(dice.below(n));
      values.push_back(static_cast<float>(dice.real()));
    }
    terms.push_back(dsl::Sparse<float>::from_coo(n, n, rows, cols, values, device));
  }
  return terms;
}

/// One of the ways to continue a sum, by turns.
LazySum continued(const LazySum& total, const dsl::Sparse<float>& term, std::size_t turn) {
  switch (turn % 5) {
    case 0: return total + term;
    case 1: return total - 3 * term;
    case 2: return term + total;
    case 3: return term - total;
    default: return 0.75 * total + term;
  }
}

SPARSEFUSE_SUITE(LongSum, backends_and_variants());

TEST_P(LongSum, HasTheBitsOfAddingOneTermAtATime) {
  const auto terms = scattered_terms(30, 9, 3, device());
  LazySum total = terms[0];
  dsl::Sparse<float> stepwise = terms[0].to(dsl::cpu());
  for (std::size_t turn = 1; turn < terms.size(); ++turn) {
    total = continued(total, terms[turn], turn);
    stepwise = continued(stepwise, terms[turn].to(dsl::cpu()), turn);
  }
  EXPECT_NE(explain(options(), total).text().find("paste"), std::string::npos);
  EXPECT_TRUE(computes(total, contents(stepwise)));
}

TEST_P(LongSum, AnInfiniteScaleLeavesLaterEntriesAlone) {
  LazySum total = dsl::Sparse<float>::from_coo(1, 14, {0}, {0}, {1}, device());
  for (Index j = 1; j < 14; ++j) {
    if (j == 11) total = total / 0;
    total = total + dsl::Sparse<float>::from_coo(1, 14, {0}, {j}, {1}, device());
  }
  const auto values = contents(eval(total)).cells;
  for (std::size_t j = 0; j < 14; ++j) EXPECT_EQ(values[j].value, j < 11 ? infinity : 1) << j;
}

TEST_P(LongSum, BroadcastsATermOverABatch) {
  const auto terms = scattered_terms(12, 5, 2, device());
  const auto scales = batch({{{1}}, {{2}}});
  dsl::Lazy<dsl::SparseBatch<float>> total = hadamard(terms[0], scales);
  oracle::Reference expected = hadamard(contents(terms[0]), contents(scales));
  for (const auto& term : terms) {
    total = total - term;
    expected = expected - contents(term);
  }
  EXPECT_TRUE(computes(total, expected));
}

double heap_in_use() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

TEST(LongSumAtScale, KeepsNoPartialPatterns) {
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a sanitizer has a heap of its own";
  const auto terms = scattered_terms(2000, 300, 10, dsl::cpu());
  const auto weights = dsl::Matrix<float>::random(300, 300, 1);
  const dsl::Sparse<float> some = scattered_terms(1, 300, 30'000, dsl::cpu())[0];
  LazySum plain = terms[0], alternating = terms[0], mixed = terms[0];
  for (std::size_t turn = 1; turn < terms.size(); ++turn) {
    plain = turn % 2 == 0 ? LazySum(plain + 0.5 * terms[turn]) : LazySum(plain - terms[turn]);
    alternating = terms[turn] - alternating;
    mixed = continued(mixed, terms[turn], turn);
  }
  EXPECT_LT(total_flops(explain(plain)), 4 * 2000 * 10);

  const auto expect_small = [&]<class E>(const E& value) {
    for (const bool rewrite : {true, false}) {
      const dsl::Options options{.rewrite = rewrite};
      const double before = heap_in_use();
      const auto target = eval(options, value);
      const dsl::Plan plan = compile(options, assign(target, value));
      EXPECT_LT(heap_in_use() - before, 25 << 20) << rewrite;
    }
  };
  expect_small(plain);
  expect_small(mixed);
  expect_small(plain.t() * weights.col(0));
  expect_small(sum(mixed));
  expect_small(grad(dot(alternating, weights), terms[1]));
  expect_small(grad(sum(square(plain * weights.col(0))), terms[1]));
  expect_small(grad(dot(plain, some), terms[1]));
  EXPECT_TRUE(holds(eval(grad(dot(plain, weights), terms[1])),
                    -contents(weights).mask(contents(terms[1]))));
  EXPECT_TRUE(holds(eval(grad(dot(alternating, weights), terms[2])),
                    -contents(weights).mask(contents(terms[2]))));
}

}  // namespace
}  // namespace sparsefuse_test
