// A computation on a matrix that is made a tile at a time, and never stored.
//
// A strip of rows goes through the tiles that its mask occupies, once in each phase. A reduction
// along the rows is finished when its phase ends, and later phases may read it.
#pragma once

#include <boost/container/static_vector.hpp>
#include <string>
#include <vector>

#include "dsl/detail/function.hpp"
#include "graph/basic_graph.hpp"
#include "graph/reduction.hpp"

namespace dsl::detail {

struct TileValue {
  enum class Code : std::uint8_t {
    load,   ///< of an input, which is 0 where it is sparse and stores nothing
    noise,  ///< from an input of positions, and one with the key
    band,   ///< from an input of positions
    dot,    ///< of a row of the first input and a row of the second
    map,
    cast,
    reduce,  ///< along the row, over the mask's entries
  };
  /// What it varies with. Only a load is ever the same down a whole column.
  enum class Level : std::uint8_t { uniform, row, column, entry };
  using List = boost::container::static_vector<int, 3>;

  Code code = Code::load;
  Level level = Level::entry;
  DType dtype = DType::f32;
  List operands = {};  ///< earlier values
  List inputs = {};    ///< places among the node's operands
  Function function = Function::copy;
  Monoid monoid = Monoid::sum;
  /// For a sum whose terms are proportional to exp(x - s), where s is a function of the largest x
  /// in the row: the value s. The sum then shares the phase of that maximum. It goes by the largest
  /// x so far, and is rescaled as that grows.
  int relative_to = -1;
  int phase = 0;  ///< the last that it depends on

  bool varies_along_row() const { return level >= Level::column; }
  /// Whether it is made for a whole tile at once, and not from other values.
  bool fills_tile() const { return level == Level::entry && operands.empty(); }
  bool operator==(const TileValue&) const = default;
};

struct TileResult {
  enum class Code : std::uint8_t {
    row,                 ///< a value for each row
    product,             ///< the matrix times `factor`
    transposed_product,  ///< its transpose times `factor`
    sample,              ///< its entries at the mask
    top,                 ///< the largest of each row: see `Op::row_top`
  };

  Code code = Code::row;
  int value = -1;
  int factor = -1;       ///< an input
  int relative_to = -1;  ///< as for a sum
  int scale = -1;        ///< a row value that multiplies the finished product
  int phase = 0;
};

/// The first input is all ones, with the matrix's shape and its mask's pattern. An input whose
/// batch is smaller has each member repeated.
struct TileProgram {
  std::string name;
  std::vector<TileValue> values;
  std::vector<TileResult> results;
};

/// What a `tiles` node computes.
struct TiledComputation {
  TileProgram program;
  std::vector<ValueType> further_results;
};

}  // namespace dsl::detail
