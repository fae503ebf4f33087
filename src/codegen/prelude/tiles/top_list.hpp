// The largest elements of a row so far, on every target.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

// A heap of (value, column) pairs with the worst on top, kept in a row of the result. NaN is larger
// than any number, and ties go to the lower column. A place that is not taken has column infinity.
struct TopList {
  void clear() const {
    for (long place = 0; place < count; ++place) put(place, -math::unbounded, math::unbounded);
  }

  double worst() const { return value(0); }

  void offer(double x, double j) const {
    if (!ranks_before(x, j, 0)) return;
    long place = 0;
    for (long child = 1; child < count; place = child, child = 2 * child + 1) {
      if (child + 1 < count && ranks_before(value(child), column(child), child + 1)) ++child;
      if (!ranks_before(x, j, child)) break;
      put(place, value(child), column(child));
    }
    put(place, x, j);
  }

  bool ranks_before(double x, double j, long place) const {
    const double other = value(place);
    if ((x != x) != (other != other)) return x != x;
    return x > other || (!(x < other) && j < column(place));
  }

  double value(long place) const { return pairs[2 * place * stride]; }
  double column(long place) const { return pairs[(2 * place + 1) * stride]; }
  void put(long place, double x, double j) const {
    pairs[2 * place * stride] = x;
    pairs[(2 * place + 1) * stride] = j;
  }

  double* pairs;
  long stride, count;
};

}  // namespace dsl::detail::prelude
