// Which rows of a file a parser keeps.
#pragma once

#include <functional>

#include "dsl/detail/types.hpp"

namespace dsl::detail::io {

struct RowRange {
  Index size() const { return end - begin; }
  bool contains(Index row) const { return row >= begin && row < end; }

  Index begin = 0, end = 0;
};

/// Is told how many rows a file has, and picks those to keep. The parser's result has only those,
/// counted from 0, and its memory is in proportion to them.
using RowChoice = std::function<RowRange(Index rows)>;

inline RowRange all_rows(Index rows) { return {0, rows}; }

}  // namespace dsl::detail::io
