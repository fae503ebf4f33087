// Every operation's gradient, for every operand, against central differences.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <dsl/dsl.hpp>
#include <functional>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

using Loss = dsl::Lazy<dsl::Scalar<double>>;

/// Operands that are the same on every device. The matrices are 4 x 3, unless they are named
/// square.
struct SmallOperands {
  explicit SmallOperands(dsl::Device on) : device(on) {}

  dsl::Sparse<double> sparse(LiteralRows rows) const {
    return make_tensor<dsl::Sparse<double>>(oracle::sparse(rows), device);
  }

  /// A sum with fixed, uneven weights, so that a misplaced element shows.
  template <class E>
  Loss weigh(const E& e) const {
    return dot(e, dsl::Batch<double>::random(e.batch_size(), e.rows(), e.cols(), 99, device));
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    visit(s), visit(u), visit(A), visit(B), visit(square), visit(X), visit(squares), visit(S),
        visit(T), visit(Z);
  }

  dsl::Device device;
  dsl::Scalar<double> s{0.7, device};
  dsl::Vector<double> u = dsl::Vector<double>::random(4, 1, device);
  dsl::Matrix<double> A = dsl::Matrix<double>::random(4, 3, 2, device),
                      B = dsl::Matrix<double>::random(4, 3, 3, device),
                      square = dsl::Matrix<double>::random(4, 4, 4, device),
                      I = dsl::Matrix<double>::identity(4, device);
  dsl::Batch<double> X = dsl::Batch<double>::random(2, 4, 3, 5, device),
                     squares = dsl::Batch<double>::random(2, 4, 4, 6, device);
  dsl::Sparse<double> S = sparse({{0.3, _, -0.8}, {_, _, _}, {0.6, -0.2, 0.9}, {_, 0.4, _}}),
                      T = sparse({{_, 0.5, 0.7}, {-0.4, _, _}, {0.1, _, -0.6}, {_, _, _}});
  dsl::SparseBatch<double> Z = dsl::eval({.lowering = dsl::Lowering::library}, X.mask(S)).clone();
};

using Losses = std::function<std::vector<Loss>(const SmallOperands&)>;

/// The sum of the losses, which then reads every operand.
Loss total_of(const Losses& losses, const SmallOperands& operands) {
  Loss total;
  for (const Loss& loss : losses(operands)) total = total + loss;
  operands.for_each([&](const auto& operand) { total = total + sum(detach(operand)) * 0; });
  return total;
}

/// For each operand, the central difference of the loss in each stored element, on the CPU.
std::vector<oracle::Reference> central_differences(const Losses& losses) {
  constexpr double step = 1e-6;
  const SmallOperands operands(dsl::cpu());
  const dsl::Scalar<double> value;
  const dsl::Plan forward =
      dsl::compile({.lowering = dsl::Lowering::library}, assign(value, total_of(losses, operands)));
  const auto value_with = [&](double& element, double shift) {
    const double kept = std::exchange(element, element + shift);
    forward.run();
    element = kept;
    return value.value();
  };
  std::vector<oracle::Reference> all;
  operands.for_each([&](const auto& operand) {
    double* element = operand.data();
    for (oracle::Cell& cell : all.emplace_back(contents(operand)).cells) {
      if (!cell.stored) continue;
      cell.value = (value_with(*element, step) - value_with(*element, -step)) / (2 * step);
      cell.error = 1e-6 * (1 + std::abs(cell.value));
      EXPECT_TRUE(std::isfinite(cell.value));
      ++element;
    }
  });
  return all;
}

struct GradientDifferences : BackendTest {
  static void expect_agreement(const Losses& losses) {
    const SmallOperands operands(device());
    const Loss total = total_of(losses, operands);
    const SmallOperands gradients(device());
    const auto [s, u, A, B, square, X, squares, S, T, Z] =
        grad(total, operands.s, operands.u, operands.A, operands.B, operands.square, operands.X,
             operands.squares, operands.S, operands.T, operands.Z);
    run({assign(gradients.s, s), assign(gradients.u, u), assign(gradients.A, A),
         assign(gradients.B, B), assign(gradients.square, square), assign(gradients.X, X),
         assign(gradients.squares, squares), assign(gradients.S, S), assign(gradients.T, T),
         assign(gradients.Z, Z)});

    const std::vector<oracle::Reference> expected = central_differences(losses);
    std::size_t n = 0;
    gradients.for_each([&](const auto& gradient) {
      EXPECT_TRUE(holds(gradient, expected[n])) << "for operand " << n;
      ++n;
    });
  }
};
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

TEST_P(GradientDifferences, SpecialFunctionsAndTheirSlopes) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    const auto each = [&]<class Tensor>(const Tensor& operand) {
      const dsl::Lazy<Tensor> a = operand;
      return o.weigh(sin(a) + tan(a) + asin(a / 2) + atan(a)) +
             o.weigh(erf(a) + expm1(a) + gelu(a) + silu(a) + hadamard(sign(a), a) + floor(a));
    };
    const Loss smooth = o.weigh(gelu(3 * o.B) + silu(3 * o.B) + atan2(o.B, o.A) + atan2(o.u, o.B));
    return {each(o.A),
            each(o.S),
            smooth,
            o.weigh(grad(smooth, o.B)),
            o.weigh(cos(o.X) + acos(o.X / 2)),
            o.weigh(clamp(o.A, o.B, o.u))};
  });
}

TEST_P(GradientDifferences, MonotonicFunctions) {
  expect_agreement([](const SmallOperands& o) {
    std::vector<Loss> losses;
#define MONOTONIC_FUNCTION(name, ...) losses.emplace_back(o.weigh(name(o.X / 2)));
#include "oracle/monotonic_functions.def"
#undef MONOTONIC_FUNCTION
    return losses;
  });
}

TEST_P(GradientDifferences, DerivedReductions) {
  expect_agreement([](const SmallOperands& o) -> std::vector<Loss> {
    return {o.weigh(row_mean(o.S) + row_min(o.A) + row_logsumexp(o.X)),
            o.weigh(col_mean(o.B) + col_max(o.Z) + col_min(o.T)), o.weigh(exp(row_logsumexp(o.S))),
            o.weigh(trace(o.squares)), trace(o.S * o.B.t())};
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
