// Appends values to a sweep's body, and works out their levels and phases.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "graph/row_program.hpp"
#include "ir/sweep.hpp"

namespace dsl::detail {

using ValueIds = boost::container::static_vector<int, 3>;

class SweepValues {
 public:
  explicit SweepValues(std::vector<Value>& values) : values_(values) {}

  int add(Value value);
  int map(Function function, const ValueIds& operands);
  int reduce(Monoid monoid, int operand, Span span);
  int total(Monoid monoid, int of_row);
  int dot(int of_row, int gathered, Span features);
  int accumulate(int weight, int gathered, Span features);
  int accumulate(Monoid monoid, int gathered, Span features);
  /// `of_row`, which has the `inner` features, times the matrix at `operand`.
  int product(int of_row, Span inner, int operand, Span features);
  /// The same value, repeated along the entries or features if it does not vary there.
  int spread(int id, Level level);
  int run(const RowProgram& program, int row, Span span);

 private:
  /// Entries as `weight * scale`, where the weight is exp(x - maximum) and the scale is the same
  /// for the whole row. Sums can take the weight and be scaled afterwards, in one phase.
  struct Normalized {
    int weight;
    int scale;
    int maximum;
  };

  std::optional<Normalized> normalized_form(int id, int depth);
  int add_sum(Value sum, int maximum);

  std::vector<Value>& values_;
  std::map<int, Normalized> normalized_;
};

}  // namespace dsl::detail
