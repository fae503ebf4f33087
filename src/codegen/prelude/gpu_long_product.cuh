// The sum of the runs of a long dense product: see ir/long_products.hpp.
#pragma once

#include "codegen/prelude/gpu_built_in.cuh"

namespace dsl::detail::prelude {

// `in[0]` has a few runs for each matrix of `out`. They are added to the totals in `partials`,
// which hold `partial_count` earlier runs. A group of threads takes each element.
template <class T, class Threads>
inline void add_runs(const BuiltInArguments& args) {
  const long runs = args.in[0].batch / args.out.batch, groups = thread_count() / Threads::size;
  for (long n = thread_number() / Threads::size; n < stored_count(args.out); n += groups) {
    const Position at = stored_position(args.out, n);
    const double sum = reduce_terms<Sum, Threads>(
        runs, [&](long run) { return read<T>(args.in[0], at.k * runs + run, at.i, at.j); });
    if (!Threads::leads()) continue;
    args.partials[n] = args.partial_count == 0 ? sum : args.partials[n] + sum;
    write(args.out, at.k, at.i, at.j, T(args.partials[n]));
  }
}

}  // namespace dsl::detail::prelude
