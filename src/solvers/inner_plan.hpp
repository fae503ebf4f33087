// A plan that a solver runs on tensors of its own.
#pragma once

#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "api/binding.hpp"
#include "api/ranks.hpp"
#include "api/untyped.hpp"
#include "runtime/solvers/solver.hpp"

namespace dsl::detail {

inline Output assignment(const Untyped& target, const Untyped& value) {
  return checked_assignment(target.term, value.term);
}

/// Unlike `Plan`, it keeps no histories for gradients, and so takes no lock.
class InnerPlan {
 public:
  /// One that `is_only_explained` is not bound, and gives nothing but its `phase`.
  InnerPlan(Options options, std::vector<Output> assignments, bool is_only_explained = false)
      : options_(std::move(options)), assignments_(std::move(assignments)) {
    if (is_only_explained) return;
    if (const Ranks* ranks = ranks_of(assignments_)) {
      shared_ = ranks->bind(assignments_, options_, Use::repeatedly);
    } else {
      own_ = std::make_unique<BoundPlan>(bound_plan(assignments_, options_, Use::repeatedly));
    }
  }

  void run() { own_ ? own_->run() : shared_->run(); }

  /// A recording would keep the values that the host gave to one run.
  bool can_be_recorded() const {
    return own_ && !own_->first_step_that_needs_the_host() && own_->host_values().empty();
  }

  Index bytes() const { return own_ ? own_->bytes() : shared_->bytes(); }

  /// Of a distributed plan.
  SolvePhase phase(std::string_view when) const {
    return {when, assignments_, options_, shared_.get()};
  }

  /// Of any other: the names of its steps, with no more than a line holds.
  std::string steps() const {
    constexpr std::size_t most_named = 8;
    const std::vector<StepPlan>& all = own_->procedure().steps;
    std::vector<std::string> names;
    for (const StepPlan& step : std::span(all).first(std::min(all.size(), most_named)))
      names.push_back(step.name);
    if (all.size() > most_named)
      names.push_back(fmt::format("and {} more", all.size() - most_named));
    return fmt::format("{}", fmt::join(names, ", "));
  }

 private:
  Options options_;
  std::vector<Output> assignments_;
  // It has one of these.
  std::unique_ptr<BoundPlan> own_;
  std::unique_ptr<DistributedPlan> shared_;
};

}  // namespace dsl::detail
