// A full column times a full row has n x n entries, though both factors are tiny.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <numeric>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/bands.hpp"

namespace sparsefuse_test {
namespace {

struct HubProduct : BackendTest {
  /// Ones in the first `count` columns.
  dsl::Sparse<float> columns(Index count) const {
    std::vector<Index> is, js;
    for (Index entry = 0; entry < n * count; ++entry) {
      is.push_back(entry / count);
      js.push_back(entry % count);
    }
    return dsl::Sparse<float>::from_coo(n, n, is, js, std::vector<float>(is.size(), 1), device());
  }

  /// Under a limit that the whole product is far beyond.
  template <class E>
  auto sparing(const E& expression) const {
    dsl::Options limited = options();
    limited.memory_limit = static_cast<std::size_t>(n) * 1000;
    return dsl::eval(limited, expression).to(dsl::cpu());
  }

  const Index n = is_emulated() ? 3000 : 60'000;
  const float size = static_cast<float>(n);
  const dsl::Sparse<float> C = columns(1), R = eval(C.t()).clone(),
                           P = dsl::Sparse<float>::identity(n, device());
  const dsl::Vector<float> x = dsl::Vector<float>::full(n, 1, device());
};
INSTANTIATE_TEST_SUITE_P(, HubProduct, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(HubProduct, IsNotMadeByReordering) {
  // A plan for operands with as many entries, and no hub, is no plan for these.
  const auto shifted = dsl::Sparse<float>::identity(n, device());
  const auto band = broken_band<float>(n, n, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, n + 1).to(device());
  EXPECT_EQ(sparing(P * (shifted * band)).nnz(), band.nnz());
  const auto result = sparing(C * (R * columns(10)));
  EXPECT_EQ(result.nnz(), 10 * n);
  EXPECT_EQ(result(n - 1, 9), size);
}

TEST_P(HubProduct, IsNotFormedUnderAScalarOrInASum) {
  EXPECT_EQ(sparing((2 * (C * R) - P) * x)(7), 2 * size - 1);
  EXPECT_EQ(sparing(x.t() * (P - hadamard(C * R, x.t()) / 2))(0, 7), 1 - size / 2);
  EXPECT_FLOAT_EQ(sparing(sum(C * R + P)).value(), size * size + size);
  EXPECT_EQ(sparing(grad(dot(x, (2 * (C * R) - P) * x), x))(7), 4 * size - 2);
}

TEST_P(HubProduct, IsNotFormedInGradients) {
  const dsl::Scalar<float> s(2);
  const auto loss = dot(x, (s * (C * R) - P) * x);
  EXPECT_EQ(sparing(grad(loss, C))(7, 0), 2 * size);
  EXPECT_EQ(sparing(grad(loss, R))(0, 7), 2 * size);
  EXPECT_FLOAT_EQ(sparing(grad(loss, s)).value(), size * size);
  EXPECT_EQ(sparing(grad(dot(x, (C * R).t() * x), R))(0, 7), size);
  const auto twos = eval(detach(2 * x)).clone();
  EXPECT_EQ(sparing(grad(dot(x, (C * R / twos) * x), twos))(7), -size / 4);
  EXPECT_FLOAT_EQ(sparing(dot(C * R, x * x.t())).value(), size * size);
}

TEST_P(HubProduct, IsNotFormedBeneathAnyNumberOfTerms) {
  dsl::Lazy<dsl::Sparse<float>> total = C * R;
  for (Index col = 1; col <= 20; ++col)
    total = total + dsl::Sparse<float>::from_coo(n, n, {7}, {col}, {1}, device());
  EXPECT_EQ(sparing(total * x)(7), size + 20);
  EXPECT_EQ(sparing(total.mask(P))(7, 7), 2);
  EXPECT_EQ(sparing(total.t().mask(columns(10)))(20, 7), 2);
}

TEST_P(HubProduct, IsNotFormedUnderATransposeOrABlock) {
  EXPECT_EQ(sparing((C * R).t() * x)(7), size);
  EXPECT_TRUE(holds(sparing((C * R).t().mask(P)).values(), oracle::full({1, n, 1}, 1)));
  EXPECT_TRUE(holds(sparing((C * R).row(7)).values(), oracle::full({1, n, 1}, 1)));
  EXPECT_EQ(sparing((C * R + x.t()).row(7))(0, 3), 2);
  EXPECT_EQ(sparing((C * R + x.t()).t().mask(P))(3, 3), 2);
  EXPECT_EQ((C * R).block(0, 7, n, 1).nnz(), n);
  EXPECT_TRUE(holds(sparing(tril(2 * (C * R) - P).t().block(5, 6, 3, 2)),
                    oracle::sparse({{2, 2}, {1, 2}, {_, 1}})));
  EXPECT_EQ(sparing(grad(sum(square((C * R).row(7))), C))(7, 0), 2 * size);
}

}  // namespace
}  // namespace sparsefuse_test
