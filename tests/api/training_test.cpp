// Layer norm, cross entropy and the optimizers.
#include <cmath>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

/// One weight under the loss w^2 / 2 + w, as the papers and PyTorch's manual give the methods.
struct ByHand {
  void adam(const dsl::AdamOptions& o) {
    const double g = w + 1 + o.weight_decay * w;
    m = o.beta1 * m + (1 - o.beta1) * g;
    v = o.beta2 * v + (1 - o.beta2) * g * g;
    ++t;
    w -= o.rate * (m / (1 - std::pow(o.beta1, t))) /
         (std::sqrt(v / (1 - std::pow(o.beta2, t))) + o.epsilon);
  }

  void sgd(const dsl::SgdOptions& o) {
    m = o.momentum * m + w + 1 + o.weight_decay * w;
    w -= o.rate * m;
  }

  double w, m = 0, v = 0, t = 0;
};

template <class Weight>
auto bowl(const Weight& w) {
  return (sum(square(w)) / 2 + sum(w)).template cast<double>();
}

TEST(TrainingErrors, NameTheSettingOrTheLabel) {
  const auto W = dsl::Matrix<float>::zeros(2, 3).named("W");
  EXPECT_ERROR(dsl::Error, dsl::Adam({.rate = -1}, W), "rate is -1");
  EXPECT_ERROR(dsl::Error, dsl::Adam({.beta2 = 1}, W), "beta2 is 1");
  EXPECT_ERROR(dsl::Error, dsl::Sgd({.momentum = not_a_number}, W), "momentum");
  EXPECT_ERROR(dsl::Error, dsl::Adam({}, W, W.clone(), W), "weights 0 and 2 share memory");
  EXPECT_ERROR(dsl::Error, dsl::Sgd({}, W.block(0, 1, 2, 1), W), "weights 0 and 1 share memory");
  EXPECT_NO_THROW(dsl::Sgd({}, W.block(0, 0, 2, 1), W.block(0, 1, 2, 2)));
  EXPECT_ERROR(dsl::Error, dsl::Sgd({}, W).step(sum(W.clone())), "does not read W");
  EXPECT_ERROR(dsl::IndexError, cross_entropy(W, {0, 3}), "index 3", "3 classes");
  EXPECT_ERROR(dsl::ShapeError, cross_entropy(W, {0}), "W has 2 rows", "1 labels");
}

SPARSEFUSE_SUITE(Training, backends());

TEST_P(Training, LayerNormKeepsItsDigitsBesideALargeOffset) {
  const double edge = std::sqrt(1.5);
  EXPECT_TRUE(computes(layer_norm(matrix({{1, 2, 3}, {3e6 + 1, 3e6 + 1.5, 3e6 + 2}}), 0),
                       oracle::matrix({{-edge, 0, edge}, {-edge, 0, edge}}).within(1e-6)));
  EXPECT_TRUE(computes(layer_norm(matrix({{7, 7}})), oracle::matrix({{0, 0}})));
}

TEST_P(Training, CrossEntropyHoldsForLargeAndMaskedLogits) {
  const auto logits = matrix({{1000, 1000, -infinity}, {0, 500, 0}});
  const auto loss = cross_entropy(logits, dsl::Indices({1, 2}, device()));
  EXPECT_TRUE(computes(loss, oracle::Reference((std::log(2) + 500) / 2).within(1e-4)));
  EXPECT_TRUE(computes(grad(loss, logits),
                       oracle::matrix({{0.25, -0.25, 0}, {0, 0.5, -0.5}}).within(1e-7)));
}

TEST_P(Training, AdamKeepsItsStateAcrossPlansForWeightsOfAnyKind) {
  dsl::AdamOptions settings{
      .rate = 0.1, .beta1 = 0.8, .beta2 = 0.95, .epsilon = 1e-3, .weight_decay = 0.3};
  const auto W = matrix<double>({{2}});
  const auto S = sparse({{_, -3}});
  const std::vector scalars = {dsl::Scalar<double>(0.5, device())};
  const dsl::Adam adam(settings, W, S, scalars);
  const auto loss = bowl(W) + bowl(S) + bowl(scalars[0]);
  const dsl::Plan step = dsl::compile(options(), adam.step(loss));
  std::array expected = {ByHand{2}, ByHand{-3}, ByHand{0.5}};
  for (int n = 0; n < 6; ++n) {
    if (n == 4) adam.set_rate(settings.rate = 0.02);
    n % 3 == 2 ? dsl::run(options(), adam.step(loss)) : step.run();
    for (ByHand& each : expected) each.adam(settings);
  }
  EXPECT_TRUE(holds(W, oracle::matrix({{expected[0].w}}).within(1e-14)));
  EXPECT_TRUE(holds(S, oracle::sparse({{_, expected[1].w}}).within(2e-6)));
  EXPECT_NEAR(scalars[0].value(), expected[2].w, 1e-14);
  EXPECT_EQ(adam.rate(), 0.02);
}

TEST_P(Training, SgdHasMomentumAndDecay) {
  for (const dsl::SgdOptions settings : {dsl::SgdOptions{.rate = 0.25}, {0.1, 0.9, 0.05}}) {
    const auto w = vector<double>({4});
    const dsl::Plan step = dsl::compile(options(), dsl::Sgd(settings, w).step(bowl(w)));
    ByHand expected{4};
    for (int n = 0; n < 4; ++n) step.run(), expected.sgd(settings);
    EXPECT_TRUE(holds(w, oracle::vector({expected.w}).within(1e-14)));
  }
}

TEST_P(Training, AdamKeepsTheStateOf16BitWeightsInFloat) {
  // The square of this gradient is 0 in `half`.
  const auto w = dsl::Vector<dsl::half>::full(2, 1, device());
  run(dsl::Adam({.rate = 0.25}, w).step(sum(w) * 1e-4));
  EXPECT_TRUE(computes(w.cast<float>(), oracle::vector({0.75, 0.75})));
}

}  // namespace
}  // namespace sparsefuse_test
