// Cuts a rank's program at its transfers into *stages*, each of which the local planner takes
// whole.
//
// Transfers go in rounds. A round has a stage before them, one that packs what they send, one while
// they are under way, and one after they finish. After the last round, one stage computes the
// replicated outputs, and one the rest.
#pragma once

#include <optional>

#include "mpi/planner/rank_program.hpp"

namespace dsl::detail {

/// Memory that passes a value from one stage to another, or to a transfer.
struct StageBuffer {
  Type type;
  PatternPtr pattern = nullptr;
  /// A row of each matrix follows the same row of the one before, so that rows travel in one piece.
  bool is_sent_by_rows = false;
  int first_stage = 0, last_stage = 0;
  int output = none;  ///< whose tensor it is, if it has no memory of its own
};

/// A run of a buffer's rows.
struct BufferRows {
  int buffer = none;
  Index first = 0, count = 0;
};

struct StageWrite {
  LocalId value;
  BufferRows to;
  PatternPtr places = nullptr;  ///< as in `Mending`
  int output = none;            ///< in place of a buffer
};

struct StagedTransfer {
  /// For each of its sources; a solve has none for an operand that is given.
  std::vector<BufferRows> sources;
  int result = none;  ///< a buffer
};

struct Stages {
  explicit Stages(const RankProgram& program);

  static int before(int round) { return 4 * round; }
  /// With a stage of its own, the local planner cannot compute the rows that are sent twice.
  static int packing(int round) { return 4 * round + 1; }
  static int during(int round) { return 4 * round + 2; }
  static int after(int round) { return 4 * round + 3; }
  /// It reads only leaves and all-reduces, and so is planned and rounded alike on every rank.
  int replicating() const { return before(rounds); }
  int last_computing() const { return replicating() + 1; }
  /// If the plan may fail, this one alone writes targets.
  int committing() const { return last_computing() + 1; }

  /// Where a stage finds a value that it does not compute, if anywhere.
  std::optional<BufferRows> stored_for(LocalId value, int stage) const {
    const Home& home = homes[value];
    if (stage == replicating() && !home.is_received) return {};
    return home.stage != none && home.stage < stage ? std::optional(home.place) : std::nullopt;
  }

  struct Home {
    BufferRows place;
    int stage = none;  ///< that writes it
    bool is_received = false;
  };

  int rounds = 0;
  std::vector<std::vector<StageWrite>> writes;  ///< by stage
  std::vector<StagedTransfer> transfers;
  std::vector<StageBuffer> buffers;
  std::vector<Home> homes;  ///< by value
};

}  // namespace dsl::detail
