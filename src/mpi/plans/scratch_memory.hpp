// Memory that a plan needs only during a run. Its buffers, the temporaries of its stages and the
// plans of its solves all share it, as far as they are not in use together.
#pragma once

#include <set>
#include <vector>

#include "runtime/plans/bindings.hpp"

namespace dsl::detail {

class ScratchMemory {
 public:
  /// `source` gives it new blocks.
  explicit ScratchMemory(ArenaLender& source) : source_(source) {}

  /// It holds a value from one stage to another. All such must be taken before any loan.
  std::shared_ptr<void> keep(Index bytes, int first_stage, int last_stage);

  /// The blocks that one user has for one stage. Users of the same stage must take turns.
  class Loan final : public ArenaLender {
   public:
    Loan(ScratchMemory& memory, int stage) : memory_(memory), stage_(stage) {}
    std::shared_ptr<void> lend(Index bytes) override;

   private:
    ScratchMemory& memory_;
    int stage_;
    std::set<std::size_t> taken_;
  };

 private:
  struct Block {
    bool is_free(int first_stage, int last_stage) const;

    std::shared_ptr<void> memory;
    Index bytes;
    std::vector<std::pair<int, int>> kept = {};
  };

  /// The smallest that is large enough and `is_usable`, or else a new one.
  template <class IsUsable>
  std::size_t block_for(Index bytes, const IsUsable& is_usable);

  ArenaLender& source_;
  std::vector<Block> blocks_;
};

}  // namespace dsl::detail
