// All that one rank has decided about some outputs, before any memory is set aside.
#pragma once

#include <memory>

#include "mpi/planner/pattern_shares.hpp"
#include "mpi/planner/stages.hpp"

namespace dsl::detail {

struct RankPlan {
  /// This needs no other rank, and so it may lack what only they know.
  RankPlan(std::span<const Output> outputs, const Communicator& communicator,
           const Options& options, bool of_solver = false);

  /// Collective. It has that too.
  static RankPlan agreed(std::span<const Output> outputs, const Communicator& communicator,
                         const Options& options, bool of_solver);

  const Communicator* ranks;
  bool has_private_targets;  ///< those of a solver, which a failure may leave in any state
  std::unique_ptr<GlobalProgram> global;
  std::unique_ptr<PatternShares> patterns;
  RankProgram program;
  Stages stages;

 private:
  RankProgram localized(std::span<const Output> outputs, bool reorders);
  RankProgram scheduled(RankProgram local) const;
  std::uint64_t fingerprint() const;
  bool lacks_news_from_others() const;
};

}  // namespace dsl::detail
