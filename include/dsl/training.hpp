// What a network needs beside its layers: normalization, a loss and optimizers.
#pragma once

#include <memory>
#include <vector>

#include "dsl/dense.hpp"
#include "dsl/gradients.hpp"
#include "dsl/indices.hpp"
#include "dsl/plan.hpp"

namespace dsl {
namespace detail {

TermPtr write_layer_norm(const TermPtr& a, double epsilon);
TermPtr write_cross_entropy(const TermPtr& logits, const Indices& labels);

struct OptimizerState;

/// What `Adam` and `Sgd` share. Copies share their state.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = default;  // no move: a handle is never empty
  Optimizer& operator=(const Optimizer&) = default;

  /// The assignments of one step down the gradient of `loss`, for `compile` or `run`.
  template <AnyExpression Loss>
  std::vector<Assignment> step(const Loss& loss) const {
    static_assert(Loss::kind == Kind::scalar, "dsl: step() needs a scalar loss, such as sum(e)");
    return assignments_for(Internals::term(loss));
  }

  /// The learning rate.
  double rate() const;
  /// Changes it, also for plans that are compiled already.
  void set_rate(double rate) const;

 protected:
  explicit Optimizer(std::shared_ptr<const OptimizerState> state) : state_(std::move(state)) {}

  template <class... Weights>
  static std::vector<TermPtr> terms_of(const Weights&... weights) {
    std::vector<TermPtr> terms;
    (append(terms, weights), ...);
    return terms;
  }

 private:
  template <AnyExpression Weight>
  static void append(std::vector<TermPtr>& terms, const Weight& weight) {
    static_assert(AnyTensor<Weight>, "dsl: an optimizer updates tensors, not expressions");
    terms.push_back(Internals::term(weight));
  }
  template <class Weight>
  static void append(std::vector<TermPtr>& terms, const std::vector<Weight>& weights) {
    for (const Weight& weight : weights) append(terms, weight);
  }

  std::vector<Assignment> assignments_for(const TermPtr& loss) const;

  std::shared_ptr<const OptimizerState> state_;
};

}  // namespace detail

/// Each row less its mean, over the root of its variance plus `epsilon`.
template <AnyExpression A>
auto layer_norm(const A& a, double epsilon, detail::YieldsToUsers auto...) {
  static_assert(A::kind == detail::Kind::matrix || A::kind == detail::Kind::batch,
                "dsl: layer_norm() works along dense rows; for a vector write layer_norm(v.t())");
  return detail::Internals::wrap<Lazy<ResultOf<A>>>(
      detail::write_layer_norm(detail::Internals::term(a), epsilon));
}

/// The same, with an `epsilon` of 1e-5.
template <AnyExpression A>
auto layer_norm(const A& a, detail::YieldsToUsers auto...) {
  return dsl::layer_norm(a, 1e-5);
}

/// The mean over the rows i of `-log_softmax(logits)(i, labels[i])`.
template <AnyExpression A>
auto cross_entropy(const A& logits, const Indices& labels, detail::YieldsToUsers auto...) {
  static_assert(A::kind == detail::Kind::matrix || A::kind == detail::Kind::batch,
                "dsl: cross_entropy() needs a dense row of logits for each label");
  return detail::Internals::wrap<Lazy<Scalar<typename A::value_type>>>(
      detail::write_cross_entropy(detail::Internals::term(logits), labels));
}

/// The settings of `Adam`.
struct AdamOptions {
  double rate = 1e-3;       ///< the size of a step
  double beta1 = 0.9;       ///< how slowly the average of the gradients forgets
  double beta2 = 0.999;     ///< and that of their squares
  double epsilon = 1e-8;    ///< is added to the root of the latter
  double weight_decay = 0;  ///< this multiple of each weight is added to its gradient
};

/// Adam (Kingma and Ba, 2015). Its averages last from one plan to the next.
class Adam : public detail::Optimizer {
 public:
  /// For tensors of any kinds and types, and `std::vector`s of them. Throws `Error` for a setting
  /// that is out of range, and for weights that share memory.
  template <class... Weights>
  explicit Adam(const AdamOptions& options, const Weights&... weights)
      : Optimizer(start(options, terms_of(weights...))) {}

 private:
  static std::shared_ptr<const detail::OptimizerState> start(
      const AdamOptions& options, const std::vector<detail::TermPtr>& weights);
};

/// The settings of `Sgd`.
struct SgdOptions {
  double rate = 1e-3;       ///< the size of a step
  double momentum = 0;      ///< the share of the last step's direction that is kept
  double weight_decay = 0;  ///< this multiple of each weight is added to its gradient
};

/// Gradient descent. With no momentum or decay, a step costs only the rows that the loss takes.
class Sgd : public detail::Optimizer {
 public:
  /// As for `Adam`.
  template <class... Weights>
  explicit Sgd(const SgdOptions& options, const Weights&... weights)
      : Optimizer(start(options, terms_of(weights...))) {}

 private:
  static std::shared_ptr<const detail::OptimizerState> start(
      const SgdOptions& options, const std::vector<detail::TermPtr>& weights);
};

}  // namespace dsl
