// Adam and gradient descent, written once for weights of any kind and element type.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "api/overlap.hpp"
#include "api/tensors/tensors.hpp"
#include "api/untyped.hpp"
#include "dsl/training.hpp"
#include "support/overloaded.hpp"

namespace dsl {
namespace detail {

struct OptimizerState {
  struct Weight {
    TermPtr tensor;
    /// On its pattern and device, in the type that it is computed in. Null if they are not needed.
    TermPtr average = nullptr, average_square = nullptr;
  };
  /// Scalars do not mix types, so there are these for `float` and for `double`.
  struct Scalars {
    TermPtr rate, steps;
  };

  std::variant<AdamOptions, SgdOptions> options;
  TermPtr rate;  ///< as it was given
  std::vector<Weight> weights;
  std::map<DType, Scalars> scalars;
};

namespace {

class StepWriter {
 public:
  explicit StepWriter(const OptimizerState& state) : state_(state) {}

  std::vector<Assignment> step(const TermPtr& loss) {
    std::vector<TermPtr> gradients;
    gradients.reserve(state_.weights.size());
    for (const OptimizerState::Weight& weight : state_.weights) gradients.push_back(weight.tensor);
    take_gradients(loss, nullptr, gradients);
    std::visit(
        [&](const auto& options) {
          for (std::size_t index = 0; index < gradients.size(); ++index)
            update(options, state_.weights[index], {gradients[index]});
        },
        state_.options);
    return std::move(assignments_);
  }

 private:
  template <class Options>
  void update(const Options& options, const OptimizerState::Weight& weight, Untyped gradient) {
    const DType stored = weight.tensor->type.dtype, dtype = compute_type(stored);
    const Untyped value = Untyped{weight.tensor}.as(dtype), rate{state_.scalars.at(dtype).rate};
    gradient = gradient.as(dtype);
    if (options.weight_decay != 0) gradient = gradient + value * options.weight_decay;
    write(weight.tensor, (value - change(options, weight, gradient, rate)).as(stored));
  }

  Untyped change(const SgdOptions& options, const OptimizerState::Weight& weight,
                 const Untyped& gradient, const Untyped& rate) {
    if (!weight.average) return rate * gradient;
    return rate * write(weight.average, Untyped{weight.average} * options.momentum + gradient);
  }

  Untyped change(const AdamOptions& options, const OptimizerState::Weight& weight,
                 const Untyped& gradient, const Untyped& rate) {
    const auto averaged = [&](const TermPtr& average, const Untyped& sample, double beta) {
      return write(average, Untyped{average} * beta + sample * (1 - beta));
    };
    const Untyped mean = averaged(weight.average, gradient, options.beta1);
    const Untyped mean_square =
        averaged(weight.average_square, gradient.map(Function::square), options.beta2);
    const auto& [step_size, root_of_bias] = corrections(options, rate);
    return step_size * mean / (mean_square.map(Function::sqrt) / root_of_bias + options.epsilon);
  }

  /// The averages start from 0, and so fall short by the factor 1 - beta^t.
  const std::pair<Untyped, Untyped>& corrections(const AdamOptions& options, const Untyped& rate) {
    const DType dtype = rate.term->type.dtype;
    if (const auto known = corrections_.find(dtype); known != corrections_.end())
      return known->second;
    const TermPtr& counter = state_.scalars.at(dtype).steps;
    const Untyped steps = write(counter, Untyped{counter} + 1);
    const auto bias = [&](double beta) {
      return (steps * std::log(beta)).map(Function::expm1).map(Function::negate);
    };
    return corrections_[dtype] = {rate / bias(options.beta1),
                                  bias(options.beta2).map(Function::sqrt)};
  }

  Untyped write(const TermPtr& target, const Untyped& value) {
    assignments_.push_back(Internals::make<Assignment>(checked_assignment(target, value.term)));
    return value;
  }

  const OptimizerState& state_;
  std::vector<Assignment> assignments_;
  std::map<DType, std::pair<Untyped, Untyped>> corrections_;
};

void check_setting(std::string_view optimizer, std::string_view name, double value,
                   double below = std::numeric_limits<double>::infinity()) {
  if (value >= 0 && value < below) return;
  throw Error(fmt::format("{}: {} is {}, and must be at least 0 and below {}", optimizer, name,
                          value, below));
}

void check_weights_apart(std::string_view optimizer, const std::vector<TermPtr>& tensors) {
  std::vector<const Term*> weights(tensors.size());
  std::vector<TermPtr> here(tensors.size());
  std::ranges::transform(tensors, here.begin(), [](const TermPtr& tensor) {
    return tensor->array.shard ? own_elements(*tensor) : tensor;
  });
  std::ranges::transform(here, weights.begin(), [](const TermPtr& tensor) { return tensor.get(); });
  const OverlapSearch search(weights);
  for (int index = 1; index < std::ssize(weights); ++index) {
    const OverlapSearch::Places others = search.overlapping(*weights[index]);
    if (others.empty() || others.front() >= index) continue;
    throw Error(fmt::format("{}: weights {} and {} share memory; list a tied weight only once",
                            optimizer, others.front(), index));
  }
}

std::shared_ptr<const OptimizerState> new_state(std::string_view name,
                                                const decltype(OptimizerState::options)& options,
                                                const std::vector<TermPtr>& tensors, int averages) {
  const auto [rate, decay] =
      std::visit([](const auto& of) { return std::pair(of.rate, of.weight_decay); }, options);
  check_setting(name, "rate", rate);
  check_setting(name, "weight_decay", decay);
  if (tensors.empty()) throw Error(fmt::format("{}: there are no weights", name));
  check_weights_apart(name, tensors);
  const auto scalar = [](DType dtype, double value, Device device) {
    return dense_filled({dtype, Kind::scalar, {}}, value, device);
  };
  auto state = std::make_shared<OptimizerState>(
      OptimizerState{options, scalar(DType::f64, rate, cpu()), {}, {}});
  // The count of steps is a target, and so must be where the plan runs.
  Device device = cpu();
  for (const TermPtr& tensor : tensors) {
    check_writable(*tensor);
    if (tensor->array.device.is_cuda()) device = tensor->array.device;
  }
  for (const TermPtr& tensor : tensors) {
    const DType dtype = compute_type(tensor->type.dtype);
    const auto zeros = [&](bool needed) -> TermPtr {
      if (!needed) return nullptr;
      return new_tensor_like(*tensor, dtype, Contents::zeros);
    };
    state->weights.push_back({tensor, zeros(averages > 0), zeros(averages > 1)});
    if (!state->scalars.contains(dtype))
      state->scalars[dtype] = {with_name(*scalar(dtype, rate, cpu()), "rate"),
                               with_name(*scalar(dtype, 0, device), "steps")};
  }
  return state;
}

}  // namespace

double Optimizer::rate() const { return scalar_value(*state_->rate); }

void Optimizer::set_rate(double rate) const {
  check_setting("set_rate", "rate", rate);
  set_scalar(*state_->rate, rate);
  for (const auto& [dtype, scalars] : state_->scalars) set_scalar(*scalars.rate, rate);
}

std::vector<Assignment> Optimizer::assignments_for(const TermPtr& loss) const {
  return StepWriter(*state_).step(loss);
}

}  // namespace detail

std::shared_ptr<const detail::OptimizerState> Adam::start(
    const AdamOptions& options, const std::vector<detail::TermPtr>& weights) {
  detail::check_setting("Adam", "beta1", options.beta1, 1);
  detail::check_setting("Adam", "beta2", options.beta2, 1);
  detail::check_setting("Adam", "epsilon", options.epsilon);
  return detail::new_state("Adam", options, weights, 2);
}

std::shared_ptr<const detail::OptimizerState> Sgd::start(
    const SgdOptions& options, const std::vector<detail::TermPtr>& weights) {
  detail::check_setting("Sgd", "momentum", options.momentum);
  return detail::new_state("Sgd", options, weights, options.momentum != 0 ? 1 : 0);
}

}  // namespace dsl
