// The memory that steps read and write, as the planner describes it.
#pragma once

#include <cstdint>
#include <tuple>

#include "graph/machine.hpp"
#include "graph/patterns/pattern_table.hpp"

namespace dsl::detail {

inline constexpr int none = -1;

struct Buffer {
  enum class Role : std::uint8_t {
    input,           ///< `slot` is the input's
    number,          ///< `slot` is the argument's
    random_key,      ///< `slot` is the argument's
    solver,          ///< `slot` is the argument's, or none if a step makes it
    constant,        ///< holds `value`
    count,           ///< holds the number of elements of `counted`
    output,          ///< `slot` is the output's: a new tensor or a target
    further_result,  ///< such as a factor's codes; it outlives the run
    temporary,       ///< `slot` is its place in the arena, or none if no step uses it
  };

  Role role = Role::temporary;
  int slot = none;
  DType dtype = DType::f32;
  Extents shape;
  PatternId pattern = no_pattern;
  double value = 0;
  Extents counted = {};
};

/// For each entry of `to`, the entry of `from` that holds its value, or -1. Position (i, j) of
/// `to` is (i + row, j + col) of `from`, or (j, i) if transposed.
///
/// Or else the indices of the list `from`: for each entry of `to`, the one that its column names,
/// and with no `to`, each in turn.
struct IndexMapFormula {
  PatternId from = no_pattern;
  PatternId to = no_pattern;
  bool transposed = false;
  Extent row = 0;
  Extent col = 0;
  bool of_list = false;

  auto key() const {
    return std::tuple(from, to, transposed, KeyExtent{row}, KeyExtent{col}, of_list);
  }
  bool operator<(const IndexMapFormula& other) const { return key() < other.key(); }
};

/// A view of a buffer. Strides are 0 along extents of 1, so that it broadcasts.
struct Operand {
  int buffer = none;  ///< none for a generator's positions, which are a layout alone
  DType dtype = DType::f32;
  Extents shape;
  PatternId pattern = no_pattern;
  Strides layout;
  int index_map = none;
  bool is_transposed = false;  ///< by its index map, which thus names its entries in no order
  bool aligned = true;         ///< as its buffer's `Placement` says
  bool on_host = false;        ///< on a GPU: a constant that each launch passes by value

  // A sparse buffer holds one plane of values for each matrix. Its entry count is known only
  // when the plan is bound, so the offset and batch stride are completed then.
  bool in_planes = false;
  Extent first_plane = 0;

  bool operator==(const Operand&) const = default;
};

}  // namespace dsl::detail
