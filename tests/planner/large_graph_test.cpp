// Expressions of 10,000 nodes become kernels of bounded size, with few temporaries.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

struct LargeGraph : testing::Test {
  using Column = dsl::Lazy<dsl::Vector<float>>;

  static constexpr std::size_t nodes = 10'000;
  static constexpr std::size_t vector_bytes = 64 * sizeof(float);

  static void expect_fused_into_small_kernels(const dsl::Report& report) {
    EXPECT_GT(report.steps().size(), 1U);
    EXPECT_LT(report.steps().size(), nodes / 10);
    for (const dsl::Step& step : report.steps())
      ASSERT_LT(std::ranges::count(step.kernel, '\n'), 1000);
    EXPECT_LT(std::ranges::count(report.text(), '\n'), 120) << "long sections are shortened";
  }

  static dsl::Vector<float> new_input() { return dsl::Vector<float>::zeros(64); }
};

TEST_F(LargeGraph, DeepChain) {
  const dsl::Vector<float> x = new_input();
  Column chain = x;
  for (std::size_t link = 0; link < nodes / 2; ++link) chain = tanh(chain + x);
  const dsl::Report report = explain(jit_lowering, chain);
  expect_fused_into_small_kernels(report);
  EXPECT_LE(report.peak_bytes(), 2 * vector_bytes);
  EXPECT_EQ(explain(library_lowering, chain).steps().size(), nodes);
}

TEST_F(LargeGraph, WideTree) {
  std::vector<Column> terms;
  while (terms.size() < nodes / 3) terms.emplace_back(tanh(new_input()));
  for (std::size_t next = 0; next + 1 < terms.size(); next += 2)
    terms.emplace_back(terms[next] + terms[next + 1]);
  expect_fused_into_small_kernels(explain(jit_lowering, terms.back()));
}

TEST_F(LargeGraph, ManyOutputs) {
  std::vector<Column> outputs;
  while (outputs.size() < nodes / 2) outputs.emplace_back(tanh(new_input()));
  const dsl::Report report = dsl::explain(jit_lowering, outputs);
  expect_fused_into_small_kernels(report);
  EXPECT_EQ(report.peak_bytes(), 0U);
}

TEST_F(LargeGraph, LongProductChain) {
  const auto M = dsl::Matrix<float>::zeros(64, 64);
  Column chain = new_input();
  for (std::size_t link = 0; link < nodes; ++link) chain = M * chain;
  const dsl::Report report = explain(library_lowering, chain);
  EXPECT_EQ(report.steps().size(), nodes);
  EXPECT_EQ(report.peak_bytes(), 2 * vector_bytes);
}

}  // namespace
}  // namespace sparsefuse_test
