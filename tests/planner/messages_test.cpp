// What plans with lists of indices store, touch and reuse.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "fixtures/flops.hpp"
#include "fixtures/gpu.hpp"
#include "fixtures/lists.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

using Table = dsl::Matrix<float>;

struct Messages : testing::Test {
  static constexpr Index n = 500, edges = 100'000, k = 64;

  /// Whether the layer and its gradients store less than half a number for each edge and feature.
  template <class Layer, class... Weights>
  static testing::AssertionResult store_nothing(const Layer& layer, const Weights&... weights) {
    const auto loss = sum(square(layer));
    for (const char* target : {"cpu", "sm_90"}) {
      if (!tests_have_a_gpu && target != std::string("cpu")) continue;
      const dsl::Report report = explain({.target = target}, layer, grad(loss, weights)...);
      if (report.peak_bytes() > edges * k * sizeof(float) / 2)
        return testing::AssertionFailure() << report;
    }
    return testing::AssertionSuccess();
  }

  template <class Mixed, class Values, class A>
  auto attention(const Mixed& mixed, const Values& values, const A& a) const {
    return scatter_rows(hadamard(segment_softmax(leaky_relu(mixed, 0.2) * a, target), values),
                        target, n);
  }

  Dice dice{1};
  const dsl::Indices source = random_list(edges, n, dice),
                     target = random_list(edges, n, dice, 0.1);
  const Table L = Table::random(n, k, 1), R = Table::random(n, k, 2);
  const dsl::Lazy<Table> of_target = take_rows(L, target), of_source = take_rows(R, source);
};

TEST_F(Messages, OfAttentionAreNotStoredHoweverItsHeadsAreWritten) {
  const auto a = dsl::Vector<float>::random(k, 3);
  EXPECT_TRUE(store_nothing(attention(of_target + of_source, of_source, a), L, R, a));

  const auto heads = dsl::Batch<float>::random(2, k / 2, 1, 4);
  const auto values = take_rows(split_cols(R, 2), source);
  EXPECT_TRUE(store_nothing(attention(take_rows(split_cols(L, 2), target) + values, values, heads),
                            L, R, heads));
  EXPECT_TRUE(store_nothing(
      attention(split_cols(of_target + of_source, 2), split_cols(of_source, 2), heads), L, R,
      heads));

  const auto half = [&](Index h) {
    const auto own = [&](const auto& rows) { return rows.block(0, h * k / 2, edges, k / 2); };
    return attention(own(of_target + of_source), own(of_source), heads[h]);
  };
  EXPECT_TRUE(store_nothing(hstack(half(0), half(1)), L, R, heads));

  const auto scoring = Table::random(k, 2, 5), spreading = Table::random(2, k, 6);
  const auto weights = segment_softmax(relu(of_target + of_source) * scoring, target) * spreading;
  EXPECT_TRUE(store_nothing(scatter_rows(hadamard(weights, of_source), target, n), L, R, scoring));
}

TEST_F(Messages, OfOtherLayersAreNotStored) {
  const auto features = Table::zeros(edges, k), few = Table::zeros(edges, 3);
  const auto W = Table::random(k, k, 3), embedding = Table::random(3, k, 4);
  dsl::Rng rng(1);
  for (const dsl::Reduce how : {dsl::Reduce::sum, dsl::Reduce::mean, dsl::Reduce::max})
    EXPECT_TRUE(store_nothing(scatter_rows(relu(of_source + 2 * features), target, n, how), R));
  EXPECT_TRUE(store_nothing(
      scatter_rows(dropout(gelu(of_source * W - of_target), 0.5, rng), target, n), L, R, W));
  EXPECT_TRUE(
      store_nothing(scatter_rows(tanh(of_source + few * embedding), target, n), R, embedding));
  EXPECT_TRUE(store_nothing(
      scatter_rows(tanh(split_cols(of_source, 2) + split_cols(few * embedding, 2)), target, n), R,
      embedding));
  EXPECT_TRUE(store_nothing(
      scatter_rows(hadamard(segment_softmax(of_source, target), of_source), target, n), R));
  const auto of_both = Table::random(2 * k + 3, k, 5);
  EXPECT_TRUE(store_nothing(
      scatter_rows(relu(hstack(of_target, of_source, few) * of_both), target, n), L, R, of_both));
  EXPECT_TRUE(store_nothing(
      scatter_rows(hstack(of_source, of_source - of_target), target, n, dsl::Reduce::max), L, R));
  EXPECT_TRUE(store_nothing(scatter_rows(tanh(of_source.cast<double>()), target, n), R));
  EXPECT_TRUE(store_nothing(row_norm(of_source - of_target), L, R));
}

TEST_F(Messages, AreSummedInAScattersSweepWhicheverGradientComesFirst) {
  const auto a = Table::random(1, k, 3);
  const auto score = row_sum(hadamard(tanh(of_target + of_source), a));
  const auto [da, dL] = grad(sum(square(score)), a, L);
  for (const dsl::Report& report : {explain(da, dL), explain(dL, da)})
    EXPECT_THAT(step_names(report), testing::Contains("scatter+scatter+col_sum")) << report;
}

TEST_F(Messages, TimesAWideMatrixAreNotFormedUnderAMaskOrASum) {
  const auto scores = of_source * Table::zeros(edges, k).t();
  for (const dsl::Report& report :
       {explain(tanh(scores).mask(ring_graph(edges, 2))), explain(sum(scores))})
    EXPECT_LT(total_flops(report), 100 * edges * k) << report;
}

TEST_F(Messages, HaveTheSameBitsOnAnyNumberOfThreads) {
  const auto a = dsl::Vector<float>::random(k, 3);
  const auto layer = attention(of_target + of_source, of_source, a);
  const int usual = dsl::num_threads();
  const auto on = [&](int threads) {
    dsl::set_num_threads(threads);
    const auto all =
        dsl::eval(vstack(layer, grad(sum(square(layer)), R), grad(sum(square(layer)), a).t()));
    return std::vector(all.data(), all.data() + all.rows() * k);
  };
  EXPECT_EQ(on(1), on(3));
  dsl::set_num_threads(usual);
}

TEST(GatheredRows, ThatStartInsideACacheLineArePrefetchedToTheirEnds) {
  constexpr Index n = 8192, k = 64;
  const auto wider = Table::random(n, k + 16, 1);
  const dsl::Sparse<float> G = ring_graph(n, 4);
  for (const Index first : {0, 4, 16}) {
    const auto X = wider.block(0, first, n, k);
    const std::string source = explain(G * X).steps().back().source;
    EXPECT_EQ(source.find("prefetch_unaligned(in") != std::string::npos, first == 4);
    EXPECT_EQ(max(abs(eval(G * X) - eval(G * X.clone()))).value(), 0);
  }
}

TEST(EmbeddingSteps, TouchOnlyTheirRowsAndShareAPlan) {
  constexpr Index n = 1 << 20, k = 16, batch = 256;
  const auto E = Table::zeros(n, k);
  const auto bias = dsl::Vector<float>::zeros(n);
  const dsl::Sgd sgd({.rate = 0.1}, E, bias);
  Dice dice(1);
  const auto step = [&](Index among) {
    const dsl::Indices u = random_list(batch, among, dice), v = random_list(batch, among, dice);
    const auto unit = E / (1 + row_norm(E));
    return sgd.step(mean(
        softplus(row_sum(hadamard(take_rows(unit, u), take_rows(E, v))) + take_rows(bias, v))));
  };
  const dsl::Report report = explain(step(n));
  for (const dsl::Step& each : report.steps()) EXPECT_LT(each.bytes, n) << report;
  // Not even an offset for each row would fit.
  const dsl::Options tight{.memory_limit = n};
  dsl::run(tight, step(n));
  const auto plans = dsl::stats().plans_built;
  for (const Index among : {n, n / 100, Index{3}}) dsl::run(tight, step(among));
  EXPECT_EQ(dsl::stats().plans_built, plans);
}

TEST(EmbeddingSteps, TouchOnlyTheirRowsThroughPartsClippingAndRounding) {
  constexpr Index n = 1 << 18;
  const auto E = Table::zeros(n, 8);
  const auto narrow = dsl::Matrix<dsl::bfloat16>::zeros(n, 8);
  const dsl::Indices u{5, 9, 5}, v{7, 5, 2};
  const auto step = [&](const auto& loss) { return dsl::Sgd({}, E).step(loss); };
  const auto slope = grad(dot(take_rows(E, u), take_rows(E, v)), E);
  for (const std::vector<dsl::Assignment>& each :
       {step(dot(take_rows(E, u).block(0, 0, 3, 4), take_rows(E, v).block(0, 4, 3, 4))),
        step(sum(square(take_rows(E.col(1), u)))),
        step(sum(square(row_sum(split_cols(take_rows(E, u), 2))))),
        {assign(E, E - 0.1 * slope / maximum(norm(slope), 1))},
        dsl::Sgd({}, narrow).step(sum(square(take_rows(narrow, u))))}) {
    for (const dsl::Options& options : {jit_lowering, library_lowering}) {
      const dsl::Report report = explain(options, each);
      for (const dsl::Step& one : report.steps()) EXPECT_LT(one.bytes, n) << report;
    }
  }
}

TEST(MiniBatches, OfASparseProductCostOnlyTheirRows) {
  constexpr Index n = 100'000;
  const dsl::Sparse<float> G = ring_graph(n, 8);
  const auto X = Table::zeros(n, 8), W = Table::zeros(8, 2);
  const dsl::Indices seeds{5, 9, 700};
  for (const dsl::Report& report :
       {explain(relu(take_rows(G, seeds) * X)), explain(take_rows(G * X * W, seeds)),
        explain(X.t() * take_cols(G, seeds)),
        explain(grad(sum(square(take_rows(G * X * W, seeds))), W))})
    EXPECT_LT(total_flops(report), n / 10) << report;
}

TEST(Stacks, OfResultsAreWrittenInPlace) {
  const NamedOperands o(200, 200);
  for (const dsl::Options& options : {jit_lowering, library_lowering}) {
    const dsl::Report report = explain(
        options,
        vstack(hstack(o.U * o.V, tanh(o.W)), hstack(o.S * o.U, reshape(exp(o.Z), 200, 200))));
    EXPECT_EQ(report.peak_bytes(), 0U) << report;
    EXPECT_THAT(step_names(report), testing::Each(testing::Not(testing::HasSubstr("stack"))))
        << report;
  }
}

TEST(Stacks, AndKroneckerProductsOfSparseMatricesStaySparse) {
  const dsl::Sparse<float> S = ring_graph(1000, 2), I = dsl::Sparse<float>::identity(1000);
  const auto K = kron(S, I) + kron(I, S);
  const dsl::Sparse<float> blocks =
      dsl::eval({.memory_limit = 200 << 20}, vstack(hstack(K, K), hstack(K, K)));
  EXPECT_EQ(blocks.nnz(), 4 * 3'000'000);
  EXPECT_EQ(blocks(1'000'000, 1'001'000), 1);
}

TEST(SemiringPlans, TakeMasksAndNoRuleOfTheRing) {
  const NamedOperands o;
  const auto twice = [](const auto& a, const auto& b, const auto& c, dsl::Semiring semiring) {
    return explain(sum(product(product(a, b, semiring), c, semiring)));
  };
  for (const dsl::Semiring semiring : {dsl::min_plus, dsl::Semiring{}})
    EXPECT_GE(total_flops(twice(o.U, o.V.t(), o.v, semiring)), 2e6 * 16);
  const dsl::Report masked = explain(product(o.U, o.V.t(), dsl::max_plus).mask(o.S));
  EXPECT_LT(total_flops(masked), 1e6) << masked;
  EXPECT_EQ(masked.peak_bytes(), 0U) << masked;
}

TEST(SemiringPlans, OfAFrontierTakeMemoryForItsOwnEntriesOnly) {
  constexpr Index n = 200'000;
  const auto f = dsl::Sparse<float>::from_coo(1, n, {0, 0}, {5, 6}, {10.0F, 3.0F});
  const dsl::Coo<float> next =
      dsl::eval({.memory_limit = n / 4}, product(f, ring_graph(n, 3), dsl::min_plus).mask(!f))
          .to_coo();
  EXPECT_THAT(next.cols, testing::ElementsAre(7, 8));
  EXPECT_THAT(next.values, testing::ElementsAre(4, 4));
}

}  // namespace
}  // namespace sparsefuse_test
