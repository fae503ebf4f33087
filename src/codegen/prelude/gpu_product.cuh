// The numeric phase of sparse times sparse. No two threads add to one sum at once, and terms are
// added in double in a fixed order, so results repeat without atomics.
#pragma once

#include "codegen/prelude/gpu_sweep.cuh"

namespace dsl::detail::prelude {

// One matrix of a sparse operand.
template <class T, class I>
struct Csr {
  Csr(const BuiltInOperand& of, long batch)
      : operand(of),
        offsets((const I*)of.offsets),
        columns((const I*)of.columns),
        first_value(batch * of.at.batch) {}

  T& stored(long entry) const {
    return ((T*)operand.at.data)[first_value + entry * operand.at.row];
  }
  double value(long entry) const { return operand.on_host ? T(operand.at.number) : stored(entry); }

  const BuiltInOperand& operand;
  const I *offsets, *columns;
  long first_value;
};

// The first place in [first, last) that holds at least `key`, or `last`.
template <class I, class Place>
inline Place first_from(const I* sorted, Place first, Place last, long key) {
  while (first < last) {
    const Place middle = first + (last - first) / 2;
    const bool below = sorted[middle] < key;
    first = below ? middle + 1 : first;
    last = below ? last : middle;
  }
  return first;
}

// Some neighbouring entries of a row of the result, in shared memory.
template <class Threads, class C, class Reduce, class Combine>
struct Window {
  static constexpr int capacity = 8 * Threads::size;

  void add_term(int n, double weight, double value) const {
    sums[n] = Reduce::combine(sums[n], Combine::combine(weight, value));
  }

  // Adds `weight` times entries [first, last) of one row, whose columns differ. The threads share
  // whichever is shorter, and search the other.
  template <class Right>
  void add(double weight, const Right& b, long first, long last) const {
    if (last - first <= 4 * count) {
      for (long entry = first + Threads::lane(); entry < last; entry += Threads::size) {
        const int n = first_from(columns, 0, count - 1, b.columns[entry]);
        if (columns[n] == b.columns[entry]) add_term(n, weight, b.value(entry));
      }
    } else {
      for (int n = Threads::lane(); n < count; n += Threads::size) {
        const long entry = first_from(b.columns, first, last - 1, columns[n]);
        if (b.columns[entry] == columns[n]) add_term(n, weight, b.value(entry));
      }
    }
    Threads::sync();
  }

  // Each thread finds the part of one row of `b` that the window spans, and all then add each part.
  template <class Left, class Right>
  void add_row(const Left& a, const Right& b, long i) const {
    const long end = a.offsets[i + 1];
    for (long base = a.offsets[i]; base < end; base += Threads::size) {
      long first = 0, last = 0;
      double weight = 0;
      if (const long entry = base + Threads::lane(); entry < end) {
        const long k = a.columns[entry];
        first = first_from(b.columns, long(b.offsets[k]), long(b.offsets[k + 1]), columns[0]);
        last = first_from(b.columns, first, long(b.offsets[k + 1]), long(columns[count - 1]) + 1);
        weight = a.value(entry);
      }
      for (int lane = 0; lane < Threads::size && base + lane < end; ++lane) {
        const long from = Threads::from_lane(first, lane), to = Threads::from_lane(last, lane);
        if (from < to) add(Threads::from_lane(weight, lane), b, from, to);
      }
    }
  }

  C* columns;
  double* sums;
  int count;
};

// A group of threads takes a row of the result, or a piece of a long one, a window at a time.
template <class T, class Threads, class A, class B, class C, class Reduce, class Combine>
inline void product_by_rows(const ProductArguments& args) {
  using Stretch = Window<Threads, C, Reduce, Combine>;
  constexpr int capacity = Stretch::capacity, groups = threads_per_block / Threads::size;
  __shared__ C columns[groups][capacity];
  __shared__ double sums[groups][capacity];
  const int group = threadIdx.x / Threads::size;
  for (Items<Threads, true> items(args.work); items.more(); items.advance()) {
    const Item item = items.template of_pattern<C>();
    const Csr<T, C> c(args.c, item.batch);
    for (long first = item.begin, left = item.count; left > 0;
         first += capacity, left -= capacity) {
      const Stretch window{columns[group], sums[group], left < capacity ? int(left) : capacity};
      for (int n = Threads::lane(); n < window.count; n += Threads::size) {
        window.columns[n] = c.columns[first + n];
        window.sums[n] = Reduce::identity;
      }
      Threads::sync();
      window.add_row(Csr<T, A>(args.a, item.batch), Csr<T, B>(args.b, item.batch), item.row);
      for (int n = Threads::lane(); n < window.count; n += Threads::size)
        c.stored(first + n) = T(window.sums[n]);
      Threads::sync();
    }
  }
}

// Calls `add(term)` for this thread's share of the terms that two rows have in common.
template <class Threads, class Short, class Long, class Add>
inline void search_longer(const Short& a, long i, const Long& x, long j, Add add) {
  long found = x.offsets[j];
  const long end = x.offsets[j + 1];
  for (long entry = long(a.offsets[i]) + Threads::lane(); entry < a.offsets[i + 1];
       entry += Threads::size) {
    found = first_from(x.columns, found, end, a.columns[entry]);
    if (found < end && x.columns[found] == a.columns[entry]) add(a.value(entry) * x.value(found));
  }
}

// A group of threads takes an entry of the mask, so a long row of it is spread over many.
template <class T, class Threads, class A, class B, class C, bool Summed>
inline void product_by_dots(const ProductArguments& args) {
  const long groups = long(gridDim.x) * blockDim.x / Threads::size, entries = args.c.entries;
  double total = 0;
  for (long n = (long(blockIdx.x) * blockDim.x + threadIdx.x) / Threads::size;
       n < args.c.batch * entries; n += groups) {
    const Csr<T, A> a(args.a, n / entries);
    const Csr<T, B> x(args.b, n / entries);
    const Csr<T, C> mask(args.c, n / entries);
    const long entry = n % entries, i = first_from(mask.offsets, 0L, args.c.rows, entry + 1) - 1,
               j = mask.columns[entry];
    double dot = 0;
    const auto add = [&](double term) { Summed ? total += mask.value(entry)* term : dot += term; };
    if (a.offsets[i + 1] - a.offsets[i] <= x.offsets[j + 1] - x.offsets[j]) {
      search_longer<Threads>(a, i, x, j, add);
    } else {
      search_longer<Threads>(x, j, a, i, add);
    }
    if constexpr (!Summed) {
      dot = Threads::template reduce<Sum>(dot);
      if (Threads::leads()) mask.stored(entry) = T(dot);
    }
  }
  if constexpr (Summed) {
    total = reduce_block<Sum>(total);
    if (threadIdx.x == 0) args.partials[blockIdx.x] = total;
  }
}

template <class T>
inline void finish_product_sum(const ProductArguments& args) {
  const double total = reduce_records<Sum>(args.partials, args.partial_count, 1);
  if (threadIdx.x == 0) *(T*)args.total = T(total);
}

}  // namespace dsl::detail::prelude
