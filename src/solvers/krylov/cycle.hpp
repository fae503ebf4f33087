// What the Krylov methods share.
//
// A solve is made of *cycles*. Each starts from the true residual, scaled to length 1, and finds a
// correction. So no method has to judge convergence, or to mind the scale of the right-hand side.
// Every column of every member of a batch is a system of its own, and they iterate together.
#pragma once

#include <functional>
#include <memory>

#include "runtime/steering.hpp"
#include "solvers/inner_plan.hpp"
#include "solvers/tensors.hpp"

namespace dsl::detail {

using LinearMap = std::function<Untyped(const Untyped&)>;

/// The vectors of one solve.
class ColumnSpace {
 public:
  /// Its vectors are like the tensor `x`. For `pretended`, see `DistributedSystem`.
  ColumnSpace(Untyped x, ArenaLender* pretended) : x_(std::move(x)), pretended_(pretended) {}

  bool is_pretended() const { return pretended_ != nullptr; }
  bool is_distributed() const { return x_.term->distribution.any(); }
  DType dtype() const { return x_.type().dtype; }
  const Shape& shape() const { return x_.shape(); }
  const Queue& queue() const { return queue_for(x_.term->array.device); }
  Index columns() const { return shape().batch * shape().cols; }
  /// Of all that it has made.
  Index bytes() const { return bytes_; }
  /// For a plan that runs only a few times in a solve. Just on long vectors does it repay a
  /// compile.
  Options for_seldom_work(const Options& of_iterations) const;

  std::unique_ptr<InnerPlan> plan(const Options& options, std::vector<Output> assignments) const {
    return std::make_unique<InnerPlan>(options, std::move(assignments), is_pretended());
  }
  std::shared_ptr<void> memory(Index count, Index size);
  Untyped tensor(Kind kind, const Shape& shape);
  Untyped vectors();
  /// One for each column.
  Untyped numbers();
  Untyped scalar() { return tensor(Kind::scalar, {}); }

  // Of each column.
  Untyped dots(const Untyped& a, const Untyped& b) const;
  Untyped lengths(const Untyped& a) const;

 private:
  Untyped x_;
  ArenaLender* pretended_;
  Index bytes_ = 0;
};

/// What passes between a cycle and the judge of the solve. It is all in the device's memory.
struct CycleState {
  /// For each column, the length of a residual that will do. One of 1 or more asks for no work.
  Untyped goal;
  Untyped broken;      ///< for each column: not 0 if the method broke down
  Untyped wants_more;  ///< not 0 if the cycle ran out of iterations or of room
  double* iterations_left;
};

/// A cycle's system: `matrix(correction) = residual`.
struct CycleSystem {
  ColumnSpace& space;
  LinearMap matrix, preconditioner;
  Untyped residual;  ///< which the cycle may overwrite
  Untyped correction;
  const CycleState& state;
  Options options;
};

class Cycle {
 public:
  virtual ~Cycle() = default;
  /// Takes at least one iteration.
  virtual void run() = 0;
  /// Whether a run needs no word from the host.
  virtual bool can_be_recorded() const = 0;

  /// The plan that begins a cycle, and the one that applies the operator.
  virtual const InnerPlan& start() const = 0;
  virtual const InnerPlan& iteration() const = 0;
  /// Of its plans.
  virtual Index bytes() const = 0;
};

/// A method with short recurrences, whose whole iteration is one plan.
class RecurrenceCycle final : public Cycle {
 public:
  /// What the method adds to the system's own state.
  struct Recurrence {
    std::vector<Output> start, step;
    Untyped correction, residual;  ///< after a step
    Untyped is_sound;              ///< for each column: 0 if the step broke down
  };
  /// It is given `active`, which is 0 for the columns that must stay as they are.
  using Method = Recurrence (*)(const CycleSystem& system, const Untyped& active);

  RecurrenceCycle(const CycleSystem& system, Method method);

  void run() override;
  bool can_be_recorded() const override {
    return start_->can_be_recorded() && step_->can_be_recorded();
  }
  const InnerPlan& start() const override { return *start_; }
  const InnerPlan& iteration() const override { return *step_; }
  Index bytes() const override { return start_->bytes() + step_->bytes(); }

 private:
  const Queue& queue_;
  prelude::Loop iterations_;
  Untyped active_;
  std::unique_ptr<InnerPlan> start_, step_;
};

RecurrenceCycle::Recurrence conjugate_gradients(const CycleSystem& system, const Untyped& active);
RecurrenceCycle::Recurrence stabilized_biconjugate_gradients(const CycleSystem& system,
                                                             const Untyped& active);
std::unique_ptr<Cycle> gmres_cycle(const CycleSystem& system, Index restart);

}  // namespace dsl::detail
