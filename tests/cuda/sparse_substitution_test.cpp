// Sparse triangular solves on a GPU.
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "cuda/solver_operands.hpp"
#include "emulator/emulator.hpp"

namespace sparsefuse_test {
namespace {

template <class T>
struct BoundSubstitution {
  BoundSubstitution(const WideMatrices& matrices, const WideMatrices& sides, bool upper,
                    bool transposed)
      : t(GpuMatrices<T>::sparse(matrices)),
        b(GpuMatrices<T>::dense(sides)),
        x(GpuMatrices<T>::dense(WideMatrices(std::max(matrices.size(), sides.size()),
                                             WideMatrix(sides[0].rows, sides[0].cols)))),
        operands{t.operand, b.operand, x.operand},
        step(gpu_substitution(gpu_queue(), operands, upper, transposed)) {}

  WideMatrices run() const {
    step->run();
    return x.read();
  }

  GpuMatrices<T> t, b, x;
  std::array<dsl::detail::BoundOperand, 3> operands;
  std::unique_ptr<dsl::detail::BoundStep> step;
};

/// Sets each entry outside the triangle.
WideMatrices outside_triangles(WideMatrices matrices, bool upper, double value) {
  for (WideMatrix& a : matrices) {
    for (Index i = 0; i < a.rows; ++i)
      for (Index j = 0; j < a.cols; ++j)
        if ((upper ? j < i : j > i) && a(i, j) != 0) a(i, j) = value;
  }
  return matrices;
}

template <class T>
void expect_substitutions(Index triangles, Index sides) {
  constexpr double unread = std::numeric_limits<double>::quiet_NaN();
  Dice dice(1);
  const auto draw = [&](bool upper) {
    WideMatrices a;
    for (Index k = 0; k < triangles; ++k) a.push_back(dominant_matrix(13, dice));
    return outside_triangles(a, upper, unread);
  };
  for (const bool upper : {false, true}) {
    for (const bool transposed : {false, true}) {
      const WideMatrices first = draw(upper), second = draw(upper);
      const WideMatrices b = random_sides(sides, 13, 2, dice);
      BoundSubstitution<T> bound(first, b, upper, transposed);
      EXPECT_TRUE(solves_each<T>(outside_triangles(first, upper, 0), bound.run(), b, transposed));
      const auto changed = GpuMatrices<T>::sparse(second);
      bound.operands[0].data = changed.operand.data;
      EXPECT_TRUE(solves_each<T>(outside_triangles(second, upper, 0), bound.run(), b, transposed));
    }
  }
}

TEST(GpuSparseSubstitution, ReadsOneTriangleAsItIsAtEachRun) {
  for (const auto& [triangles, sides] : {std::pair{1, 1}, {1, 3}, {3, 1}, {3, 3}})
    expect_substitutions<double>(triangles, sides);
  expect_substitutions<float>(2, 2);
  const Index threshold = dsl::detail::most_narrow_entries.exchange(10);
  expect_substitutions<double>(2, 1);
  dsl::detail::most_narrow_entries = threshold;
}

TEST(GpuSparseSubstitution, AZeroOrMissingDiagonalSpoilsOnlyWhatDependsOnIt) {
  Dice dice(2);
  const WideMatrices good = outside_triangles({dominant_matrix(13, dice)}, false, 0);
  const WideMatrices b = random_sides(1, 13, 1, dice);
  WideMatrix bad = good[0];
  bad(4, 4) = 0;
  for (const WideMatrices& t : {WideMatrices{bad}, WideMatrices{bad, good[0]}}) {
    const WideMatrices x = BoundSubstitution<double>(t, b, false, false).run();
    for (Index i = 0; i <= 4; ++i) EXPECT_EQ(std::isfinite(x[0](i, 0)), i < 4) << i;
    EXPECT_TRUE(x.size() == 1 || solves_each<double>(good, {x[1]}, b));
  }
}

TEST(GpuSparseSubstitution, TakesMoreColumnsThanAGridIsHigh) {
  Dice dice(3);
  WideMatrix t(1, 1);
  t(0, 0) = 4;
  const WideMatrices b = random_sides(1, 1, 65537, dice);
  WideMatrix x = BoundSubstitution<double>({t}, b, false, false).run()[0];
  for (long double& value : x.values) value *= 4;
  EXPECT_TRUE(x.values == b[0].values);
}

TEST(GpuEmulatedSparseSubstitution, ARunNeitherAnalysesNorWaits) {
  Dice dice(4);
  const BoundSubstitution<double> bound({dominant_matrix(13, dice), dominant_matrix(13, dice)},
                                        random_sides(2, 13, 2, dice), true, true);
  emulator::clear_calls();
  bound.step->run();
  EXPECT_EQ(std::ranges::count(emulator::calls(), "cusparseSpSM_solve"), 1);
  for (const char* call : {"cusparseSpSM_analysis", "cuStreamSynchronize", "cuMemAlloc"})
    EXPECT_EQ(std::ranges::count(emulator::calls(), call), 0) << call;
}

}  // namespace
}  // namespace sparsefuse_test
