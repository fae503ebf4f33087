// Fits the hyperparameters of a Gaussian process to many short series at once, by maximum
// likelihood. Each series has its own times and so its own covariance matrix: a batched Cholesky
// factors them all, and the gradient flows back through it.
#include <fmt/core.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <numbers>
#include <random>
#include <vector>

namespace {

using dsl::Lazy;
using Batch = dsl::Batch<double>;
using Scalar = dsl::Scalar<double>;

constexpr dsl::Index series = 256, points = 16;

/// It holds logarithms, so that no step can make a hyperparameter negative.
struct Process {
  Process(double length, double amplitude, double noise, dsl::Device device)
      : log_length(std::log(length), device),
        log_amplitude(std::log(amplitude), device),
        log_noise(std::log(noise), device) {}

  /// The squared exponential kernel with noise, between all the times of each series.
  Lazy<Batch> covariance(const Batch& times) const {
    const auto distances = (times - times.t()) / exp(log_length);
    const auto identity = dsl::Matrix<double>::identity(points, times.device());
    return exp(2 * log_amplitude - square(distances) / 2) + exp(2 * log_noise) * identity;
  }

  /// Per point. With K = L L^T, y^T K^-1 y is |L^-1 y|^2, and det K is the square of det L.
  Lazy<Scalar> log_likelihood(const Batch& times, const Batch& y) const {
    const Lazy<Batch> L = cholesky(covariance(times));
    return -mean(square(solve_triangular(L, y)) / 2 + log(diagonal(L))) -
           std::log(2 * std::numbers::pi) / 2;
  }

  void print() const {
    fmt::print("length {:.4f}, amplitude {:.4f}, noise {:.4f}\n", std::exp(log_length.value()),
               std::exp(log_amplitude.value()), std::exp(log_noise.value()));
  }

  Scalar log_length, log_amplitude, log_noise;
};

Batch draw_from(const Process& process, const Batch& times) {
  const Batch white = Batch::zeros(series, points, 1);
  std::mt19937 random;
  std::normal_distribution<double> normal;
  for (dsl::Index e = 0; e < series * points; ++e) white.data()[e] = normal(random);
  return cholesky(process.covariance(times)) * white.to(times.device());
}

/// Within about a tenth, which allows for the luck of the draw.
bool is_close(const Scalar& log_fitted, const Scalar& log_true) {
  return std::fabs(log_fitted.value() - log_true.value()) < 0.1;
}

}  // namespace

int main() try {
  constexpr int steps = 150;
  constexpr double learning_rate = 0.1;
  const dsl::Device device = dsl::default_device();
  const Process truth(0.3, 1.5, 0.2, device), model(1, 1, 1, device);
  const Batch times = Batch::random(series, points, 1, 1, device), y = draw_from(truth, times);
  fmt::print("{} series of {} points, drawn with ", series, points);
  truth.print();

  const Lazy<Scalar> loss = -model.log_likelihood(times, y);
  const Scalar latest_loss(0, device);
  std::vector<dsl::Assignment> assignments =
      dsl::Adam({.rate = learning_rate}, model.log_length, model.log_amplitude, model.log_noise)
          .step(loss);
  assignments.push_back(assign(latest_loss, loss));
  const dsl::Plan improve = dsl::compile(assignments);

  for (int step = 1; step <= steps; ++step) {
    improve.run();
    if (step > 1 && step % 15 != 0) continue;
    fmt::print("step {:3}: log-likelihood {:.5f}, ", step, -latest_loss.value());
    model.print();
  }

  // The maximum of the likelihood is near the truth, and at least as likely.
  if (is_close(model.log_length, truth.log_length) &&
      is_close(model.log_amplitude, truth.log_amplitude) &&
      is_close(model.log_noise, truth.log_noise) &&
      -latest_loss.value() >= truth.log_likelihood(times, y).value())
    return 0;
  std::cerr << "error: the fit has not found the process that the series were drawn from\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
