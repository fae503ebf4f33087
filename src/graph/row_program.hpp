// A computation on the stored elements of one row. Fused kernels and the built-in kernels of both
// devices are all derived from it.
#pragma once

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <vector>

#include "dsl/detail/function.hpp"
#include "dsl/errors.hpp"
#include "graph/reduction.hpp"

namespace dsl::detail {

struct RowValue {
  enum class Code : std::uint8_t { load, map, reduce };
  using Operands = boost::container::static_vector<int, 3>;

  Code code = Code::load;
  bool per_row = false;  ///< or else there is one for each element
  Operands operands = {};
  Function function = Function::copy;
  Monoid monoid = Monoid::sum;

  /// For a sum of terms that are proportional to exp(x - m): the value m, the row's maximum. Parts
  /// of the row can then be summed by their own maxima, and rescaled.
  int relative_to = -1;
};

/// The first value is the row, and the last is the result.
struct RowProgram {
  static constexpr int row = 0;
  static constexpr std::size_t most_values = 12;

  int map(Function function, const RowValue::Operands& operands) {
    const bool per_row = std::ranges::all_of(operands, [&](int id) { return values[id].per_row; });
    return add({RowValue::Code::map, per_row, operands, function});
  }
  int reduce(Monoid monoid, int terms, int relative_to = -1) {
    return add({RowValue::Code::reduce, true, {terms}, Function::copy, monoid, relative_to});
  }
  int result() const { return static_cast<int>(values.size()) - 1; }

  std::vector<RowValue> values = {RowValue{}};

 private:
  int add(const RowValue& value) {
    if (values.size() == most_values) throw Error("internal error: a row program is too long");
    values.push_back(value);
    return result();
  }
};

}  // namespace dsl::detail
