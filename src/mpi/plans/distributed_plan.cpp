// Binding and running one rank's share of a plan.
#include <chrono>

#include "api/binding.hpp"
#include "mpi/plans/joint_solve.hpp"
#include "mpi/plans/rank_report.hpp"
#include "mpi/plans/shared_arguments.hpp"
#include "support/parallel.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

/// A solve's plans are bound within that of the solve, by way of the solver, and borrow from it.
struct SolveInProgress {
  ScratchMemory& memory;
  int stage;
};

thread_local constinit const SolveInProgress* solve_being_bound = nullptr;

/// It counts what it gives.
class NewMemory final : public ArenaLender {
 public:
  /// `check(bytes)` may refuse so many more.
  NewMemory(Device device, std::function<void(Index)> check)
      : queue_(queue_for(device)), check_(std::move(check)) {}

  std::shared_ptr<void> lend(Index more) override {
    check_(more);
    std::shared_ptr<void> block = queue_.allocate(more, Contents::any);
    bytes += more;
    return block;
  }

  Index bytes = 0;

 private:
  const Queue& queue_;
  std::function<void(Index)> check_;
};

class BoundRankPlan final : public DistributedPlan {
 public:
  /// Collective.
  BoundRankPlan(RankPlan agreed, Options options, Use use)
      : plan_(std::move(agreed)),
        options_(std::move(options)),
        use_(use),
        limit_(options_.memory_limit),
        results_(plan_.global->device, [this](Index more) { check_room_for(more); }),
        temporaries_(plan_.global->device, [this](Index more) { check_room_for(more); }),
        borrowed_(solve_being_bound != nullptr
                      ? std::make_unique<ScratchMemory::Loan>(solve_being_bound->memory,
                                                              solve_being_bound->stage)
                      : nullptr),
        scratch_(borrowed_ ? static_cast<ArenaLender&>(*borrowed_) : temporaries_),
        memory_(plan_, scratch_, results_),
        arguments_(plan_.global->arguments),
        actions_(actions_of(plan_)),
        bound_(actions_.size()) {
    if (plan_.global->device.is_cuda()) plan_.ranks->connect(plan_.global->device);
    for (std::size_t place = 0; place < actions_.size(); ++place) {
      bind(actions_[place], bound_[place]);
      check_room_for(0);
    }
  }

  void run(bool is_profiled) override {
    using Clock = std::chrono::steady_clock;
    std::exception_ptr failure;
    arguments_.start_run();
    for (std::size_t place = 0; place < actions_.size(); ++place) {
      Bound& bound = bound_[place];
      if (!is_profiled) {
        carry_out(actions_[place], bound, nullptr, failure);
        continue;
      }
      const Clock::time_point start = Clock::now();
      carry_out(actions_[place], bound, &(bound.profile = {}), failure);
      bound.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    }
    arguments_.finish_run();
    if (failure) std::rethrow_exception(failure);
  }

  TermPtr result(std::size_t output) const override {
    return whole_tensor(*memory_.output(output), plan_.global->outputs[output].value->type,
                        plan_.program.outputs[output].shard);
  }

  Report report(bool with_profile) const override {
    return with_stack_room(stack_for_planning, [&] {
      return rank_report(plan_, steps(with_profile), bytes() - results_.bytes, with_profile);
    });
  }

  Index bytes() const override { return results_.bytes + temporaries_.bytes + step_bytes_; }

 private:
  /// An action has one of these, or none.
  struct Bound {
    std::vector<Output> assignments;
    std::unique_ptr<BoundPlan> stage;
    Transfer* transfer = nullptr;
    std::unique_ptr<DistributedIteration> solve;

    // Of the latest run that was profiled.
    Profile profile;
    double seconds = 0;
  };

  /// Memory that is set aside is not yet missing from what is free.
  void check_room_for(Index more) const {
    limit_.on(queue_for(plan_.global->device))
        .check(limit_.is_chosen() || plan_.global->device.is_cpu() ? saturating_sum(bytes(), more)
                                                                   : more,
               [] { return "this rank's share of the plan"; });
  }

  /// With the memory that is left, and that which a stage may borrow.
  Options inner_options() const {
    Options options = options_;
    if (options.memory_limit)
      *options.memory_limit -= static_cast<std::size_t>(bytes() - temporaries_.bytes);
    return options;
  }

  void bind(const Action& action, Bound& bound) {
    using enum Action::Kind;
    const Queue& queue = queue_for(plan_.global->device);
    switch (action.kind) {
      case compute: return bind_stage(action.index, bound);
      case start_exchange:
        return start_with(
            new_exchange(*plan_.ranks, queue, messages_of(plan_, memory_, action.index)), bound);
      case start_all_reduce:
        return start_with(
            new_all_reduce(*plan_.ranks, queue, partials_of(plan_, memory_, action.index)), bound);
      // They finish in the order that they start.
      case finish_exchange:
      case finish_all_reduce: bound.transfer = transfers_[finished_transfers_++].get(); break;
      case solve:
        bound.solve = bound_solve(action.index);
        step_bytes_ += bound.solve->workspace_bytes();
        break;
      case agree: break;
    }
  }

  void bind_stage(int stage, Bound& bound) {
    bound.assignments = memory_.assignments_of(stage);
    if (bound.assignments.empty()) return;
    ScratchMemory::Loan loan(scratch_, stage);
    bound.stage =
        std::make_unique<BoundPlan>(bound_plan(bound.assignments, inner_options(), use_, &loan));
    step_bytes_ += bound.stage->bytes();
  }

  void start_with(std::unique_ptr<Transfer> transfer, Bound& bound) {
    bound.transfer = transfers_.emplace_back(std::move(transfer)).get();
    step_bytes_ += bound.transfer->workspace_bytes();
  }

  std::unique_ptr<DistributedIteration> bound_solve(int index) {
    const SolveInProgress lender{scratch_, Stages::after(plan_.program.transfers[index].round)};
    const auto restore = [](const SolveInProgress** outer) { solve_being_bound = *outer; };
    const SolveInProgress* outer = std::exchange(solve_being_bound, &lender);
    const std::unique_ptr<const SolveInProgress*, decltype(restore)> until_return(&outer);
    return bind_joint_solve(plan_, memory_, index, inner_options());
  }

  /// After a failure, a rank goes on with its transfers, so that the others reach an agreement too.
  void carry_out(const Action& action, Bound& bound, Profile* profile,
                 std::exception_ptr& failure) {
    using enum Action::Kind;
    if (action.kind == agree) {
      if (failure) plan_.ranks->fail(failure);
      plan_.ranks->agree();
    } else if (action.kind == solve) {
      plan_.ranks->together([&] { bound.solve->run(); });
    } else {
      try {
        if (bound.transfer != nullptr) {
          const bool starts = action.kind == start_exchange || action.kind == start_all_reduce;
          starts ? bound.transfer->start() : bound.transfer->finish();
        } else if (bound.stage && !failure) {
          const Errand messages([this] { return advance_transfers(); });
          bound.stage->run(profile);
          arguments_.finish_stage();
        }
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
    }
  }

  /// Or else a neighbour with less to do meanwhile would wait for all of this rank's stage.
  bool advance_transfers() const {
    bool is_unfinished = false;
    for (const std::unique_ptr<Transfer>& transfer : transfers_)
      is_unfinished |= transfer->advance();
    return is_unfinished;
  }

  RankSteps steps(bool with_profile) const {
    std::vector<ActionFacts> all;
    for (const Bound& bound : bound_) {
      ActionFacts& own = all.emplace_back(ActionFacts{bound.stage.get()});
      if (with_profile) own = {own.stage, bound.profile, bound.seconds};
      if (bound.solve) {
        own.details = bound.solve->details();
        for (const SolvePhase& phase : bound.solve->phases())
          own.phases.emplace_back(phase.when,
                                  dynamic_cast<const BoundRankPlan&>(*phase.bound).steps(false));
      }
      if (bound.transfer != nullptr && plan_.global->device.is_cuda())
        own.details = {"by " + std::string(bound.transfer->route())};
    }
    return steps_of({plan_, memory_, options_, use_, actions_, all});
  }

  RankPlan plan_;
  Options options_;
  Use use_;
  MemoryLimit limit_;
  Index step_bytes_ = 0;  ///< what its steps have set aside for themselves
  NewMemory results_, temporaries_;
  std::unique_ptr<ScratchMemory::Loan> borrowed_;
  ScratchMemory scratch_;
  StageMemory memory_;
  SharedArguments arguments_;
  std::vector<Action> actions_;
  std::vector<std::unique_ptr<Transfer>> transfers_;
  std::size_t finished_transfers_ = 0;
  std::vector<Bound> bound_;
};

}  // namespace

std::unique_ptr<DistributedPlan> Communicator::bind(std::span<const Output> outputs,
                                                    const Options& options, Use use) const {
  std::unique_ptr<DistributedPlan> plan;
  together([&] {
    plan = std::make_unique<BoundRankPlan>(
        RankPlan::agreed(outputs, *this, options, solve_being_bound != nullptr), options, use);
  });
  return plan;
}

}  // namespace dsl::detail
