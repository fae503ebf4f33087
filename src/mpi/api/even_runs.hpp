// How rows are divided among ranks unless the user says otherwise.
#pragma once

#include <algorithm>

#include "dsl/detail/types.hpp"

namespace dsl::detail {

/// Where a rank's run begins, and that of the rank before it ends.
inline Index even_cut(Index rows, Index ranks, Index rank) {
  return rows / ranks * rank + std::min(rank, rows % ranks);
}

}  // namespace dsl::detail
