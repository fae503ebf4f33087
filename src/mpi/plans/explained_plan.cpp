// The report on a plan that is not bound. It needs no other rank, and sets no memory aside.
#include <bit>

#include "mpi/plans/joint_solve.hpp"
#include "mpi/plans/rank_report.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

/// Addresses that are apart, and have no memory behind them.
class PretendedMemory final : public ArenaLender {
 public:
  std::shared_ptr<void> lend(Index more) override {
    constexpr Index page = 4096;
    bytes += more;
    return {std::shared_ptr<void>(),
            std::bit_cast<void*>(std::exchange(next_, next_ + (more / page + 1) * page))};
  }

  Index bytes = 0;

 private:
  Index next_ = Index{1} << 60;
};

struct ExplainedPlan {
  ExplainedPlan(std::span<const Output> outputs, const Communicator& ranks, const Options& options,
                Use use, PretendedMemory& addresses, bool of_solver = false)
      : plan(outputs, ranks, options, of_solver) {
    ScratchMemory scratch(addresses);
    const StageMemory memory(plan, scratch, addresses);
    const std::vector<Action> actions = actions_of(plan);
    std::vector<ActionFacts> facts(actions.size());
    for (std::size_t place = 0; place < actions.size(); ++place) {
      if (actions[place].kind != Action::Kind::solve) continue;
      const auto solve = bind_joint_solve(plan, memory, actions[place].index, options, &addresses);
      // A solve's plans take turns in their buffers.
      const Index before = addresses.bytes;
      Index most = before;
      for (const SolvePhase& phase : solve->phases()) {
        addresses.bytes = before;
        facts[place].phases.emplace_back(
            phase.when,
            ExplainedPlan(phase.assignments, ranks, phase.options, Use::repeatedly, addresses, true)
                .steps);
        most = std::max(most, addresses.bytes);
      }
      addresses.bytes = most;
    }
    steps = steps_of({plan, memory, options, use, actions, facts});
    result_bytes = memory.result_bytes();
  }

  RankPlan plan;
  RankSteps steps;
  Index result_bytes;
};

}  // namespace

Report Communicator::explain(std::span<const Output> outputs, const Options& options,
                             Use use) const {
  return with_stack_room(stack_for_planning, [&] {
    PretendedMemory addresses;
    ExplainedPlan explained(outputs, *this, options, use, addresses);
    return rank_report(explained.plan, std::move(explained.steps),
                       addresses.bytes - explained.result_bytes, false);
  });
}

}  // namespace dsl::detail
