// Building the patterns of a global program, or this rank's rows of them.
#pragma once

#include <map>

#include "dsl/errors.hpp"
#include "mpi/planner/global_program.hpp"

namespace dsl::detail {

/// What passed the checks where it was written, and yet cannot be distributed.
struct NotDistributable : Error {
  using Error::Error;
};

[[noreturn]] void refuse_to_distribute(std::string_view what);

class PatternShares {
 public:
  explicit PatternShares(GlobalProgram& global) : global_(global) {}

  /// Whether it is held by its rows or by its columns, as the inputs that it is made from are.
  Distribution holder_of(PatternId id);

  /// One that is made from no distributed input.
  PatternPtr whole(PatternId id);
  /// One that is held by these rows, or by none. It is remembered while its inputs live.
  RowPatternPtr own_rows(PatternId id, const Partitioning& rows) { return share(id, false, rows); }

 private:
  RowPatternPtr share(PatternId id, bool is_transposed, const Partitioning& rows);
  RowPatternPtr derived_share(const PatternFormula& given, bool is_transposed,
                              const Partitioning& rows);
  RowPatternPtr cut_share(PatternId id, bool is_transposed, const Partitioning& rows);

  GlobalProgram& global_;
  std::vector<Distribution> holders_;
  std::map<PatternId, PatternPtr> wholes_;
  std::map<std::tuple<PatternId, bool, const Partitioning*>, RowPatternPtr> shares_;
};

}  // namespace dsl::detail
