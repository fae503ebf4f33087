// All that one rank has decided about some outputs, before any memory is set aside.
#pragma once

#include <memory>

#include "mpi/planner/pattern_shares.hpp"
#include "mpi/planner/stages.hpp"

namespace dsl::detail {

struct RankPlan {
  /// This needs no other rank, and so it may lack what only they know.
  RankPlan(std::span<const Output> outputs, const Communicator& communicator,
           const Options& options);

  /// Collective. It has that too.
  static RankPlan agreed(std::span<const Output> outputs, const Communicator& communicator,
                         const Options& options);

  const Communicator* ranks;
  std::unique_ptr<GlobalProgram> global;
  std::unique_ptr<PatternShares> patterns;
  RankProgram program;
  Stages stages;

 private:
  RankProgram localized(std::span<const Output> outputs, bool reorders);
  std::uint64_t fingerprint() const;
  bool lacks_news_from_others() const;
};

}  // namespace dsl::detail
