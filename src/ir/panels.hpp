// A row of a column-major matrix has one element in each cache line. So a CPU kernel takes a strip
// of rows at a time, and moves that part of such an operand through a row-major panel.
#pragma once

#include <vector>

#include "ir/step.hpp"

namespace dsl::detail {

/// Whether a matrix is column-major, and too large for its lines to last from one row to the next.
bool lies_crosswise(Extent rows, Extent cols, Extent row_stride, Extent col_stride);

struct Panel {
  Access access;
  Index pitch = 0;  ///< from one row to the next, in elements
};

struct Strips {
  /// One after another in a thread's scratch. An operand has at most one, as only one of its
  /// dimensions can be the one with a stride of 1.
  std::vector<Panel> panels;
  Index rows = 1;   ///< in a strip
  Index cols = 0;   ///< in a tile, if a grid is cut both ways
  Index bytes = 0;  ///< of all the panels
};

Strips strips_of(const StepPlan& step);

}  // namespace dsl::detail
