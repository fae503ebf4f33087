// Adam (Kingma and Ba, 2015), as assignments for a plan.
#pragma once

#include <dsl/dsl.hpp>
#include <tuple>
#include <vector>

namespace adam {

/// One step down the gradient of `loss`. Compiled, it is one plan for the forward pass, the
/// backward pass and the update. The assignments own the optimizer's state, so nothing is left to
/// do on the host between runs.
template <class T, class... Tensors>
std::vector<dsl::Assignment> step(const dsl::Lazy<dsl::Scalar<T>>& loss, double rate,
                                  const Tensors&... weights) {
  constexpr double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  std::vector<dsl::Assignment> assignments;

  // Takes `sample` into a moving average that starts from zero, and gives the new average.
  const auto moving_average = [&]<class Tensor>(const Tensor& like, const dsl::Lazy<Tensor>& sample,
                                                double beta) {
    const Tensor average = 0 * like;
    const dsl::Lazy<Tensor> next = beta * average + (1 - beta) * sample;
    assignments.push_back(assign(average, next));
    return next;
  };

  // Averages of 1 fall short by the same factor, 1 - beta^t, so dividing by them removes the bias.
  const dsl::Scalar<T> one(1, std::get<0>(std::tie(weights...)).device());
  const auto bias1 = moving_average(one, dsl::Lazy(one), beta1);
  const auto bias2 = moving_average(one, dsl::Lazy(one), beta2);

  const auto update = [&]<class Tensor>(const Tensor& weight, const dsl::Lazy<Tensor>& gradient) {
    const auto m = moving_average(weight, gradient, beta1) / bias1;
    const auto v = moving_average(weight, dsl::Lazy(square(gradient)), beta2) / bias2;
    assignments.push_back(assign(weight, weight - rate * m / (sqrt(v) + epsilon)));
  };
  if constexpr (sizeof...(weights) == 1) {
    update(weights..., grad(loss, weights...));
  } else {
    std::apply([&](const auto&... gradients) { (update(weights, gradients), ...); },
               grad(loss, weights...));
  }
  return assignments;
}

}  // namespace adam
