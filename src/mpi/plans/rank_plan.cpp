#include "mpi/plans/rank_plan.hpp"

#include <boost/container_hash/hash.hpp>

#include "api/capture.hpp"
#include "api/tensors/tensors.hpp"
#include "mpi/planner/early_work.hpp"
#include "mpi/planner/localizer.hpp"
#include "mpi/planner/rounds.hpp"
#include "support/log.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

void check_targets(const RankProgram& program) {
  std::vector<Output> outputs;
  std::vector<const Term*> targets;
  for (const LocalOutput& output : program.outputs) {
    outputs.push_back({nullptr, output.target, output.rows});
    targets.push_back(output.target.get());
    if (output.target) check_assignment(*output.target, output.target->type, *output.target);
  }
  check_apart(outputs, targets);
}

}  // namespace

RankPlan::RankPlan(std::span<const Output> outputs, const Communicator& communicator,
                   const Options& options, bool of_solver)
    : ranks(&communicator),
      has_private_targets(of_solver),
      program(scheduled(localized(outputs, options.rewrite))),
      stages(program) {
  check_targets(program);
}

/// The order of products that is cheapest on one machine is taken if it can be distributed as well.
RankProgram RankPlan::localized(std::span<const Output> outputs, bool reorders) {
  return with_stack_room(stack_for_planning, [&] {
    global = std::make_unique<GlobalProgram>(outputs, *ranks, reorders);
    patterns = std::make_unique<PatternShares>(*global);
    try {
      Localizer localizer(*global, *patterns);
      RankProgram local = localizer.run();
      if (!global->was_reordered || !localizer.gathers_operands()) return local;
    } catch (const NotDistributable& error) {
      if (!global->was_reordered) throw Error(error.what());
      log_line(error.what());
    }
    return localized(outputs, false);
  });
}

RankProgram RankPlan::scheduled(RankProgram local) const {
  // A rank whose GPU has failed sends stale values, which must reach no target of the others.
  local.may_fail |= global->device.is_cuda() && !has_private_targets && !local.transfers.empty() &&
                    std::ranges::any_of(local.outputs,
                                        [](const LocalOutput& of) { return of.target != nullptr; });
  assign_rounds(local);
  return with_early_work(local);
}

RankPlan RankPlan::agreed(std::span<const Output> outputs, const Communicator& communicator,
                          const Options& options, bool of_solver) {
  RankPlan plan(outputs, communicator, options, of_solver);
  // One rank may have forgotten a halo that the others remember.
  if (!communicator.agree({plan.fingerprint(),
                           "the ranks are not running the same expression, with the same shapes "
                           "and solver settings",
                           plan.lacks_news_from_others()}))
    return plan;
  for (const std::shared_ptr<Halo>& halo : plan.program.exchanged_halos) halo->link();
  for (const RowPatternPtr& pattern : plan.program.counted_patterns) pattern->count_entries();
  plan.program = plan.scheduled(Localizer(*plan.global, *plan.patterns).run());
  plan.stages = Stages(plan.program);
  return plan;
}

std::uint64_t RankPlan::fingerprint() const {
  std::size_t hash = global->fingerprint;
  for (const PlannedTransfer& transfer : program.transfers) {
    boost::hash_combine(hash, transfer.form.index());
    boost::hash_combine(hash, transfer.round);
    boost::hash_combine(hash, program.shape_of(transfer.result).cols);
  }
  boost::hash_combine(hash, program.exchanged_halos.size());
  return hash;
}

bool RankPlan::lacks_news_from_others() const {
  return !std::ranges::all_of(program.exchanged_halos, &Halo::is_linked) ||
         !std::ranges::all_of(program.counted_patterns, [](const RowPatternPtr& of) {
           return of->global_entries().has_value();
         });
}

}  // namespace dsl::detail
