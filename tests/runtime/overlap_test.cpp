// The overlap test for strided views, against a list of every address.
#include "api/overlap.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/random.hpp"

namespace sparsefuse_test {
namespace {

struct StridedOverlap : testing::Test {
  static constexpr int draws = 5000;
  static constexpr Index middle = 256;

  struct View {
    dsl::detail::TermPtr term;
    std::vector<Index> addresses;  ///< sorted, in floats: a double takes two
  };

  /// Any strides, zero and negative included, near the middle of `memory`.
  template <class T>
  View view_of() {
    constexpr Index floats = sizeof(T) / 4;
    const Index origin = 2 * middle / floats + dice.between(-12, 12);
    const oracle::Shape shape{dice.between(1, 3), dice.between(0, 4), dice.between(1, 4)};
    const Index batch = dice.between(-20, 20), row = dice.between(-9, 9), col = dice.between(-5, 5);
    View view{dsl::detail::Internals::term(
                  dsl::Batch<T>::view(reinterpret_cast<T*>(memory.data()) + origin, shape.batch,
                                      shape.rows, shape.cols, batch, row, col)),
              {}};
    for_each_position(shape, [&](Index k, Index i, Index j) {
      for (Index part = 0; part < floats; ++part)
        view.addresses.push_back((origin + k * batch + i * row + j * col) * floats + part);
    });
    std::ranges::sort(view.addresses);
    return view;
  }

  View random_view() { return dice.chance(0.5) ? view_of<float>() : view_of<double>(); }

  static void expect_both_answers_were_common(int overlapping) {
    EXPECT_GT(overlapping, draws / 10);
    EXPECT_LT(overlapping, draws - draws / 10);
  }

  Dice dice{1};
  std::array<double, 2 * middle> memory = {};
};

TEST_F(StridedOverlap, OfTwoViews) {
  int overlapping = 0;
  for (int draw = 0; draw < draws; ++draw) {
    const View a = random_view(), b = random_view();
    const bool expected = std::ranges::any_of(
        a.addresses, [&](Index at) { return std::ranges::binary_search(b.addresses, at); });
    ASSERT_EQ(dsl::detail::overlap(*a.term, *b.term), expected) << "draw " << draw;
    overlapping += expected ? 1 : 0;
  }
  expect_both_answers_were_common(overlapping);
}

TEST_F(StridedOverlap, OfAViewWithItself) {
  int overlapping = 0;
  for (int draw = 0; draw < draws; ++draw) {
    const View view = random_view();
    const bool expected = std::ranges::adjacent_find(view.addresses) != view.addresses.end();
    ASSERT_EQ(dsl::detail::overlaps_itself(*view.term), expected) << "draw " << draw;
    overlapping += expected ? 1 : 0;
  }
  expect_both_answers_were_common(overlapping);
}

TEST_F(StridedOverlap, OfLargeInterleavedBlocksIsSettledExactly) {
  constexpr Index rows = 300'000;
  const auto M = dsl::Matrix<float>::zeros(rows, 5);
  const auto columns = [&](Index first, Index count) {
    return dsl::detail::TermPtr(dsl::detail::Internals::term(M.block(0, first, rows, count)));
  };
  EXPECT_FALSE(dsl::detail::overlap(*columns(0, 2), *columns(2, 3)));
  EXPECT_TRUE(dsl::detail::overlap(*columns(0, 3), *columns(2, 3)));
}

}  // namespace
}  // namespace sparsefuse_test
