#include "property/gradient_check.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "property/program.hpp"

namespace sparsefuse_test::property {
namespace {

using Loss = dsl::Lazy<dsl::Scalar<double>>;

/// The first moves the inputs off their exact ties and zeros. Differences are taken over the
/// second.
constexpr double generic_nudge = 0.01, difference_step = 1e-6;

/// Seeds take turns at cotangents of all ones, dense ones and sparse ones.
oracle::Reference weights_for(const Node& output, std::uint64_t seed) {
  Dice dice(seed);
  oracle::Reference weights(seed % 3 == 2 ? oracle::Form::sparse : oracle::Form::dense,
                            output.shape(), 0);
  oracle::for_each_position({1, output.rows(), output.cols()}, [&](Index, Index i, Index j) {
    if (weights.is_sparse() && dice.chance(0.6)) return;
    for (Index k = 0; k < output.shape().batch; ++k)
      weights.at(k, i, j) = oracle::exactly(seed % 3 == 0 ? 1 : dice.real());
  });
  return weights;
}

Loss loss_of(const Program& program, std::uint64_t seed, dsl::Device device) {
  Loss loss;
  for (const Node& output : program.outputs()) {
    const oracle::Reference weights = weights_for(output, seed);
    loss = loss + with_tensor_class<Loss, double, kind::any>(
                      output.lazy.kind(), [&]<class Tensor>() -> Loss {
                        const auto& value = output.lazy.as<Tensor>();
                        if (seed % 3 == 0) return sum(value);
                        if (seed % 3 == 1)
                          return dot(value, make_tensor<dsl::Batch<double>>(weights, device));
                        return dot(value, make_tensor<dsl::SparseBatch<double>>(weights, device));
                      });
  }
  return loss;
}

/// A sum of products, and the same on absolute values.
struct Change {
  /// Adds the change from `before` to `after`, weighted.
  void add(const oracle::Reference& weights, const oracle::Reference& before,
           const oracle::Reference& after) {
    for (std::size_t n = 0; n < weights.cells.size(); ++n) {
      if (!weights.cells[n].stored || !after.cells[n].stored) continue;
      steep = steep || after.cells[n].steep;
      // An input that is not finite is not read, and its gradient must still be a number.
      const bool is_moved = std::isfinite(after.cells[n].value);
      const auto step =
          is_moved ? static_cast<double>(after.cells[n].precise() - before.cells[n].precise()) : 0;
      const double term = weights.cells[n].value * step;
      value += term;
      size += std::abs(term);
      error += std::abs(weights.cells[n].value) * (before.cells[n].error + after.cells[n].error);
      finite = finite && is_moved;
    }
  }

  double value = 0, size = 0, error = 0;
  bool finite = true;
  bool steep = false;  ///< whether some term has a derivative that is not finite
};

Change change_in_loss(const Program& before, const Program& after, std::uint64_t seed) {
  Change change;
  for (std::size_t n = 0; n < after.outputs().size(); ++n) {
    const Node& output = after.outputs()[n];
    change.add(weights_for(output, seed), before.outputs()[n].expected, output.expected);
  }
  return change;
}

/// Draws depend on values, so a nudge may lead to another program.
bool are_alike(const Program& a, const Program& b) {
  return a.features() == b.features() &&
         std::ranges::equal(a.inputs(), b.inputs(), {}, &Node::shape, &Node::shape) &&
         std::ranges::equal(a.outputs(), b.outputs(), {}, &Node::shape, &Node::shape);
}

}  // namespace

std::optional<testing::AssertionResult> check_gradients(std::uint64_t seed,
                                                        const Backend& backend) {
  const Program program(seed, backend.device, generic_nudge),
      before(seed, dsl::cpu(), generic_nudge - difference_step),
      after(seed, dsl::cpu(), generic_nudge + difference_step);
  if (!are_alike(program, before) || !are_alike(program, after)) return std::nullopt;

  Loss loss = loss_of(program, seed, backend.device);
  // Some inputs were drawn and not used.
  for (const Node& input : program.inputs()) {
    with_tensor_class<void, double, kind::any>(input.lazy.kind(), [&]<class Tensor>() {
      loss = loss + sum(detach(input.lazy.as<Tensor>()));
    });
  }
  std::vector<dsl::Assignment> assignments;
  std::vector<std::function<oracle::Reference()>> gradients;
  for (const Node& input : program.inputs()) {
    with_tensor_class<void, double, kind::any>(input.lazy.kind(), [&]<class Tensor>() {
      const auto target = make_tensor<Tensor>(input.expected, backend.device);
      assignments.push_back(assign(target, grad(loss, input.lazy.as<Tensor>())));
      gradients.emplace_back([target] { return contents(target); });
    });
  }
  const dsl::Plan plan = dsl::compile(backend.options, assignments);
  plan.run();
  if (backend.options.rewrite && backend.options.lowering == dsl::Lowering::library) {
    const double flops = flops_in(plan.explain());
    const double limit =
        most_growth_in_flops *
        flops_in(dsl::compile(without_rewrites(backend).options, assignments).explain());
    if (flops > limit) {
      return testing::AssertionFailure()
             << "the gradients take " << flops << " flops, which is over " << limit << "\n"
             << plan.explain();
    }
  }

  Change predicted;
  for (std::size_t n = 0; n < gradients.size(); ++n)
    predicted.add(gradients[n](), before.inputs()[n].expected, after.inputs()[n].expected);
  const Change first = change_in_loss(before, program, seed),
               second = change_in_loss(program, after, seed);
  const double actual = first.value + second.value, size = first.size + second.size;
  // The two halves differ by the curvature, or by a kink between them.
  const double doubt =
      1e-7 * size + std::abs(first.value - second.value) + first.error + second.error;
  if (!std::isfinite(predicted.value)) {
    if (first.steep) return std::nullopt;
    return testing::AssertionFailure() << "a gradient is not finite, though every derivative is\n"
                                       << plan.explain();
  }
  if (!first.finite || !(doubt <= 1e-3 * size)) return std::nullopt;
  const double tolerance = doubt + 1e-9 * predicted.size;
  if (std::abs(predicted.value - actual) <= tolerance) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the gradients predict a change of " << predicted.value
                                     << ", but it is " << actual << " +- " << tolerance << "\n"
                                     << plan.explain();
}

}  // namespace sparsefuse_test::property
