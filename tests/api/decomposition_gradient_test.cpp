// The gradients of decompositions. Losses do not depend on the signs of vectors.
#include <gtest/gtest.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <tuple>
#include <utility>
#include <vector>

#include "fixtures/decomposition_residuals.hpp"
#include "fixtures/differences.hpp"

namespace sparsefuse_test {
namespace {

/// A backward pass is many kernels, all of ordinary operations, so only one test generates them.
std::vector<Backend> backends_lowering_by(dsl::Lowering lowering) {
  std::vector<Backend> all = backends_and_variants();
  std::erase_if(all, [&](const Backend& backend) { return backend.options.lowering != lowering; });
  return all;
}

struct DecompositionGradient : DifferencesTest {};
INSTANTIATE_TEST_SUITE_P(, DecompositionGradient,
                         testing::ValuesIn(backends_lowering_by(dsl::Lowering::library)),
                         testing::PrintToStringParamName());

Loss loss_of_qr(const SmallOperands& o, const auto& a) {
  const auto [Q, R] = qr(a);
  return o.weigh(Q) + o.weigh(R);
}

Loss loss_of_eigh(const SmallOperands& o, const auto& a) {
  const auto [w, V] = eigh(a + a.t());
  return o.weigh(w) + o.weigh(square(V));
}

Loss loss_of_svd(const SmallOperands& o, const auto& a) {
  const auto [U, s, V] = svd(a);
  return o.weigh(s) + o.weigh(square(U)) + o.weigh(square(V)) + o.weigh(U * V.t());
}

TEST_P(DecompositionGradient, OfQr) {
  expect_agreement([](const SmallOperands& o) {
    return std::vector{loss_of_qr(o, o.A), loss_of_qr(o, o.B.t()), loss_of_qr(o, o.squares),
                       loss_of_qr(o, o.X.t()), loss_of_qr(o, o.square.block(0, 0, 1, 4))};
  });
}

TEST_P(DecompositionGradient, OfEigh) {
  expect_agreement([](const SmallOperands& o) {
    return std::vector{loss_of_eigh(o, o.square), loss_of_eigh(o, o.squares),
                       loss_of_eigh(o, o.A.block(0, 0, 1, 1))};
  });
}

TEST_P(DecompositionGradient, OfSvd) {
  expect_agreement([](const SmallOperands& o) {
    return std::vector{loss_of_svd(o, o.A), loss_of_svd(o, o.X.t()), loss_of_svd(o, o.squares),
                       loss_of_svd(o, o.B.block(0, 0, 4, 1))};
  });
}

TEST_P(DecompositionGradient, OfLeastSquares) {
  expect_agreement([](const SmallOperands& o) {
    const auto of_rank_two = o.square.block(0, 0, 4, 2) * o.B.block(0, 0, 2, 3);
    return std::vector{o.weigh(lstsq(o.A, o.u)), o.weigh(lstsq(o.X.t(), o.B.t())),
                       o.weigh(lstsq(o.B, o.squares)), o.weigh(lstsq(of_rank_two, o.u)),
                       o.weigh(lstsq(o.I + (o.s - 0.7) * o.square, o.A))};
  });
}

TEST_P(DecompositionGradient, OfDeterminantsOfAnyRank) {
  expect_agreement([](const SmallOperands& o) {
    // These start where the constants do, and move with the operand.
    const SmallOperands fixed(o.device);
    const auto moved = o.square - fixed.square;
    return std::vector<Loss>{o.weigh(det(o.squares)),
                             det(o.A.block(0, 0, 1, 1)),
                             det(moved + fixed.A * fixed.B.t()),
                             det(moved + fixed.u * fixed.u.t()),
                             det(moved),
                             det(moved + o.I)};
  });
}

TEST_P(DecompositionGradient, OfAGradient) {
  expect_agreement([](const SmallOperands& o) {
    return std::vector{o.weigh(grad(loss_of_qr(o, o.B.t()), o.B)),
                       o.weigh(grad(loss_of_eigh(o, o.square), o.square)),
                       o.weigh(grad(loss_of_svd(o, o.X), o.X)),
                       o.weigh(grad(o.weigh(lstsq(o.A, o.u)), o.A)),
                       o.weigh(grad(o.weigh(det(o.squares)), o.squares))};
  });
}

TEST_P(DecompositionGradient, OfValuesThatRepeat) {
  const auto A = matrix<double>({{2, 0, 0}, {0, 2, 0}, {0, 0, 5}});
  const auto [w, W] = eigh(A);
  const auto [U, s, V] = svd(A);
  const oracle::Reference twice = oracle::matrix({{4, 0, 0}, {0, 4, 0}, {0, 0, 10}});
  EXPECT_TRUE(is_close<double>(contents(eval(grad(sum(square(w)), A))), twice, 3));
  EXPECT_TRUE(is_close<double>(contents(eval(grad(sum(square(s)), A))), twice, 3));

  // The last vector turns towards each other by the change between them, over their gap of 3.
  const auto last = W.block(0, 2, 3, 1);
  EXPECT_TRUE(is_close<double>(
      contents(eval(grad(square(sum(last)), A))),
      oracle::matrix({{0, 0, 1.0 / 3}, {0, 0, 1.0 / 3}, {1.0 / 3, 1.0 / 3, 0}}), 3));
}

TEST_P(DecompositionGradient, OfVectorsScalesInversely) {
  const SmallOperands o(device());
  const auto gradient_at = [&](double scale) {
    const auto A = eval(scale * o.A);
    const auto [U, s, V] = svd(A);
    return contents(eval(scale * grad(o.weigh(U * V.t()) + o.weigh(std::get<0>(qr(A))), A)));
  };
  for (const double scale : {0x1p520, 0x1p-520})
    EXPECT_TRUE(is_close<double>(gradient_at(scale), gradient_at(1), 4)) << scale;
}

// Large sizes are symbols to the planner, so the later ones may reuse a schedule.
TEST_P(DecompositionGradient, OfLargeMatricesPredictsADifference) {
  if (is_emulated()) GTEST_SKIP() << "too slow under emulation";
  const SmallOperands o(device());
  const auto check = [&](Index m, Index n, const auto& loss) {
    SCOPED_TRACE(testing::Message() << m << " x " << n);
    const auto A = random_matrix<double>(m, n, 1), direction = random_matrix<double>(m, n, 2);
    const auto value_at = [&](double step) {
      return eval(loss(eval(A + step * direction))).value();
    };
    const double expected = (value_at(1e-7) - value_at(-1e-7)) / 2e-7;
    EXPECT_NEAR(eval(dot(grad(loss(A), A), direction)).value(), expected,
                1e-5 * std::abs(expected));
  };
  for (const auto& [m, n] : {std::pair{34, 40}, {36, 47}, {47, 36}}) {
    check(m, n, [&](const auto& a) { return loss_of_qr(o, a); });
    check(m, n, [&](const auto& a) { return loss_of_svd(o, a); });
    check(m, n,
          [&](const auto& a) { return o.weigh(lstsq(a, random_matrix<double>(a.rows(), 2, 3))); });
    check(m, m, [&](const auto& a) { return loss_of_eigh(o, a); });
    check(m - 1, m - 1, [&](const auto& a) { return Loss(det(a)); });
  }
}

struct GeneratedDecompositionGradient : DifferencesTest {};
INSTANTIATE_TEST_SUITE_P(, GeneratedDecompositionGradient,
                         testing::ValuesIn(backends_lowering_by(dsl::Lowering::jit)),
                         testing::PrintToStringParamName());

TEST_P(GeneratedDecompositionGradient, OfABatch) {
  expect_agreement([](const SmallOperands& o) {
    return std::vector{loss_of_qr(o, o.X.t()), loss_of_eigh(o, o.squares)};
  });
}

}  // namespace
}  // namespace sparsefuse_test
