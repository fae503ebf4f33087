// Adam (Kingma and Ba, 2015), as assignments for a plan.
#pragma once

#include <dsl/dsl.hpp>
#include <tuple>
#include <type_traits>
#include <vector>

namespace adam {

/// An average over the steps so far, in which older ones count less. It starts from zero.
template <class Tensor>
struct MovingAverage {
  MovingAverage(const Tensor& like, double decay) : value(0 * like), beta(decay) {}

  /// Adds the assignment that takes `sample` in, and gives the new average.
  dsl::Lazy<Tensor> take(const dsl::Lazy<Tensor>& sample,
                         std::vector<dsl::Assignment>& into) const {
    const dsl::Lazy<Tensor> next = beta * value + (1 - beta) * sample;
    into.push_back(assign(value, next));
    return next;
  }

  Tensor value;
  double beta;
};

template <class Tensor>
struct Moments {
  static constexpr double beta1 = 0.9, beta2 = 0.999;

  explicit Moments(const Tensor& of) : weight(of), first(of, beta1), second(of, beta2) {}

  Tensor weight;
  MovingAverage<Tensor> first, second;
};

/// The optimizer's state, which lasts from one plan to the next.
template <class... Tensors>
class Optimizer {
  using Scalar = dsl::Scalar<std::common_type_t<typename Tensors::value_type...>>;

 public:
  explicit Optimizer(double rate, const Tensors&... weights)
      : rate_(rate),
        moments_(Moments(weights)...),
        one_(Scalar(1, std::get<0>(moments_).weight.device())) {}

  /// One step down the gradient of `loss`. Compiled, it is one plan for the forward pass, the
  /// backward pass and the update, so nothing is left to do on the host between runs.
  std::vector<dsl::Assignment> step(const dsl::Lazy<Scalar>& loss) const {
    constexpr double epsilon = 1e-8;
    std::vector<dsl::Assignment> assignments;
    // Averages of 1 fall short by the same factor, 1 - beta^t, so dividing by them removes the
    // bias.
    const auto bias1 = one_.first.take(one_.weight, assignments);
    const auto bias2 = one_.second.take(one_.weight, assignments);

    const auto update = [&](const auto& of, const auto& gradient) {
      const auto m = of.first.take(gradient, assignments) / bias1;
      const auto v = of.second.take(square(gradient), assignments) / bias2;
      assignments.push_back(assign(of.weight, of.weight - rate_ * m / (sqrt(v) + epsilon)));
    };
    const auto update_all = [&](const auto&... each) {
      if constexpr (sizeof...(each) == 1) {
        update(each..., grad(loss, each.weight...));
      } else {
        std::apply([&](const auto&... gradients) { (update(each, gradients), ...); },
                   grad(loss, each.weight...));
      }
    };
    std::apply(update_all, moments_);
    return assignments;
  }

 private:
  double rate_;
  std::tuple<Moments<Tensors>...> moments_;
  Moments<Scalar> one_;
};

/// For a single plan, whose assignments then own the state.
template <class T, class... Tensors>
std::vector<dsl::Assignment> step(const dsl::Lazy<dsl::Scalar<T>>& loss, double rate,
                                  const Tensors&... weights) {
  return Optimizer(rate, weights...).step(loss);
}

}  // namespace adam
