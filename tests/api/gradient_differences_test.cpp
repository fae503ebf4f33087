// Every operation's gradient, for every operand, against central differences.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/differences.hpp"

namespace sparsefuse_test {
namespace {

struct GradientDifferences : DifferencesTest {};
INSTANTIATE_TEST_SUITE_P(, GradientDifferences, testing::ValuesIn(backends_and_variants()),
                         testing::PrintToStringParamName());

TEST_P(GradientDifferences, FunctionsOfOneOperand) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const auto each = [&]<class Tensor>(const Tensor& operand) {
      dsl::Lazy<Tensor> a = operand, size = abs(a);
      return o.weigh(-a + square(a) + sqrt(size) + log1p(size) + tanh(a)) +
             o.weigh(relu(a) + elu(a) + leaky_relu(a, o.s));
    };
    return {each(o.A), each(o.S),
            o.weigh(exp(o.B) + log(abs(o.B)) + rsqrt(abs(o.B)) + sigmoid(o.B)),
            o.weigh((exp(o.T) + log(abs(o.T))).mask(o.T))};
  });
}

TEST_P(GradientDifferences, TheTableOfFunctionsAndTheirSlopes) {
  expect_agreement([](const SmallOperands& o) {
    Loss of_dense, of_sparse;
    const dsl::Lazy y = o.B;
    const dsl::Lazy z = o.u;
    // The factor x gives the loss a gradient even where a function has no slope.
#define TESTED_FUNCTION(name, operands, ...)                                                     \
  const auto name##_at = [&](const auto& x) { return hadamard(name(ARGUMENTS_##operands), x); }; \
  of_dense = of_dense + o.weigh(name##_at(0.9 * o.A));                                           \
  of_sparse = of_sparse + o.weigh(name##_at(0.9 * o.S));
#include "oracle/functions.def"
#undef TESTED_FUNCTION
    return std::vector<Loss>{of_dense, of_sparse, o.weigh(grad(of_dense, o.A))};
  });
}

TEST_P(GradientDifferences, FunctionsOfSeveralOperandsWithBroadcasts) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    return {o.weigh(hadamard(o.X, o.A) - o.u / (o.B.row(1) + 2)),
            o.weigh(maximum(o.A, o.B) + minimum(o.A, o.u) * o.s),
            o.weigh(pow(abs(o.A), o.B) + where(o.A < o.B, o.u, o.s)),
            o.weigh(hadamard(o.Z, o.T) + o.S / (o.u + 2) - o.T * o.s)};
  });
}

TEST_P(GradientDifferences, ProductsInEveryMix) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    return {o.weigh(o.A * o.B.t()),  o.weigh(o.S * o.A.t()),
            o.weigh(o.B * o.T.t()),  o.weigh(o.S * o.T.t()),
            o.weigh(o.square * o.X), o.weigh(o.Z.t() * o.u),
            sum(o.T.t() * o.S),      o.weigh((o.Z * o.T.t()).mask(diag(o.u)))};
  });
}

TEST_P(GradientDifferences, MatricesThatAreNeverFormed) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const dsl::Lazy low_rank = o.u * o.A.col(0).t();
    const dsl::Lazy both = hadamard(low_rank, -(o.B.col(1) * o.u.t()));
    return {o.weigh((diag(o.u) + low_rank / o.s) * o.B.col(0)), o.weigh(row_sum(both)),
            o.weigh(col_sum(2 * both))};
  });
}

TEST_P(GradientDifferences, Reductions) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const auto each = [&]<class Tensor>(const Tensor& operand) {
      const dsl::Lazy<Tensor> a = operand;
      return Loss(mean(a) * max(a) + min(a) * norm(a)) +
             o.weigh(row_sum(a) + maximum(row_max(a), -2)) + o.weigh(col_sum(a)) +
             o.weigh(softmax(a) + log_softmax(a));
    };
    return {each(o.A), each(o.Z), o.weigh(batch_sum(o.X)), o.weigh(batch_sum(o.Z))};
  });
}

TEST_P(GradientDifferences, StructureAndParts) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    return {o.weigh(tril(o.A) + triu(o.S, -1).dense()),
            o.weigh(o.S.mask(!o.T) + o.T.mask(o.S) + o.B.mask(o.T)),
            o.weigh(diag(o.u)) + o.weigh(diagonal(o.squares)) + o.weigh(diagonal(o.S)),
            o.weigh(o.T.with_values(square(o.S.values().segment(1, 5)))),
            o.weigh(flatten(o.X)) + o.weigh(concat_cols(o.X)),
            o.weigh(unflatten(o.square, 2, 2)) + o.weigh(split_cols(o.square, 2)),
            o.weigh((o.A * o.B.t()).block(1, 2, 3, 2)) + o.weigh(tanh(o.Z).block(2, 1, 2, 2)),
            o.weigh(exp(o.X)[1].col(2)) + o.weigh(o.Z[0]) + o.weigh(o.X[1].block(1, 1, 2, 2))};
  });
}

TEST_P(GradientDifferences, Factorizations) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const dsl::Lazy definite = o.squares * o.squares.t() + o.I;
    const dsl::Lazy regular = o.square + 3 * o.I;
    return {o.weigh(cholesky(definite)) + o.weigh(cholesky(definite[1], dsl::upper)),
            o.weigh(cholesky_solve(regular, o.X)) +
                o.weigh(solve_triangular(definite, o.A, dsl::upper)),
            o.weigh(solve(regular, o.u)) + o.weigh(inverse(regular)) + logdet(regular),
            o.weigh(logdet(o.squares)) + o.weigh(solve(o.squares + 3 * o.I, o.B))};
  });
}

TEST_P(GradientDifferences, GradientsThemselves) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const Loss attention = o.weigh(softmax((o.A * o.square.block(0, 0, 3, 3)).mask(o.S)) * o.B.t());
    const Loss gaussian =
        o.weigh(cholesky(o.square * o.square.t() + o.I)) + logdet(o.square + 3 * o.I);
    const Loss sparse = sum(square(o.S * o.T.t())) + norm(tanh(o.X[1].col(0)));
    return {o.weigh(grad(attention, o.A)), o.weigh(grad(gaussian, o.square)),
            o.weigh(grad(sparse, o.T)), o.weigh(grad(sparse, o.X)),
            o.weigh(vjp(sigmoid(o.u * o.s), o.B.col(1), o.u))};
  });
}

}  // namespace
}  // namespace sparsefuse_test
