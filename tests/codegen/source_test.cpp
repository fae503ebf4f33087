// What a kernel's source depends on. Anything else is an argument, and costs no compile.
#include <gtest/gtest.h>

#include <cstdint>
#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "fixtures/errors.hpp"
#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

struct KernelSourceText : testing::Test, NamedOperands {
  static std::string source_of(const dsl::Lazy<dsl::Matrix<float>>& expression) {
    return explain(jit_lowering, expression).steps().at(0).source;
  }

  const std::string original = source_of(attention());
};

TEST_F(KernelSourceText, IsTheSameForAnyConstant) {
  for (const double scale : {0.0, 1.0, -1.0, 2.0, 1e-30})
    EXPECT_EQ(source_of(attention(scale)), original) << scale;
}

TEST_F(KernelSourceText, IsTheSameForAnyGraph) {
  EXPECT_EQ(source_of(NamedOperands(1000, 16, 3).attention()), original);
  EXPECT_EQ(source_of(NamedOperands(37, 16, 3).attention()), original);
  EXPECT_EQ(source_of(NamedOperands(20'000, 16, 2).attention()), original);
}

TEST_F(KernelSourceText, IsTheSameForAnyRowCountOfADenseChain) {
  const auto chain = [](dsl::Index rows) { return tanh(dsl::Matrix<float>::zeros(rows, 16)) + 1; };
  EXPECT_EQ(source_of(chain(5)), source_of(chain(70'000)));
}

TEST_F(KernelSourceText, IsTheSameForAnyName) {
  S = S.named("graph");
  U = U.named("queries");
  EXPECT_EQ(source_of(attention().named("attended")), original);
}

TEST_F(KernelSourceText, FollowsTheIndexWidth) {
  const std::vector<std::int32_t> narrow = {0, 1, 2};
  const std::vector<std::int64_t> wide = {0, 1, 2};
  const std::vector<float> values = {1, 2};
  const auto times_dense = [&](const auto& indices) {
    return dsl::Sparse<float>::view_csr(2, 1000, indices.data(), indices.data(), values.data()) * U;
  };
  EXPECT_TRUE(mentions(source_of(times_dense(narrow)), {"const int* columns"}));
  EXPECT_TRUE(mentions(source_of(times_dense(wide)), {"const long* columns"}));
}

TEST_F(KernelSourceText, FollowsTheFeatureWidth) {
  EXPECT_NE(source_of(NamedOperands(1000, 17).attention()), original);
}

TEST_F(KernelSourceText, IncludesNoHeader) {
  EXPECT_EQ(original.find("#include"), std::string::npos);
}

}  // namespace
}  // namespace sparsefuse_test
