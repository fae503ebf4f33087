// Printing tensors. The layout is free; what it must show is not.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <sstream>
#include <string>

#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

template <class Printable>
std::string streamed(const Printable& printable) {
  std::ostringstream out;
  out << printable;
  return out.str();
}

TEST(Printing, ShowsEveryElementOfASmallTensor) {
  const auto S = dsl::Sparse<float>::from_coo(2, 3, {0, 1}, {2, 0}, {1.5, -2.25});
  const auto B = dsl::Batch<float>::full(2, 2, 3, 1.5);
  B(1, 1, 0) = -2.25;
  for (const std::string& text :
       {streamed(dsl::Vector<double>{1.5, -2.25}), streamed(dsl::Matrix<float>{{1.5}, {-2.25}}),
        streamed(B), streamed(S), streamed(dsl::eval(B.mask(S)))})
    EXPECT_TRUE(mentions(text, {"1.5", "-2.25"}));
  EXPECT_TRUE(mentions(streamed(dsl::Scalar<float>(1.5)), {"1.5"}));
}

TEST(Printing, FmtAndStreamsAgree) {
  const auto M = dsl::Matrix<float>::random(3, 2, 1);
  const auto S = dsl::Sparse<double>::identity(3);
  EXPECT_EQ(fmt::format("{}", M), streamed(M));
  EXPECT_EQ(fmt::format("{}", S), streamed(S));
  EXPECT_EQ(fmt::format("{}", dsl::cuda(1)), streamed(dsl::cuda(1)));
}

TEST(Printing, ShortensALargeTensorAndGivesItsSize) {
  for (const std::string& text : {streamed(dsl::Vector<float>::random(987, 1)),
                                  streamed(dsl::Matrix<float>::random(987, 500, 1)),
                                  streamed(dsl::Batch<float>::random(987, 20, 20, 1)),
                                  streamed(dsl::Sparse<float>::identity(987))}) {
    EXPECT_LT(text.size(), 5000U);
    EXPECT_TRUE(mentions(text, {"987"}));
  }
}

TEST(Printing, AnEmptyTensorStillSaysItsShape) {
  EXPECT_TRUE(mentions(streamed(dsl::Matrix<float>::zeros(0, 7)), {"0", "7"}));
  EXPECT_TRUE(mentions(streamed(dsl::Sparse<float>::from_coo(6, 7, {}, {}, {})), {"6", "7"}));
}

TEST(Printing, RunsAnExpression) {
  EXPECT_TRUE(mentions(streamed(dsl::Vector<float>{3, 5} / 2), {"1.5", "2.5"}));
}

}  // namespace
}  // namespace sparsefuse_test
