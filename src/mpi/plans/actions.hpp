// What a rank does in a run, in order.
#pragma once

#include "mpi/plans/stage_memory.hpp"

namespace dsl::detail {

struct Action {
  enum class Kind : std::uint8_t {
    compute,
    start_exchange,
    finish_exchange,
    start_all_reduce,
    finish_all_reduce,
    solve,
    agree,  ///< on whether any rank has failed so far
  };

  Kind kind;
  int index = none;  ///< of a stage, of an exchange or a solve, or of an all-reduce's round
};

std::vector<Action> actions_of(const RankPlan& plan);

Messages messages_of(const RankPlan& plan, const StageMemory& memory, int exchange);
std::vector<PartialResult> partials_of(const RankPlan& plan, const StageMemory& memory, int round);

}  // namespace dsl::detail
