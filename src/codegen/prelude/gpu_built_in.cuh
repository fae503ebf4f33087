// One plain kernel for each primitive, for any shape, stride and index width.
#pragma once

#include "codegen/prelude/gpu_abi.hpp"
#include "codegen/prelude/gpu_group.cuh"

namespace dsl::detail::prelude {

using Warp = Group<32>;

inline long thread_number() { return long(blockIdx.x) * blockDim.x + threadIdx.x; }
inline long thread_count() { return long(gridDim.x) * blockDim.x; }

inline long index_at(const void* indices, bool wide, long at) {
  return wide ? ((const long*)indices)[at] : ((const int*)indices)[at];
}

inline long offset_of(const GpuOperand& at, long k, long i, long j) {
  return k * at.batch + i * at.row + j * at.col;
}

template <class T>
inline T read(const BuiltInOperand& operand, long k, long i, long j) {
  return operand.on_host ? T(operand.at.number)
                         : ((const T*)operand.at.data)[offset_of(operand.at, k, i, j)];
}

template <class T>
inline void write(const BuiltInOperand& operand, long k, long i, long j, T value) {
  ((T*)operand.at.data)[offset_of(operand.at, k, i, j)] = value;
}

struct Position {
  long k, i, j;
};

// A sparse operand's values count as a column.
inline long stored_count(const BuiltInOperand& of) {
  return of.batch * (of.offsets ? of.entries : of.rows * of.cols);
}

inline Position stored_position(const BuiltInOperand& of, long n) {
  const long rows = of.offsets ? of.entries : of.rows, cols = of.offsets ? 1 : of.cols;
  return {n / cols / rows, n / cols % rows, n % cols};
}

// Calls `body(k, i, j)` for each stored element, a thread to each.
template <class Body>
inline void for_elements(const BuiltInOperand& like, Body body) {
  for (long n = thread_number(); n < stored_count(like); n += thread_count()) {
    const Position at = stored_position(like, n);
    body(at.k, at.i, at.j);
  }
}

// Calls `body(k, i)` for each row, a warp to each.
template <class Body>
inline void for_rows(const BuiltInOperand& like, Body body) {
  for (long n = thread_number() / 32; n < like.batch * like.rows; n += thread_count() / 32) {
    body(n / like.rows, n % like.rows);
  }
}

// The stored elements of one row, dense or sparse.
template <class T>
struct StoredRow {
  StoredRow(const BuiltInOperand& of, long matrix, long row)
      : operand(of),
        k(matrix),
        i(row),
        begin(of.offsets ? index_at(of.offsets, of.wide, row) : 0),
        count(of.offsets ? index_at(of.offsets, of.wide, row + 1) - begin : of.cols) {}

  long column(long at) const {
    return operand.offsets ? index_at(operand.columns, operand.wide, begin + at) : at;
  }
  T operator[](long at) const {
    return operand.offsets ? read<T>(operand, k, begin + at, 0) : read<T>(operand, k, i, at);
  }
  void set(long at, T value) const {
    operand.offsets ? write(operand, k, begin + at, 0, value) : write(operand, k, i, at, value);
  }

  // The lanes of a warp share the elements.
  template <class Element>
  void fill(Element element) const {
    for (long at = Warp::lane(); at < count; at += 32) set(at, element(at));
  }

  const BuiltInOperand& operand;
  long k, i, begin, count;
};

template <class Op, class Threads, class Term>
inline double reduce_terms(long count, Term term) {
  double x = Op::identity;
  for (long at = Threads::lane(); at < count; at += Threads::size)
    x = Op::combine(x, double(term(at)));
  return Threads::template reduce<Op>(x);
}

template <class To, class From>
inline void convert_elements(const BuiltInArguments& args) {
  for_elements(args.out, [&](long k, long i, long j) {
    write(args.out, k, i, j, To(read<From>(args.in[0], k, i, j)));
  });
}

// Operands that the function lacks repeat the first.
template <class T, class F>
inline void map_elements(const BuiltInArguments& args, F function) {
  for_elements(args.out, [&](long k, long i, long j) {
    const auto in = [&](int place) { return read<T>(args.in[place], k, i, j); };
    write<T>(args.out, k, i, j, function(in(0), in(1), in(2)));
  });
}

template <class T, class Element>
inline void fill_by_position(const BuiltInArguments& args, Element element) {
  for_rows(args.out, [&](long k, long i) {
    const StoredRow<T> row(args.out, k, i);
    row.fill([&](long at) { return element(k, i, row.column(at)); });
  });
}

template <class T>
inline void sample_elements(const BuiltInArguments& args) {
  fill_by_position<T>(args, [&](long k, long i, long j) { return read<T>(args.in[0], k, i, j); });
}

template <class T, bool Noise>
inline void generate_elements(const BuiltInArguments& args) {
  fill_by_position<T>(args, [&](unsigned long k, unsigned long i, unsigned long j) {
    const GpuOperand& at = args.in[0].at;
    const unsigned long position = at.offset + k * at.batch + i * at.row + j * at.col;
    return Noise ? T(math::noise(*(const unsigned long long*)args.in[1].at.data, position))
                 : T(long(position) <= 0);
  });
}

template <class T>
inline void realign_elements(const BuiltInArguments& args) {
  for_elements(args.out, [&](long k, long entry, long) {
    const long source = index_at(args.in[0].at.map, args.in[0].wide, entry);
    write<T>(args.out, k, entry, 0, source < 0 ? T(0) : read<T>(args.in[0], k, source, 0));
  });
}

// Combines each entry of a sparse part into the entry of the result that the index map names.
template <class T, class F>
inline void paste_entries(const BuiltInArguments& args, F function) {
  for_elements(args.in[0], [&](long k, long entry, long) {
    const long to = index_at(args.out.at.map, args.out.wide, entry);
    write<T>(args.out, k, to, 0,
             function(read<T>(args.out, k, to, 0), read<T>(args.in[0], k, entry, 0)));
  });
}

template <class T>
inline void densify_elements(const BuiltInArguments& args) {
  for_rows(args.out, [&](long k, long i) {
    const StoredRow<T> from(args.in[0], k, i), to(args.out, k, i);
    to.fill([](long) { return T(0); });
    Warp::sync();
    for (long at = Warp::lane(); at < from.count; at += 32) to.set(from.column(at), from[at]);
  });
}

// Each block leaves a partial result for `finish_total`.
template <class T, class Op>
inline void start_total(const BuiltInArguments& args) {
  double x = Op::identity;
  for_elements(args.in[0], [&](long k, long i, long j) {
    x = Op::combine(x, double(read<T>(args.in[0], k, i, j)));
  });
  x = reduce_block<Op>(x);
  if (threadIdx.x == 0) args.partials[blockIdx.x] = x;
}

template <class T, class Op>
inline void finish_total(const BuiltInArguments& args) {
  const double x = reduce_records<Op>(args.partials, args.partial_count, 1);
  if (threadIdx.x == 0) write(args.out, 0, 0, 0, T(x));
}

// Sums down the rows, or else across the batch. Neighbouring threads take neighbouring results, so
// loads coalesce. Few results share their terms among chunks, which `finish_sums` adds in order.
template <class T, bool OverRows>
inline void start_sums(const BuiltInArguments& args) {
  const BuiltInOperand& a = args.in[0];
  const long terms = OverRows ? a.rows : a.batch, chunks = args.partial_count;
  const long results = stored_count(args.out), each = (terms + chunks - 1) / chunks;
  for (long n = thread_number(); n < chunks * results; n += thread_count()) {
    const auto [k, i, j] = stored_position(args.out, n % results);
    const long first = n / results * each, last = first + each < terms ? first + each : terms;
    double x = 0;
    for (long term = first; term < last; ++term)
      x += OverRows ? read<T>(a, k, term, j) : read<T>(a, term, i, j);
    if (chunks == 1) {
      write(args.out, k, i, j, T(x));
    } else {
      args.partials[n] = x;
    }
  }
}

template <class T>
inline void finish_sums(const BuiltInArguments& args) {
  const long results = stored_count(args.out);
  for (long n = thread_number() / 32; n < results; n += thread_count() / 32) {
    const double x = reduce_terms<Sum, Warp>(
        args.partial_count, [&](long chunk) { return args.partials[chunk * results + n]; });
    const auto [k, i, j] = stored_position(args.out, n);
    if (Warp::leads()) write(args.out, k, i, j, T(x));
  }
}

// Sets each stored element of the result, at place `at` and column j of row i, to the reduction
// over that row of the first operand of `term(row, its place, at, j)`. Lanes share the terms or the
// results, whichever are more.
template <class T, class Op, bool EmptyIsZero, class Term>
inline void reduce_rows(const BuiltInArguments& args, Term term) {
  for_rows(args.out, [&](long k, long i) {
    const StoredRow<T> row(args.in[0], k, i), out(args.out, k, i);
    const auto terms_of = [&](long at) {
      return [&, at, j = out.column(at)](long place) { return term(row, place, at, j); };
    };
    if (EmptyIsZero && row.count == 0) return out.fill([](long) { return T(0); });
    if (out.count >= 32 || out.count >= row.count) {
      out.fill([&](long at) { return T(reduce_terms<Op, Group<1>>(row.count, terms_of(at))); });
      return;
    }
    for (long at = 0; at < out.count; ++at) {
      const double x = reduce_terms<Op, Warp>(row.count, terms_of(at));
      if (Warp::leads()) out.set(at, T(x));
    }
  });
}

template <class T>
inline void multiply_rows(const BuiltInArguments& args) {
  reduce_rows<T, Sum, false>(args, [&](const StoredRow<T>& row, long term, long, long j) {
    return row[term] * read<T>(args.in[1], row.k, row.column(term), j);
  });
}

template <class T>
inline void sample_dots(const BuiltInArguments& args) {
  reduce_rows<T, Sum, false>(args, [&](const StoredRow<T>& row, long term, long, long j) {
    return row[term] * read<T>(args.in[1], row.k, j, row.column(term));
  });
}

}  // namespace dsl::detail::prelude
