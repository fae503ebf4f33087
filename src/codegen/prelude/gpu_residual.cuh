// What a product lost to rounding: a word of a * b - c, at the positions that c stores.
#pragma once

#include "codegen/prelude/compensated.hpp"
#include "codegen/prelude/gpu_built_in.cuh"

namespace dsl::detail::prelude {

// The terms of element `j` of `row` times `b`, which `Threads` share.
template <class Threads>
inline TripleSum compensated_dot(const StoredRow<double>& row, const BuiltInOperand& b, long j) {
  TripleSum sum;
  for (long term = Threads::lane(); term < row.count; term += Threads::size) {
    const StoredRow<double> other(b, row.k, row.column(term));
    long at = b.offsets ? 0 : j;
    for (long end = b.offsets ? other.count : j; at < end;) {
      const long middle = (at + end) / 2;
      other.column(middle) < j ? at = middle + 1 : end = middle;
    }
    if (at < other.count && other.column(at) == j)
      add_product<3>(sum.high, sum.middle, sum.low, row[term], other[at]);
  }
  for (int distance = Threads::size / 2; distance > 0; distance /= 2) {
    sum.add(TripleSum{Threads::from_partner(sum.high, distance),
                      Threads::from_partner(sum.middle, distance),
                      Threads::from_partner(sum.low, distance)});
  }
  return sum;
}

template <int Word>
inline void product_residuals(const BuiltInArguments& args) {
  for_rows(args.out, [&](long k, long i) {
    const StoredRow<double> row(args.in[0], k, i), rounded(args.in[2], k, i), out(args.out, k, i);
    if (out.count >= 32 || row.count < 32) {
      out.fill([&](long at) {
        return compensated_dot<Group<1>>(row, args.in[1], out.column(at))
            .residual(rounded[at], Word);
      });
      return;
    }
    for (long at = 0; at < out.count; ++at) {
      const TripleSum sum = compensated_dot<Warp>(row, args.in[1], out.column(at));
      if (Warp::leads()) out.set(at, sum.residual(rounded[at], Word));
    }
  });
}

}  // namespace dsl::detail::prelude
