// What is streamed in tiles takes memory in proportion to its operands, and says why it is.
#include <gmock/gmock.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/bands.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

struct StreamingAtScale : testing::Test, NamedOperands {
  static constexpr Index n = 40'000;
  StreamingAtScale() : NamedOperands(n) {}

  template <class... Expressions>
  static testing::AssertionResult streams(const Expressions&... expressions) {
    const dsl::Report report = explain(expressions...);
    return testing::AssertionResult(report.peak_bytes() < 64 << 20) << report;
  }

  const dsl::Lazy<dsl::Matrix<float>> scores = U * V.t();
};

TEST_F(StreamingAtScale, Attention) {
  const auto attended = softmax(scores / 4 + u - v.t()) * W;
  EXPECT_TRUE(streams(attended, grad(sum(square(attended)), U), grad(sum(square(attended)), V)));
  EXPECT_TRUE(streams(softmax(where(u > u.t(), scores, -infinity)) * W));
  const auto H = dsl::Batch<float>::zeros(4, n / 2, 16), G = dsl::Batch<float>::zeros(2, n / 2, 16);
  EXPECT_TRUE(streams(grad(sum(square(softmax(H * H.t()) * H)), H)));
  EXPECT_TRUE(streams(grad(sum(square(softmax(H * repeat(G, 2).t()) * repeat(G, 2))), G)));
}

TEST_F(StreamingAtScale, TermsThatHeadsShare) {
  const auto H = dsl::Batch<float>::zeros(2, n, 16);
  const auto loss = [&](const auto& of) { return sum(square(softmax(of) * H)); };
  EXPECT_TRUE(streams(grad(loss(H * H.t() - abs(u - u.t())), u)));
  EXPECT_TRUE(
      streams(grad(loss((H * H.t() + tanh(scores)).mask(dsl::band<float>(n, n, n, 0))), U)));
  EXPECT_TRUE(streams(grad(loss(scores), V)));
}

/// Such sums are moved only where the oracle would be slow, so stored matrices are the yardstick.
TEST_F(StreamingAtScale, TermsThatHeadsShareGetTheirGradients) {
  constexpr Index m = 2100;
  const auto H = dsl::Batch<double>::random(2, m, 3, 1);
  const auto X = dsl::Matrix<double>::random(m, 3, 2);
  const auto loss = [&](const auto& of) { return sum(square(softmax(of) * H)); };
  for (const auto& each : {grad(loss(H * H.t() - abs(X * X.t())), X), grad(loss(X * X.t()), X)}) {
    EXPECT_LT(explain(each).peak_bytes(), m * m);
    EXPECT_TRUE(holds(eval(each), contents(eval(library_lowering, each)).within(1e-11)));
  }
}

TEST_F(StreamingAtScale, ManyRoundsOfScaling) {
  dsl::Lazy<dsl::Vector<float>> scales = u;
  for (int round = 0; round < 30; ++round)
    scales = 1 / (exp(scores) * (1 / (exp(scores).t() * scales)));
  EXPECT_TRUE(streams(grad(sum(log(scales)), U)));
}

TEST_F(StreamingAtScale, AFewQueriesOnManyKeys) {
  const auto Q = dsl::Matrix<float>::zeros(100, 8), K = dsl::Matrix<float>::zeros(10 * n, 8);
  const auto attended = softmax(Q * K.t()) * K;
  EXPECT_TRUE(streams(attended, grad(sum(square(attended)), Q), grad(sum(square(attended)), K)));
}

TEST_F(StreamingAtScale, KernelSums) {
  const dsl::Scalar<float> width(2);
  EXPECT_TRUE(streams(grad(dot(v, rsqrt(1 + square(scores)) * v), U)));
  EXPECT_TRUE(streams(grad(dot(v, exp(-width * abs(u - v.t())) * v), width)));
  EXPECT_TRUE(streams(exp(scores) * tanh(exp(scores).t() * v)));
  EXPECT_TRUE(streams(exp(scores) / sum(exp(scores)) * v));
  EXPECT_TRUE(streams(W.t() * triu(tanh(scores + hadamard(W * Z.t(), Z * U.t())))));
}

TEST_F(StreamingAtScale, ReductionsAndLosses) {
  EXPECT_TRUE(streams(grad(sum(row_max(scores)), V)));
  EXPECT_TRUE(streams(col_sum(sigmoid(scores).cast<double>()), col_sum(u < v.t())));
  EXPECT_TRUE(streams(norm(scores), norm(tanh(scores))));
  EXPECT_TRUE(streams(max(abs(S - scores))));
  EXPECT_TRUE(streams(grad(dot(S, log_softmax(scores)), U)));
  EXPECT_TRUE(streams(grad(trace(log_softmax(scores)) + trace(log_softmax(scores.t())), U)));
}

TEST_F(StreamingAtScale, PartsOfASoftmax) {
  EXPECT_TRUE(streams(softmax(scores).row(5)));
  EXPECT_TRUE(streams(log_softmax(scores).mask(S)));
  EXPECT_TRUE(streams(softmax(scores.mask(dsl::band<float>(n, n, n, 0))).row(5)));
  const auto causal = log_softmax(scores.mask(dsl::band<float>(n, n, n, 0)));
  EXPECT_TRUE(streams(causal.col(5), causal.mask(S), grad(trace(causal), V)));
  std::vector<Index> backwards(n);
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  EXPECT_TRUE(streams(take_rows(softmax(scores), dsl::Indices(backwards)) * W));
}

/// With equal scores, a row gets the mean of the values that it sees.
TEST(ImplicitMaskAtScale, ListsNoEntries) {
  constexpr Index n = 200'000;
  const auto zeros = dsl::Matrix<float>::zeros(n, 2), positions = zeros.clone();
  for (Index i = 0; i < n; ++i) positions(i, 0) = static_cast<float>(i);
  const auto attend = [&](const auto& mask) {
    return softmax((zeros * zeros.t()).mask(mask)) * positions;
  };
  const dsl::Options tight{.memory_limit = 16 << 20};
  const auto causal = dsl::band<float>(n, n, n, 0);
  const auto packed = dsl::block_diagonal<float>(dsl::Indices(std::vector<Index>(n / 400, 400)));
  const auto means = eval(tight, attend(packed.mask(causal)));
  for (const Index i : {0, 399, 400, 123'456, 199'999})
    EXPECT_NEAR(means(i, 0), static_cast<double>(2 * i - i % 400) / 2,
                1e-6 * static_cast<double>(i));

  EXPECT_LT(dsl::compile(tight, assign(zeros.clone(), attend(causal))).explain().peak_bytes(),
            16 << 20);
  EXPECT_FALSE(dsl::detail::Internals::term(causal)->array.pattern->has_host_columns());
  EXPECT_THROW(eval(tight, causal), dsl::MemoryError);
}

TEST(MaskClasses, ChooseTilesOrEntriesAndSayWhy) {
  const NamedOperands of(1024, 16, 4);
  const auto step_for = [&](const dsl::Sparse<float>& mask) {
    const dsl::Report report = explain(softmax((of.U * of.V.t()).mask(mask)) * of.W);
    EXPECT_EQ(report.steps().size(), 1) << report;
    EXPECT_THAT(report.text(), testing::HasSubstr(report.steps().front().why));
    return report.steps().front().name + ": " + report.steps().front().why;
  };
  const auto is_tiled = testing::StartsWith("tiled product+softmax+product: the mask fills most");
  const auto is_swept = testing::StartsWith("sddmm+softmax+spmm: the mask is too scattered");
  EXPECT_THAT(step_for(prune(dsl::band<float>(1024, 1024, 1024, 0))), is_tiled);
  EXPECT_THAT(step_for(ring_graph(1024, 100)), is_tiled);
  EXPECT_THAT(step_for(of.S), is_swept);
  // As many entries as the ring, so only their places tell the two apart.
  Dice dice(1);
  EXPECT_THAT(step_for(make_tensor<dsl::Sparse<float>>(
                  rows_of_length(std::vector<Index>(1024, 100), 1024, dice), dsl::cpu())),
              is_swept);
}

TEST(TiledSteps, HaveTheSameBitsOnAnyNumberOfThreads) {
  const NamedOperands of(700, 24);
  const auto attended = softmax((of.U * of.V.t()).mask(dsl::band<float>(700, 700, 700, 0))) * of.W;
  const auto [dU, dV, dW] = grad(dot(attended, of.Z), of.U, of.V, of.W);
  const int usual = dsl::num_threads();
  std::vector<std::vector<float>> results;
  for (const int threads : {1, 2, 5}) {
    dsl::set_num_threads(threads);
    std::vector<float>& all = results.emplace_back();
    for (const auto& each :
         eval(jit_lowering, std::vector<dsl::Lazy<dsl::Matrix<float>>>{attended, dU, dV, dW}))
      all.insert(all.end(), each.data(), each.data() + each.rows() * each.cols());
  }
  dsl::set_num_threads(usual);
  EXPECT_TRUE(results[0] == results[1] && results[0] == results[2]);
}

}  // namespace
}  // namespace sparsefuse_test
