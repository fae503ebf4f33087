// Appends values to a tile program, and works out their levels and phases.
#pragma once

#include <optional>
#include <vector>

#include "graph/tile_program.hpp"

namespace dsl::detail {

class TileValues {
 public:
  /// Equal values have one number.
  int add(TileValue value);
  int map(Function function, const TileValue::List& operands);
  int cast(DType dtype, int operand);
  int reduce(Monoid monoid, int terms);
  TileResult result(TileResult::Code code, int value, int factor = -1);

  /// Without the values that no result needs.
  TileProgram finished(std::vector<TileResult> results) const;

 private:
  /// Entries as `weight * scale`, where the weight is proportional to exp(x - shift), and the
  /// scale, if there is one, is a softmax's for the whole row.
  struct Exponential {
    int weight;
    int shift;
    int scale = -1;
  };

  std::optional<Exponential> as_exponential(int id, int depth);
  std::optional<int> shift_under(const TileValue& exponential) const;
  TileValue::Level level_of(const TileValue::List& operands) const;

  std::vector<TileValue> values_;
};

}  // namespace dsl::detail
