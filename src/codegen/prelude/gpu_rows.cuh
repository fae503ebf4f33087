// Built-in kernels for lists of rows, sparse stacks, semirings and the largest of a row.
#pragma once

#include "codegen/prelude/gpu_built_in.cuh"
#include "codegen/prelude/tiles/top_list.hpp"

namespace dsl::detail::prelude {

// The place in a stored row of the first element whose column is at least `j`.
template <class T>
inline long first_place_from(const StoredRow<T>& row, long j) {
  if (!row.operand.offsets) return j;
  long first = 0;
  for (long last = row.count; first < last;) {
    const long middle = first + (last - first) / 2;
    const bool below = row.column(middle) < j;
    first = below ? middle + 1 : first;
    last = below ? last : middle;
  }
  return first;
}

// A thread takes each element of the rows that are in the list's order.
template <class From, class To, bool Puts, bool Adds>
inline void copy_listed_rows(const BuiltInArguments& args) {
  const BuiltInOperand &list = args.in[0], &from = args.in[1];
  for_elements(Puts ? from : args.out, [&](long k, long e, long j) {
    const StoredRow<To> listed(list, 0, e);
    if (listed.count == 0) return;
    const long i = listed.column(0);
    To value = To(read<From>(from, k, Puts ? e : i, j));
    if constexpr (Adds) value += read<To>(args.out, k, i, j);
    write(args.out, k, Puts ? i : e, j, value);
  });
}

template <class T>
inline void place_entries(const BuiltInArguments& args) {
  const BuiltInOperand& part = args.in[0];
  for (long n = thread_number() / 32; n < args.out.batch * part.rows; n += thread_count() / 32) {
    const long k = n / part.rows, i = n % part.rows;
    const StoredRow<T> from(part, k, i), to(args.out, k, args.corner_row + i);
    const long start = first_place_from(to, args.corner_col);
    for (long at = Warp::lane(); at < from.count; at += 32) to.set(start + at, from[at]);
  }
}

// The right factor is dense.
template <class T, class Reduce, class Combine, bool EmptyIsZero>
inline void multiply_over_semiring(const BuiltInArguments& args) {
  reduce_rows<T, Reduce, EmptyIsZero>(args, [&](const StoredRow<T>& row, long term, long, long j) {
    return Combine::combine(row[term], read<T>(args.in[1], row.k, row.column(term), j));
  });
}

// `Own` and `Other` are the places of those keys. See graph/semiring.hpp.
template <class T, class Combine, int Own, int Other, bool OfExtreme, bool Picks>
inline void multiply_chosen(const BuiltInArguments& args) {
  reduce_rows<T, Sum, false>(args, [&](const StoredRow<T>& row, long term, long at, long j) {
    const long k = row.k, inner = row.column(term);
    const StoredRow<T> right(args.in[1], k, inner);
    const long place = first_place_from(right, j);
    if (place == right.count || right.column(place) != j) return T(0);
    const T keys[] = {StoredRow<T>(args.in[2], k, row.i)[term],
                      StoredRow<T>(args.in[3], k, inner)[place],
                      StoredRow<T>(args.in[4], k, row.i)[at]};
    return chosen_term<Combine>(row[term] * right[place], keys[Own], keys[Other],
                                keys[3 - Own - Other], OfExtreme, Picks);
  });
}

// A warp looks through a row, and its first lane offers the few elements that may enter the list.
template <class T>
inline void keep_largest(const BuiltInArguments& args) {
  for_rows(args.out, [&](long k, long i) {
    const StoredRow<T> row(args.in[0], k, i);
    const GpuOperand& out = args.out.at;
    const TopList list{(double*)out.data + offset_of(out, k, i, 0), out.col, args.out.cols / 2};
    if (Warp::leads()) list.clear();
    for (long first = 0; first < row.count; first += 32) {
      const double worst = Warp::from_lane(Warp::leads() ? list.worst() : 0.0, 0);
      const long own = first + Warp::lane();
      unsigned offered = __ballot_sync(Warp::mask(), own < row.count && !(row[own] < worst));
      for (long at = first; Warp::leads() && offered != 0; ++at, offered >>= 1) {
        if (offered & 1) list.offer(row[at], double(row.column(at)));
      }
    }
  });
}

}  // namespace dsl::detail::prelude
