// A row of a column-major matrix has one element in each cache line. So a CPU kernel takes a band
// of rows at a time, and moves that part of such an operand through a row-major panel on its stack.
#pragma once

#include <vector>

#include "ir/step.hpp"

namespace dsl::detail {

/// Whether a matrix is column-major, and too large for its lines to last from one row to the next.
bool lies_crosswise(Index rows, Index cols, Index row_stride, Index col_stride);

struct Panel {
  Access access;
  Index width = 0;
};

struct Bands {
  std::vector<Panel> panels;
  Index rows = 1;  ///< in a band
  Index cols = 0;  ///< in a tile, if a grid is cut both ways
};

Bands bands_of(const StepPlan& step);

}  // namespace dsl::detail
