// What only a GPU's tile kernels have: tensor cores, staging, and products cut among blocks.
#include <cmath>
#include <string>
#include <vector>

#include "cuda/on_a_gpu.hpp"
#include "emulator/emulator.hpp"

namespace sparsefuse_test {
namespace {

template <class T>
oracle::Reference widened(const dsl::Matrix<T>& matrix) {
  if constexpr (sizeof(T) > 2) {
    return contents(matrix);
  } else {
    return contents(dsl::eval(library_lowering, matrix.to(dsl::cpu()).template cast<float>()));
  }
}

template <class Expression>
std::string only_tile_kernel(const dsl::Options& options, const Expression& expression) {
  const dsl::Report report = explain(options, expression);
  std::vector<std::string> sources;
  for (const dsl::Step& step : report.steps()) {
    if (step.name.starts_with("tiled")) sources.push_back(step.source);
  }
  EXPECT_EQ(sources.size(), 1) << report;
  return sources.empty() ? "" : sources.front();
}

/// Row i has the columns up to i + 70, so a strip has whole, partial and ragged tiles.
template <class T>
struct RaggedAttention {
  static constexpr Index rows = 75, cols = 139, ahead = 70, spoilt_row = 100;

  RaggedAttention(Index depth, Index width)
      : Q(dsl::Matrix<T>::random(rows, depth, 1, the_gpu)),
        K(dsl::Matrix<T>::random(cols, depth, 2, the_gpu)),
        V(dsl::Matrix<T>::random(cols, width, 3, the_gpu)) {}

  auto expression() const {
    return softmax((Q * K.t()).mask(dsl::band<T>(rows, cols, rows, ahead))) * V;
  }

  testing::AssertionResult is_within(double tolerance) const {
    const oracle::Reference mask = prune(tril(oracle::full({1, rows, cols}, 1), ahead));
    return matches(
        widened(eval(jit_lowering, expression())),
        (softmax((widened(Q) * widened(K).t()).mask(mask)) * widened(V)).within(tolerance));
  }

  /// The first 30 rows lack this column, though it lies in one of their tiles.
  void spoil_a_value() {
    dsl::Matrix<T> values = V.to(dsl::cpu());
    values(spoilt_row, V.cols() - 1) = T(not_a_number);
    V = values.to(the_gpu);
  }

  dsl::Matrix<T> Q, K, V;
};

/// Rounding the weights and the result costs half a unit each, as no value is above 1.
template <class T>
void check_attention_on_tensor_cores(Index depth, Index width, oracle::Format16 format) {
  RaggedAttention<T> attention(depth, width);
  if (gpu_is_emulated()) {
    EXPECT_TRUE(mentions(only_tile_kernel(jit_lowering, attention.expression()),
                         {"= TensorDots<", "= TensorProduct<"}));
  }
  EXPECT_TRUE(attention.is_within(std::ldexp(1, 1 - format.digits)));
  attention.spoil_a_value();
  EXPECT_TRUE(attention.is_within(std::ldexp(1, 1 - format.digits)));
}

TEST(GpuTileKernels, AttendInHalfWithRowsLoadedInRuns) {
  check_attention_on_tensor_cores<dsl::half>(24, 24, oracle::half);
}

TEST(GpuTileKernels, AttendInBfloat16WithLongOddRows) {
  check_attention_on_tensor_cores<dsl::bfloat16>(131, 5, oracle::bfloat16);
}

TEST(GpuTileKernels, CutWideOperandsIntoPieces) {
  RaggedAttention<double> attention(19, 70);
  attention.spoil_a_value();
  only_tile_kernel(jit_lowering, attention.expression());
  EXPECT_TRUE(attention.is_within(0));
}

TEST(GpuTileKernels, AddALongFloatProductInRuns) {
  // Equal terms round the same way each time. The step in the scores rescales the earlier runs.
  constexpr Index queries = 129, keys = 6000;
  auto K = dsl::Matrix<float>::zeros(keys, 2);
  for (Index j = keys - 700; j < keys; ++j) K(j, 0) = 1;
  const auto Q = dsl::Matrix<float>::full(queries, 2, 1, the_gpu),
             V = dsl::Matrix<float>::full(keys, 2, 0.1F, the_gpu);
  const auto attention = softmax(Q * K.to(the_gpu).t()) * V;
  only_tile_kernel(jit_lowering, attention);
  EXPECT_TRUE(
      holds(eval(jit_lowering, attention), oracle::full({1, queries, 2}, 0.1).within(1e-6)));
}

TEST(GpuTileKernels, KeepWeightsThatAHalfWouldFlush) {
  // One key has a score of 18 and a value of 0. The weights of the others are below 2^-25.
  constexpr Index keys = 1024, width = 24;
  auto K = dsl::Matrix<dsl::half>::zeros(keys, width),
       V = dsl::Matrix<dsl::half>::full(keys, width, 1024);
  K(0, 0) = dsl::half(18);
  for (Index j = 0; j < width; ++j) V(0, j) = dsl::half(0);
  const auto Q = dsl::Matrix<dsl::half>::full(40, width, 1, the_gpu);
  const auto attention =
      softmax((Q * K.to(the_gpu).t()).mask(dsl::band<dsl::half>(40, keys, keys, keys))) *
      V.to(the_gpu);
  only_tile_kernel(jit_lowering, attention);
  const double expected = 1024.0 * (keys - 1) / (std::exp(18) + keys - 1);
  EXPECT_TRUE(matches(widened(eval(jit_lowering, attention)),
                      oracle::full({1, 40, width}, expected).within(expected * 0x1p-10)));
}

template <class T>
auto plain_attention(Index width) {
  const auto X = dsl::Matrix<T>::zeros(1024, width), Y = dsl::Matrix<T>::zeros(1024, width);
  return softmax(X * Y.t() / 8) * Y;
}

template <class T>
bool compiles_to_mma(int architecture) {
  const dsl::Options options{.target = "sm_" + std::to_string(architecture)};
  const std::string ptx =
      emulator::real_ptx(only_tile_kernel(options, plain_attention<T>(16)), architecture);
  EXPECT_EQ(ptx.find("tf32"), std::string::npos);
  return ptx.find("mma.sync") != std::string::npos;
}

TEST(GpuExplainTiles, OnlySixteenBitTypesUseTensorCoresAndOnlyFromAmpere) {
  EXPECT_TRUE(compiles_to_mma<dsl::half>(80));
  EXPECT_TRUE(compiles_to_mma<dsl::bfloat16>(90));
  EXPECT_FALSE(compiles_to_mma<dsl::half>(75));
  EXPECT_FALSE(compiles_to_mma<float>(90));
  EXPECT_FALSE(compiles_to_mma<double>(90));
}

TEST(GpuExplainTiles, AttentionSpillsNothing) {
  const dsl::Options hopper{.target = "sm_90"};
  for (const dsl::Report& report : {explain(hopper, plain_attention<dsl::half>(64)),
                                    explain(hopper, plain_attention<float>(64))}) {
    for (const dsl::Step& step : report.steps()) EXPECT_EQ(step.spill_bytes, 0) << report;
  }
}

}  // namespace
}  // namespace sparsefuse_test
