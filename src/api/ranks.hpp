// How the library hands an expression with a distributed operand to `sparsefuse::mpi`.
#pragma once

#include <exception>

#include "dsl/plan.hpp"
#include "graph/program.hpp"

namespace dsl::detail {

/// This rank's share of a plan.
class DistributedPlan {
 public:
  virtual ~DistributedPlan() = default;

  /// Collective.
  virtual void run(bool is_profiled = false) = 0;
  /// The tensor of an output that has no target.
  virtual TermPtr result(std::size_t output) const = 0;

  virtual Report report(bool with_profile) const = 0;
  /// That it has set aside on this rank.
  virtual Index bytes() const = 0;
};

/// The processes that a tensor is distributed over.
class Ranks {
 public:
  virtual ~Ranks() = default;

  /// Collective. The outputs must outlive the plan.
  virtual std::unique_ptr<DistributedPlan> bind(std::span<const Output> outputs,
                                                const Options& options, Use use) const = 0;
  virtual Report explain(std::span<const Output> outputs, const Options& options,
                         Use use) const = 0;
  /// In place of `bind`, which then throws the same on the other ranks.
  [[noreturn]] virtual void fail(const std::exception_ptr& failure) const = 0;
};

/// Those that must run the outputs together, or null.
inline const Ranks* ranks_of(std::span<const Output> outputs) {
  for (const Output& output : outputs) {
    if (output.value->ranks != nullptr) return output.value->ranks;
    if (output.target && output.target->ranks != nullptr) return output.target->ranks;
  }
  return nullptr;
}

}  // namespace dsl::detail
