// The sweep: the target-neutral form of a fused kernel.
//
// A sweep visits each row of each matrix in a batch. A row has entries (a pattern's, or the
// columns of a wide dense grid) and features (the columns of narrow dense operands). Its body is a
// list of SSA values, each at the level at which it varies.
//
// A long row is cut into pieces. Reductions over entries then run in phases: each piece gives a
// partial result, and the partials are merged in order before the next phase reads them.
#pragma once

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <vector>

#include "dsl/detail/function.hpp"
#include "graph/reduction.hpp"
#include "ir/operand.hpp"

namespace dsl::detail {

/// The most features in a row. Wider dense rows are swept as a grid.
inline constexpr Index max_features = 2048;

/// A CPU kernel with a dense product keeps this many rows of each value at a time.
inline constexpr Index rows_of_products = 16;

enum class Level : std::uint8_t {
  uniform,  ///< the same for a whole matrix of the batch
  row,
  features,  ///< row x k
  entry,
  gathered,  ///< entry x k: part of the row of a dense operand that an entry's column names
  finish,    ///< known only after all rows
};

/// What a reduction or a store runs over.
struct Span {
  Level level = Level::uniform;
  Index width = 1;   ///< the most features
  int count = none;  ///< a place in `Sweep::feature_counts`, unless there are exactly that many

  bool operator==(const Span&) const = default;
};

/// A number of features that is an argument of the kernel, which is compiled for a range of them.
struct FeatureCount {
  Extent value;
  Index least = 1, most = 1;
  Index divisor = 1;  ///< of every count that the kernel serves
};

/// Counts are compiled in if they are powers of two, and otherwise only the next one is.
Index feature_capacity(Extent count);

/// What indexes one dimension of an operand.
enum class Coordinate : std::uint8_t {
  fixed,
  row,
  feature,
  column,  ///< the entry's column
  entry,   ///< the entry's place in the pattern
  mapped,  ///< that place, through the operand's index map
};

/// For a gather: the operand's index map holds indices of this width, which stand between the
/// coordinate and the operand's row.
enum class Ids : std::uint8_t { absent, narrow, wide };

struct Access {
  int operand = none;  ///< among the step's
  Coordinate row = Coordinate::fixed;
  Coordinate col = Coordinate::fixed;
  Ids ids = Ids::absent;

  bool by_id() const { return ids != Ids::absent; }
  bool uses(Coordinate coordinate) const { return row == coordinate || col == coordinate; }
  bool operator==(const Access&) const = default;
};

struct Value {
  enum class Code : std::uint8_t {
    load,
    noise,  ///< a hash of the access's position and the key operand
    band,   ///< 1 where the access's position is at most 0
    map,
    dot,  ///< for each entry, the sum over features of a row value times a gathered one
    /// For each feature, a reduction over entries of a gathered value, its last operand. A sum may
    /// have an entry value before that, which weighs it.
    accumulate,
    product,  ///< the features of its operand, times the small matrix that `access` names
    reduce,   ///< over `span`, to one value for the row
    total,    ///< a row value, over all rows and the batch
  };

  Code code = Code::load;
  Level level = Level::uniform;
  boost::container::static_vector<int, 3> operands = {};
  Access access = {};
  Function function = Function::copy;
  Monoid monoid = Monoid::sum;
  Span span = {};
  Span inner = {};  ///< of a product: its operand's
  int key = none;   ///< the operand that holds a noise's key

  /// For a sum whose terms are proportional to exp(x - m): the value m, the row's maximum. A piece
  /// may then use its own maximum, and the merge rescales. See `RowValue::relative_to`.
  int relative_to = none;
  int phase = 0;       ///< the last phase that this value depends on
  int partial = none;  ///< a reduction over entries or a total: its place among the partials

  bool is_weighted() const { return operands.size() == 2; }
  bool reduces_entries() const {
    return code == Code::accumulate || (code == Code::reduce && span.level == Level::entry);
  }
};

struct Store {
  int value = none;
  Access access;
  Span span;
};

/// A sum over rows for each feature. The runtime merges it into its operand.
struct ColumnSum {
  /// From one row of sums to the next. With weights, they are padded to whole vectors.
  Index pitch() const { return weights == none ? span.width : std::max<Index>(span.width, 16); }

  int value = none;
  int operand = none;
  Span span;
  /// If set, there is a row of sums for each feature of this value, which weighs their terms.
  int weights = none;
  Span weights_span = {};
  int partial = none;
};

/// `width` numbers at `offset` in each piece's, or each tile's, record of partial results.
struct Partial {
  Monoid monoid = Monoid::sum;
  Index offset = 0;
  Index width = 1;
  int phase = 0;
  int relative_to = none;  ///< the partial that holds the maximum
};

struct Domain {
  enum class Entries : std::uint8_t {
    absent,
    pattern,
    grid,
    values,  ///< one grid row, as long as the pattern has entries
  };

  bool on_pattern() const { return entries == Entries::pattern; }

  Entries entries = Entries::absent;
  PatternId pattern = no_pattern;
  Extent batch = 1;
  Extent rows = 0;
  Extent cols = 0;         ///< of a grid
  bool flat = false;       ///< the one row stands for all elements, and is reduced only into totals
  bool full_rows = false;  ///< the pattern's rows typically fill a warp
};

struct Sweep {
  DType dtype = DType::f32;
  Domain domain;
  std::vector<Value> values;
  std::vector<Store> stores;
  std::vector<ColumnSum> column_sums;
  std::vector<FeatureCount> feature_counts;

  /// If set, features are independent, and the kernel is run on a block of them at a time. Its one
  /// count is then the block's.
  bool in_blocks = false;
  bool samples_scattered_mask = false;  ///< which rules tiles out, as reports say
  std::vector<int> packed;  ///< gathered operands, whose block the runtime first copies into rows

  int phases = 1;                       ///< passes over the pieces of a long row
  std::vector<Partial> piece_partials;  ///< reductions over entries
  std::vector<Partial> tile_partials;   ///< totals and column sums

  /// Whether anything is stored or summed once for each row.
  bool has_row_results() const;
  /// Whether it multiplies by a small matrix, or makes one from two tall ones.
  bool has_dense_product() const;
  /// The span of so many features, whose count it adds if that is new.
  Span features(Extent count);
  /// That of a count which it has.
  Span span_with(Extent count) const;
  /// The most features that any value has.
  Index widest() const;
};

/// The numbers in one record of these partials.
Index record_width(const std::vector<Partial>& partials);

/// Drops unused values, then numbers the phases and lays out the partials.
void complete(Sweep& sweep);

}  // namespace dsl::detail
