// The numeric phase of sparse times sparse. No two threads add to one sum at once, and terms are
// added in double in a fixed order, so results repeat without atomics.
#pragma once

#include "codegen/prelude/sparse_products/gpu_terms.cuh"
#include "codegen/prelude/sparse_products/product_abi.hpp"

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

template <class C>
struct WindowMemory {
  C columns[threads_per_block * window_entries_per_thread];
  double sums[threads_per_block * window_entries_per_thread];
  double weights[threads_per_block];
};

// A row of the result, or a piece of a long one.
struct ResultEntries {
  long row, begin, count;
};

// The sums of those entries, in a team's share of the block's memory.
template <class Team, class B, class C, class Reduce, class Combine>
struct SumWindow {
  using RowTerms = Terms<Team, B>;
  using Count = typename RowTerms::Count;

  SumWindow(WindowMemory<C>& memory, TermTable<B>& terms, ResultEntries of)
      : table(terms),
        columns(memory.columns + first_thread_of<Team>() * window_entries_per_thread),
        sums(memory.sums + first_thread_of<Team>() * window_entries_per_thread),
        weights(memory.weights + first_thread_of<Team>()),
        entries(of),
        count(int(of.count)) {}

  template <class T, class A>
  void compute(const Csr<T, A>& a, const Csr<T, B>& b, const Csr<T, C>& c) const {
    for (int n = Team::lane(); n < count; n += Team::size) {
      columns[n] = c.columns[entries.begin + n];
      sums[n] = Reduce::identity;
    }
    Team::sync();
    const Range cols{columns[0], long(columns[count - 1]) + 1};
    const long end = a.offsets[entries.row + 1];
    for (long base = a.offsets[entries.row]; base < end; base += Team::size) {
      Range own = {};
      if (const long entry = base + Team::lane(); entry < end) {
        own = entries_within(b.offsets, b.columns, a.columns[entry], cols);
        weights[Team::lane()] = a.value(entry);
      }
      add(RowTerms(table, own), b);
      Team::sync();
    }
    for (int n = Team::lane(); n < count; n += Team::size) c.stored(entries.begin + n) = T(sums[n]);
    Team::sync();
  }

  // Terms are loaded and placed all at once. Only the additions take turns, a source at a time.
  template <class T>
  void add(const RowTerms& terms, const Csr<T, B>& b) const {
    int source = 0;
    for (Count base = 0; base < terms.count; base += RowTerms::in_flight) {
      Slice<C, terms_in_flight> cols;
      Slice<double, terms_in_flight> values;
#pragma unroll
      for (int n = 0; n < terms_in_flight; ++n) {
        cols[n] = -1;
        values[n] = 0;
        if (const Count term = RowTerms::own_term(base, n); term < terms.count) {
          const Count entry = terms.entry_of(term, terms.source_of(term));
          cols[n] = C(b.columns[entry]);
          values[n] = b.value(entry);
        }
      }
      const Slice<int, terms_in_flight> places = places_of(cols);
#pragma unroll
      for (int n = 0; n < terms_in_flight; ++n) {
        const Count term = RowTerms::own_term(base, n), first = term - Team::lane();
        const bool is_wanted = columns[places[n]] == cols[n];
        for (Count next = first; next < first + Team::size && next < terms.count;
             next = terms.ends[source]) {
          while (terms.ends[source] <= next) ++source;
          if (is_wanted && term >= next && term < terms.ends[source]) {
            sums[places[n]] =
                Reduce::combine(sums[places[n]], Combine::combine(weights[source], values[n]));
          }
          Team::sync();
        }
      }
    }
  }

  // Where each column is, if it is there at all. All threads take the same steps.
  Slice<int, terms_in_flight> places_of(const Slice<C, terms_in_flight>& cols) const {
    Slice<int, terms_in_flight> places = {};
    for (int left = count; left > 1; left -= left / 2) {
#pragma unroll
      for (int n = 0; n < terms_in_flight; ++n)
        places[n] += columns[places[n] + left / 2] <= cols[n] ? left / 2 : 0;
    }
    return places;
  }

  TermTable<B>& table;
  C* columns;
  double *sums, *weights;
  ResultEntries entries;
  int count;
};

// What an octet has in a warp's turn. Pieces come first, as they take longest, and each has a warp
// to itself.
template <class C>
inline ResultEntries entries_in_turn(const GpuWork& work, long turn) {
  const int octet = Warp::lane() / Octet::size;
  if (turn < work.pieces) {
    const GpuPiece& piece = work.piece_table[turn];
    return {piece.row, piece.begin, octet == 0 ? piece.count : 0};
  }
  const long n = (turn - work.pieces) * octets_per_warp + octet;
  if (n >= work.items - work.pieces) return {};
  const long row = work.row_order ? work.row_order[n] : n;
  const C* const offsets = (const C*)work.offsets;
  return {row, offsets[row], offsets[row + 1] - offsets[row]};
}

// Each octet of a warp takes a row if that is short, and the whole warp then takes those that are
// not.
template <class T, class A, class B, class C, class Reduce, class Combine>
inline void product_by_rows(const ProductArguments& args) {
  constexpr long most_for_an_octet = 64;
  __shared__ WindowMemory<C> memory;
  __shared__ TermTable<B> table;
  const long turns = product_turns(args.work);
  for (long n = team_number<Warp>(); n < args.c.batch * turns; n += team_count<Warp>()) {
    const long batch = args.c.batch == 1 ? 0 : n / turns;
    const Csr<T, A> a(args.a, batch);
    const Csr<T, B> b(args.b, batch);
    const Csr<T, C> c(args.c, batch);
    const ResultEntries own = entries_in_turn<C>(args.work, n - batch * turns);
    const bool is_short = own.count <= most_for_an_octet &&
                          a.offsets[own.row + 1] - a.offsets[own.row] <= most_for_an_octet;
    if (own.count > 0 && is_short)
      SumWindow<Octet, B, C, Reduce, Combine>(memory, table, own).compute(a, b, c);
    for_each_asking_octet(own.count > 0 && !is_short, [&](int lane) {
      const ResultEntries shared{Warp::from_lane(own.row, lane), Warp::from_lane(own.begin, lane),
                                 Warp::from_lane(own.count, lane)};
      SumWindow<Warp, B, C, Reduce, Combine>(memory, table, shared).compute(a, b, c);
    });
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
template <class T, class A, class B, class C, bool Summed>
inline void product_by_dots(const ProductArguments& args) {
  using Threads = Group<threads_per_dot>;
  const long entries = args.c.entries;
  double total = 0;
  for (long n = team_number<Threads>(); n < args.c.batch * entries; n += team_count<Threads>()) {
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
      dot = Threads::reduce<Sum>(dot);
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
