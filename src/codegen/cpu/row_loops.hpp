// The loops that a CPU kernel runs for each row, and the values that it keeps between them.
#pragma once

#include <vector>

#include "ir/sweep.hpp"

namespace dsl::detail {

/// One pass over a row's entries or features.
struct RowLoop {
  Span span;
  int stage = 0;
  std::vector<int> body = {};      ///< values that it computes, in order
  std::vector<int> recalled = {};  ///< values that it reads from row buffers
  std::vector<int> reductions = {};
  std::vector<const Store*> stores = {};
  std::vector<const ColumnSum*> column_sums = {};
};

struct RowLoops {
  /// For each value: how many reductions and products lead to it. A loop of stage s
  /// runs after the row values of stage s.
  std::vector<int> stages;
  std::vector<bool> buffered;   ///< for each value: whether it is kept in a row buffer
  std::vector<Index> features;  ///< for each value of that level: how many its buffer holds
  std::vector<RowLoop> loops;   ///< by stage
  int last_stage = 0;
  /// Above 1, each stage is done for up to this many short rows before the next. A chain of
  /// reductions in one row is mostly waiting, and so the chains of several overlap.
  Index rows_in_step = 1;
};

RowLoops plan_row_loops(const Sweep& sweep);

}  // namespace dsl::detail
