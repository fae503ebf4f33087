// Running and inspecting expressions.
#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "dsl/detail/tensor.hpp"
#include "dsl/options.hpp"
#include "dsl/report.hpp"

namespace dsl {
namespace detail {

/// A value that a plan computes, and where it goes: into `target`, or else into new storage.
struct Output {
  TermPtr value;
  TermPtr target;
  TermPtr rows = nullptr;  ///< the `indices` of the rows of the target that it goes to, if not all
};

struct CompiledPlan;

Output checked_assignment(TermPtr target, TermPtr value);
/// `taken` is the `take_rows` of a dense tensor.
Output checked_row_assignment(const TermPtr& taken, TermPtr value);
void evaluate_outputs(const Options& options, std::span<const Output> outputs,
                      std::span<TermPtr> results);
Report explain_outputs(const Options& options, std::span<const Output> outputs);

}  // namespace detail

/// A write that has not happened: made by `assign`, and carried out by a `Plan`.
class [[nodiscard]] Assignment {
 public:
  Assignment(const Assignment&) = default;  // no move: a handle is never empty
  Assignment& operator=(const Assignment&) = default;

 private:
  friend struct detail::Internals;

  explicit Assignment(detail::Output output) : output_(std::move(output)) {}

  const detail::Output& term() const { return output_; }

  detail::Output output_;
};

/// Describes writing `value` into the storage of `target`. A sparse target must already have the
/// value's pattern.
template <AnyExpression Target, AnyExpression E>
[[nodiscard]] Assignment assign(const Target& target, const E& value) {
  static_assert(AnyTensor<Target>, "dsl: the target of assign() must be a tensor or a view of one");
  detail::check_assignable<Target, E>();
  return detail::Internals::make<Assignment>(
      detail::checked_assignment(detail::Internals::term(target), detail::Internals::term(value)));
}

/// Describes writing `value` into some rows of a dense tensor. A repeated index is an `IndexError`.
template <class Tensor, AnyExpression E>
[[nodiscard]] Assignment assign(const RowsOf<Tensor>& rows, const E& value) {
  detail::check_assignable<Tensor, E>();
  return detail::Internals::make<Assignment>(detail::checked_row_assignment(
      detail::Internals::term<Lazy<Tensor>>(rows), detail::Internals::term(value)));
}

/// Assignments with all their set-up done. Copies share it, and it runs on one thread at a time.
class Plan {
 public:
  /// A plan that does nothing.
  Plan();
  Plan(const Plan&) = default;  // no move: a handle is never empty
  Plan& operator=(const Plan&) = default;

  /// Carries out the assignments. Every right-hand side sees the values from before the run.
  void run() const;
  /// Runs while the scalar tensor `go` is not 0, at most `most` times, and returns how often it
  /// ran. `go` is read before each run, so an assignment of the plan can end the loop.
  template <AnyExpression Go>
  Index run_while(const Go& go, Index most) const {
    static_assert(
        AnyTensor<Go> && Go::kind == detail::Kind::scalar,
        "dsl: run_while() needs a Scalar tensor; assign the condition to one in the plan");
    return run_while_set(*detail::Internals::term(go), most);
  }
  /// What `run` does.
  Report explain() const;
  /// Runs once, and returns the report with each step's time.
  Report profile() const;

 private:
  friend struct detail::Internals;

  explicit Plan(std::shared_ptr<detail::CompiledPlan> compiled) : compiled_(std::move(compiled)) {}

  Index run_while_set(const detail::Term& go, Index most) const;

  std::shared_ptr<detail::CompiledPlan> compiled_;
};

/// Plans the assignments, compiles their kernels and reserves their memory.
Plan compile(const Options& options, const std::vector<Assignment>& assignments);

/// The same, with default options.
inline Plan compile(const std::vector<Assignment>& assignments) { return compile({}, assignments); }

/// The same, with the assignments as arguments.
template <std::same_as<Assignment>... More>
Plan compile(const Options& options, const Assignment& first, const More&... more) {
  return compile(options, std::vector<Assignment>{first, more...});
}

/// The same, with default options.
template <std::same_as<Assignment>... More>
Plan compile(const Assignment& first, const More&... more) {
  return compile(Options{}, first, more...);
}

namespace detail {
void run_assignments(const Options& options, const std::vector<Assignment>& assignments);
}  // namespace detail

/// Carries out the assignments once. Unlike `compile`, it prepares nothing that only repeated runs
/// would repay.
void run(const Options& options, const std::vector<Assignment>& assignments,
         detail::YieldsToUsers auto...) {
  detail::run_assignments(options, assignments);
}

/// The same, with default options.
void run(const std::vector<Assignment>& assignments, detail::YieldsToUsers auto...) {
  detail::run_assignments({}, assignments);
}

/// The same, with the assignments as arguments.
template <std::same_as<Assignment>... More>
void run(const Options& options, const Assignment& first, const More&... more) {
  dsl::run(options, std::vector<Assignment>{first, more...});
}

/// The same, with default options.
template <std::same_as<Assignment>... More>
void run(const Assignment& first, const More&... more) {
  dsl::run(Options{}, first, more...);
}

namespace detail {

template <class E>
concept Explainable = AnyExpression<E> || std::is_same_v<E, Assignment>;

template <Explainable E>
Output output_for(const E& item) {
  if constexpr (AnyExpression<E>) {
    return {Internals::term(item), nullptr};
  } else {
    return Internals::term(item);
  }
}

template <Explainable E>
std::vector<Output> outputs_for(const std::vector<E>& items) {
  std::vector<Output> outputs;
  outputs.reserve(items.size());
  for (const E& item : items) outputs.push_back(output_for(item));
  return outputs;
}

}  // namespace detail

/// Runs expressions as one plan, into new tensors: one, or a `std::tuple` of several.
template <AnyExpression... Es>
  requires(sizeof...(Es) > 0)
auto eval(const Options& options, const Es&... expressions) {
  std::array<detail::TermPtr, sizeof...(Es)> results;
  detail::evaluate_outputs(options, std::array{detail::output_for(expressions)...}, results);
  if constexpr (sizeof...(Es) == 1) {
    return detail::Internals::wrap<ResultOf<Es>...>(results[0]);
  } else {
    return std::apply(
        [](const auto&... terms) {
          return std::tuple<ResultOf<Es>...>(detail::Internals::wrap<ResultOf<Es>>(terms)...);
        },
        results);
  }
}

/// The same, with default options.
template <AnyExpression... Es>
  requires(sizeof...(Es) > 0)
auto eval(const Es&... expressions) {
  return eval(Options{}, expressions...);
}

/// Runs a list of expressions as one plan.
template <AnyExpression E>
std::vector<ResultOf<E>> eval(const Options& options, const std::vector<E>& expressions) {
  std::vector<detail::TermPtr> results(expressions.size());
  detail::evaluate_outputs(options, detail::outputs_for(expressions), results);
  std::vector<ResultOf<E>> tensors;
  tensors.reserve(results.size());
  for (const auto& result : results)
    tensors.push_back(detail::Internals::wrap<ResultOf<E>>(result));
  return tensors;
}

/// The same, with default options.
template <AnyExpression E>
std::vector<ResultOf<E>> eval(const std::vector<E>& expressions) {
  return eval(Options{}, expressions);
}

/// Plans expressions or assignments and runs nothing, so derived entry counts are estimates.
template <detail::Explainable... Es>
  requires(sizeof...(Es) > 0)
Report explain(const Options& options, const Es&... items) {
  return detail::explain_outputs(options, std::array{detail::output_for(items)...});
}

/// The same, with default options.
template <detail::Explainable... Es>
  requires(sizeof...(Es) > 0)
Report explain(const Es&... items) {
  return explain(Options{}, items...);
}

/// Plans a list of expressions or assignments.
template <detail::Explainable E>
Report explain(const Options& options, const std::vector<E>& items) {
  return detail::explain_outputs(options, detail::outputs_for(items));
}

/// The same, with default options.
template <detail::Explainable E>
Report explain(const std::vector<E>& items) {
  return explain(Options{}, items);
}

}  // namespace dsl
