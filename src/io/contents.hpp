// What a parser finds in a file, before it becomes a tensor.
#pragma once

#include <variant>
#include <vector>

#include "dsl/detail/types.hpp"

namespace dsl::detail::io {

/// Entries in any order, counted from 0. Those that share a position add up.
template <class T>
struct EntryList {
  std::vector<Index> rows;
  std::vector<Index> cols;
  std::vector<T> values;

  void add(Index row, Index col, T value) {
    rows.push_back(row);
    cols.push_back(col);
    values.push_back(value);
  }
};

/// Every element, row by row.
template <class T>
using ElementList = std::vector<T>;

template <class T>
struct FileMatrix {
  Index rows = 0;
  Index cols = 0;
  std::variant<EntryList<T>, ElementList<T>> data;
};

}  // namespace dsl::detail::io
