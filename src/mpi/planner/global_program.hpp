// An expression as one machine would see it, with its gradients taken. Nothing in its graph depends
// on the rank, so all of them go on to make the same collective calls.
#pragma once

#include <vector>

#include "dsl/plan.hpp"
#include "mpi/patterns/row_pattern.hpp"
#include "planner/report/report.hpp"

namespace dsl::detail {

struct GlobalProgram {
  /// `reorders` lets chains of products take their cheapest order.
  GlobalProgram(std::span<const Output> written, const Ranks& ranks, bool reorders);

  Graph& graph() { return schedule.program.graph; }
  const std::vector<NodeId>& results() const { return schedule.rewritten; }

  /// The one object that stands for all equal partitions here, so that addresses compare.
  const Partitioning* interned(const Partitioning* partitioning);
  Distribution interned(const Distribution& of) { return {interned(of.rows), interned(of.cols)}; }
  /// Whether a partition gives this rank none.
  bool lacks_rows_here() const {
    return std::ranges::any_of(partitionings_,
                               [](const Partitioning* of) { return of->count() == 0; });
  }

  /// An input pattern is distributed, or else every rank has all of it.
  struct InputPattern {
    RowPatternPtr distributed;
    PatternPtr whole;
  };

  std::span<const Output> outputs;
  Schedule schedule;  ///< it has no steps
  Labels labels;
  Device device;
  bool was_reordered = false;
  /// Equal on ranks that were given the same operations and shapes.
  std::size_t fingerprint = 0;

  // By slot.
  std::vector<TermPtr> inputs, arguments;
  std::vector<InputPattern> patterns;

 private:
  std::vector<const Partitioning*> partitionings_;
};

}  // namespace dsl::detail
