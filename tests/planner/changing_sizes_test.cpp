// Calls whose sizes keep changing share a few plans and kernels.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <set>
#include <string>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"
#include "property/program.hpp"

namespace sparsefuse_test {
namespace {

using FloatMatrix = dsl::Matrix<float>;

struct ChangingSizesAtScale : testing::Test {
  void add_kernels_of(const dsl::Report& report) {
    for (const dsl::Step& step : report.steps()) {
      if (!step.source.empty()) kernels.insert(step.source);
    }
  }

  /// How many kernels `formula(size)` needs for 100 sizes in a row.
  template <class Formula>
  std::size_t kernels_from(Index first, const dsl::Options& options, const Formula& formula) {
    kernels.clear();
    for (Index size = first; size < first + 100; ++size)
      add_kernels_of(explain(options, formula(size)));
    return kernels.size();
  }

  dsl::Sparse<float> random_graph(Index rows, Index cols, Index entries) {
    std::vector<Index> from(entries), to(entries);
    for (Index entry = 0; entry < entries; ++entry)
      from[entry] = dice.below(rows), to[entry] = dice.below(cols);
    return dsl::Sparse<float>::from_coo(rows, cols, from, to, std::vector<float>(entries, 0.1F));
  }

  std::set<std::string> kernels;
  Dice dice{1};
};

TEST_F(ChangingSizesAtScale, TwoHundredGraphsShareTheirPlans) {
  // Each range crosses a power of two.
  for (const Index least : {400, 3500}) {
    const auto W = FloatMatrix::random(16, 16, 1), classes = FloatMatrix::random(16, 7, 2);
    const std::int64_t plans = dsl::stats().plans_built;
    std::size_t of_first = 0;
    kernels.clear();
    for (int graph = 0; graph < 200; ++graph) {
      const Index m = dice.between(least, least * 3 / 2), n = dice.between(least, least * 3 / 2);
      const auto S = random_graph(m, n, dice.between(4 * least, 6 * least));
      const dsl::Lazy H = FloatMatrix::random(n, 16, graph) * W;
      const dsl::Lazy Z =
          relu(softmax((FloatMatrix::random(m, 16, graph) * H.t()).mask(S)) * H) * classes;
      const auto [dW, d_classes] = grad(mean(log_softmax(Z).block(m / 8, 0, m / 2, 7)), W, classes);
      const dsl::Plan step =
          dsl::compile(assign(W, W + 0.01 * dW), assign(classes, classes + 0.01 * d_classes));
      step.run();
      add_kernels_of(step.explain());
      if (graph == 0) of_first = kernels.size();
    }
    EXPECT_LE(dsl::stats().plans_built - plans, 12) << least;
    EXPECT_GT(of_first, 0);
    EXPECT_LE(kernels.size(), 3 * of_first) << least;
  }
}

TEST_F(ChangingSizesAtScale, AHundredWidthsShareTheirKernels) {
  const auto S = random_graph(3000, 3000, 20'000);
  const auto cache = dsl::Batch<float>::zeros(8, 4096, 128),
             query = dsl::Batch<float>::zeros(8, 1, 128);
  const auto expect_few = [&](Index first, const auto& formula) {
    const std::size_t count = kernels_from(first, jit_lowering, formula);
    EXPECT_GT(count, 0);
    EXPECT_LE(count, 16) << "from " << first;
  };
  for (const Index first : {1, 100, 2000}) {
    expect_few(first, [&](Index k) { return tanh(S * FloatMatrix::zeros(3000, k)); });
    expect_few(first, [&](Index k) { return tanh(FloatMatrix::zeros(k, 3000) * S.t()); });
    expect_few(first, [&](Index k) { return log_softmax(FloatMatrix::zeros(128, k)); });
    expect_few(first, [&](Index k) {
      const auto keys = cache.block(0, 0, k, 128);
      return softmax(query * keys.t()) * keys;
    });
  }
}

SPARSEFUSE_SUITE(FeatureCounts, backends());

TEST_P(FeatureCounts, AreRightAtBothEndsOfEachRange) {
  const auto S = random_sparse({3, 0, 9, 1, 6}, 9, 1);
  const auto formula = [](const auto& s, const auto& q, const auto& x) {
    const auto y = softmax((q * x.t()).mask(s)) * x;
    return log_softmax(y) + col_sum(y);
  };
  for (const Index k : {2, 7, 9, 15, 33, 36, 63, 129, 255})
    EXPECT_TRUE(agrees(formula, S, random_matrix(5, k, 1), random_matrix(9, k, 2))) << k;
}

TEST(PlannedGradients, FormNoSparseProductThatTheForwardPassAvoids) {
  const dsl::Sparse<float> D = ring_graph(5000, 4);
  const auto u = dsl::Vector<float>::random(5000, 1), v = dsl::Vector<float>::random(5000, 2),
             w = dsl::Vector<float>::random(5000, 3);
  const auto gradient = grad(dot(v, D.t() * diag(w) * D * u), w);
  const dsl::Report report = explain(gradient);
  for (const std::string& name : step_names(report))
    EXPECT_FALSE(mentions(name, {"spgemm"})) << report;
  const dsl::Coo<float> entries = D.to_coo();
  std::vector<double> times_u(5000), times_v(5000);
  for (std::size_t at = 0; at < entries.values.size(); ++at) {
    times_u[entries.rows[at]] += double{entries.values[at]} * u(entries.cols[at]);
    times_v[entries.rows[at]] += double{entries.values[at]} * v(entries.cols[at]);
  }
  const dsl::Vector<float> found = gradient;
  for (Index i = 0; i < 5000; ++i) ASSERT_NEAR(found(i), times_u[i] * times_v[i], 1e-4) << i;
}

TEST(PlannedGradients, OfADenseBlockAreDenseAndSmall) {
  const auto X = FloatMatrix::zeros(4000, 300), W = FloatMatrix::zeros(300, 200);
  const dsl::Report report = explain(grad(sum(square(log_softmax(X * W).block(50, 0, 100, 7))), W));
  EXPECT_EQ(std::ranges::count(step_names(report), "sgemm"), 2) << report;
  EXPECT_LT(property::flops_in(report), 3 * 2 * 100 * 300 * 200) << report;
}

TEST(Frontier, TakesMemoryForItsOwnEntriesOnly) {
  constexpr Index n = 200'000;
  const dsl::Sparse<float> A = ring_graph(n, 2);
  const auto f = dsl::Sparse<float>::from_coo(1, n, std::vector<Index>{0, 0},
                                              std::vector<Index>{5, 6}, std::vector<float>{1, 1});
  // A transpose, or a map of the columns, would not fit.
  const dsl::Sparse<float> next = eval({.memory_limit = n / 4}, (f * A).mask(!f));
  const dsl::Coo<float> found = next.to_coo(), all = eval(f * A).to_coo();
  std::vector<Index> expected = all.cols;
  std::erase_if(expected, [](Index col) { return col == 5 || col == 6; });
  EXPECT_FALSE(expected.empty());
  EXPECT_EQ(found.cols, expected);
}

}  // namespace
}  // namespace sparsefuse_test
