// What keeps storage and patterns alive, and what must not.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <memory>
#include <optional>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

struct Lifetime : BackendTest {
  using Watch = std::weak_ptr<const void>;

  template <class Tensor>
  static Watch storage_of(const Tensor& tensor) {
    return dsl::detail::Internals::term(tensor)->array.owner;
  }
  static Watch pattern_of(const dsl::Sparse<float>& tensor) {
    return dsl::detail::Internals::term(tensor)->array.pattern;
  }
};
INSTANTIATE_TEST_SUITE_P(, Lifetime, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(Lifetime, CachedSchedulesAndMemoizedPatternsKeepNothingAlive) {
  std::vector<Watch> watched;
  {
    const auto A = sparse({{1, 2}, {_, 3}}), B = sparse({{_, 4}, {5, _}});
    const auto X = random_matrix(2, 3, 1);
    const auto [transposed, united, product] = eval(A.t(), A.t() + B, (A * B) * X);
    run({assign(united, B + A.t()), assign(A, A.t().t().mask(A))});
    watched = {storage_of(A),       pattern_of(A),      pattern_of(B),         storage_of(X),
               storage_of(product), pattern_of(united), pattern_of(transposed)};
    ASSERT_TRUE(std::ranges::none_of(watched, &Watch::expired));
  }
  for (std::size_t index = 0; index < watched.size(); ++index)
    EXPECT_TRUE(watched[index].expired()) << "item " << index;
}

TEST_P(Lifetime, ADerivedPatternIsRememberedWhileItsOperandLives) {
  std::optional<dsl::Sparse<float>> A = sparse({{1, 2}, {_, 3}});
  const Watch derived = pattern_of(eval(A->t()));
  ASSERT_FALSE(derived.expired());
  EXPECT_EQ(pattern_of(eval(A->t())).lock(), derived.lock());
  A.reset();
  EXPECT_TRUE(derived.expired());
}

TEST_P(Lifetime, APlanHoldsItsOperandsUntilItDies) {
  const auto y = vector({0, 0});
  dsl::Plan plan;
  Watch operand;
  {
    const auto x = vector({1, 2});
    operand = storage_of(x);
    plan = compile(options(), assign(y, -x));
  }
  ASSERT_FALSE(operand.expired());
  plan.run();
  EXPECT_TRUE(holds(y, oracle::vector({-1, -2})));
  plan = dsl::Plan();
  EXPECT_TRUE(operand.expired());
}

TEST_P(Lifetime, ResultsOfAViewSurviveTheUsersArrays) {
  std::vector<dsl::Sparse<float>> results;
  {
    std::vector<std::int32_t> offsets = {0, 2, 3}, columns = {0, 1, 1};
    std::vector<float> values = {1, 2, 3};
    const auto view =
        dsl::Sparse<float>::view_csr(2, 2, offsets.data(), columns.data(), values.data());
    results = {eval(view),
               view.clone(),
               eval(abs(view)),
               eval(view.t().t()),
               eval(view.dense().mask(view)),
               eval(triu(view)),
               prune(view)};
    // Without a sanitizer, freed memory often still reads as it did.
    std::ranges::fill(offsets, 0);
    std::ranges::fill(columns, 0);
    std::ranges::fill(values, 0.0F);
  }
  for (const dsl::Sparse<float>& result : results) {
    EXPECT_TRUE(holds(result, oracle::sparse({{1, 2}, {_, 3}})));
    EXPECT_TRUE(computes(result.t(), oracle::sparse({{1, _}, {2, 3}})));
  }
}

}  // namespace
}  // namespace sparsefuse_test
