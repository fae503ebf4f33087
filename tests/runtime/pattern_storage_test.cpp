// Implicit patterns list their columns only for work that loops over them.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "api/tensors/tensors.hpp"
#include "fixtures/tensors.hpp"
#include "runtime/patterns/pattern.hpp"

namespace sparsefuse_test {
namespace {

TEST(ImplicitPattern, MasksWithoutBeingListed) {
  const auto I = dsl::Sparse<float>::identity(3);
  const dsl::detail::Pattern& diagonal = *dsl::detail::Internals::term(I)->array.pattern;
  const auto S = make_tensor<dsl::Sparse<float>>(oracle::sparse({{1, 2, _}, {_, _, 3}, {4, _, 5}}),
                                                 dsl::cpu());
  EXPECT_TRUE(holds(dsl::eval(S.mask(I)), oracle::sparse({{1, _, _}, {_, _, _}, {_, _, 5}})));
  EXPECT_TRUE(holds(dsl::eval(S.mask(I.t())), oracle::sparse({{1, _, _}, {_, _, _}, {_, _, 5}})));
  EXPECT_FALSE(diagonal.has_host_columns());

  EXPECT_TRUE(holds(dsl::eval(I * S), contents(S)));
  EXPECT_TRUE(diagonal.has_host_columns());
}

TEST(ImplicitPattern, ListsTheColumnsOfItsBand) {
  using dsl::detail::IndexArray;
  const std::array offsets = {0, 2, 5, 7, 8};
  const dsl::detail::Pattern band(4, 3, IndexArray::borrowed(offsets.data(), false),
                                  dsl::detail::Band{4, 3, -1, 1});
  const std::span columns(band.columns().as<int>(), 8);
  EXPECT_TRUE(std::ranges::equal(columns, std::array{0, 1, 0, 1, 2, 1, 2, 2}));
}

}  // namespace
}  // namespace sparsefuse_test
