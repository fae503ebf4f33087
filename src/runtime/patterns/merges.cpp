// Merging the rows of two patterns. Each comparison waits for the one before, so they are made only
// once, and noted. The notes then drive loops that have no rows and no branches.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/derivations.hpp"

namespace dsl::detail {
namespace {

/// For each position of the union: which operands have it.
using Note = std::uint8_t;
constexpr Note in_a = 1, in_b = 2, in_both = in_a | in_b;

/// Notes are written this many at a time, so each part of the rows has as many to spare.
constexpr Index notes_at_once = 16;

/// A row that is this many times longer than the other mostly goes on, so a branch is faster there.
constexpr Index predictable_from_ratio = 4;

/// A bit for each note whose position the operation keeps.
unsigned kept_notes(PatternOp op) {
  if (op == PatternOp::intersect) return 1U << in_both;
  return op == PatternOp::subtract ? 1U << in_a : 1U << in_a | 1U << in_b | 1U << in_both;
}

template <Note Own>
using RunOf = std::integral_constant<Note, Own>;

/// Whether the next `notes_at_once` notes are all that one.
bool is_run(const Note* notes, Note note) {
  std::array<Note, notes_at_once> run;
  run.fill(note);
  return std::memcmp(notes, run.data(), notes_at_once) == 0;
}

template <class A, class B>
class Merge {
 public:
  Merge(const PatternRequest& request, PatternOp op, Csr<A> a, Csr<B> b)
      : op_(op), a_(a), b_(b), builder_(request) {
    const Index entries = Index{a.offsets[a.rows]} + b.offsets[b.rows];
    work_ = 8 * static_cast<double>(entries + a.rows);
    parts_ = workers_for(work_) == 1 ? 1 : Index{8} * workers_for(work_);
    const Index bytes = entries + parts_ * notes_at_once;
    request.limit.check(bytes, [] { return "merging two patterns"; });
    notes_ = allocate_host(bytes);
    parallel_for_each(parts_, work_, [&](Index part) { note_part(part); });
  }

  PatternBuilder& builder() { return builder_; }

  /// Each of the three may be null.
  template <class Column>
  void fill(Column* columns, A* from_a, B* from_b) const {
    parallel_for_each(parts_, work_, [&](Index part) {
      const auto list = [columns, a = a_.columns, b = b_.columns](Index entry, auto note,
                                                                  Index at_a, Index at_b) {
        columns[entry] = static_cast<Column>(selected(note, a + at_a, b + at_b));
      };
      const auto trace = [from_a, from_b](Index entry, Note note, Index at_a, Index at_b) {
        from_a[entry] = static_cast<A>(at_a | ((note & in_a) - 1));
        from_b[entry] = static_cast<B>(at_b | (note / in_b - 1));
      };
      if (columns != nullptr && from_a != nullptr) {
        for_kept(part, [list, trace](auto... at) { list(at...), trace(at...); });
      } else if (columns != nullptr) {
        for_kept(part, list);
      } else if (from_a != nullptr) {
        for_kept(part, trace);
      }
    });
  }

 private:
  template <Note Own>
  static Index selected(RunOf<Own> /*note*/, const A* of_a, const B* of_b) {
    return Own == in_a ? Index{*of_a} : Index{*of_b};
  }

  /// The operand that lacks the position may have no more entries to read.
  static Index selected(Note note, const A* of_a, const B* of_b) {
    if constexpr (std::is_same_v<A, B>) {
      const auto first = std::bit_cast<std::uintptr_t>(of_a),
                 second = std::bit_cast<std::uintptr_t>(of_b);
      return *std::bit_cast<const A*>(second ^ ((first ^ second) & -std::uintptr_t{note & 1U}));
    } else {
      return (note & in_a) != 0 ? Index{*of_a} : Index{*of_b};
    }
  }

  Index first_row(Index part) const {
    return a_.offsets[a_.rows] >= b_.offsets[b_.rows] ? a_.first_row_of_part(part, parts_)
                                                      : b_.first_row_of_part(part, parts_);
  }

  Note* notes_of(Index part) const {
    const Index row = first_row(part);
    return static_cast<Note*>(notes_.get()) + a_.offsets[row] + b_.offsets[row] +
           part * notes_at_once;
  }

  void note_part(Index part) const {
    const Csr<A> a = a_;
    const Csr<B> b = b_;
    Note* next = notes_of(part);
    for (Index i = first_row(part), last = first_row(part + 1); i < last; ++i) {
      const Note* const start = next;
      Index at_a = a.offsets[i], at_b = b.offsets[i];
      const Index end_a = a.offsets[i + 1], end_b = b.offsets[i + 1];
      const auto [shorter, longer] = std::minmax({a.length(i), b.length(i)});
      const bool is_predictable = longer > predictable_from_ratio * shorter;
      while (at_a < end_a && at_b < end_b) {
        if (is_predictable && longer == a.length(i)) {
          for (const Index col = b.columns[at_b]; at_a + 1 < end_a && a.columns[at_a] < col; ++at_a)
            *next++ = in_a;
        } else if (is_predictable) {
          for (const Index col = a.columns[at_a]; at_b + 1 < end_b && b.columns[at_b] < col; ++at_b)
            *next++ = in_b;
        }
        // By signs, as compilers turn comparisons into branches.
        const Index lead = Index{a.columns[at_a]} - b.columns[at_b];
        const auto takes_a = static_cast<Index>(static_cast<std::uint64_t>(lead - 1) >> 63U),
                   takes_b = static_cast<Index>(static_cast<std::uint64_t>(~lead) >> 63U);
        *next++ = static_cast<Note>(takes_a * in_a + takes_b * in_b);
        at_a += takes_a, at_b += takes_b;
      }
      const Note* const end = next + (end_a - at_a) + (end_b - at_b);
      do {
        std::memset(next, at_a < end_a ? in_a : in_b, notes_at_once);
      } while ((next += notes_at_once) < end);
      next -= next - end;
      const Index united = end - start, shared = a.length(i) + b.length(i) - united;
      builder_.set_count(i, op_ == PatternOp::unite       ? united
                            : op_ == PatternOp::intersect ? shared
                                                          : a.length(i) - shared);
    }
  }

  /// `write(entry, note, entry of a, entry of b)` may be called for a position that is not kept,
  /// and is then called again for the same entry.
  template <class Write>
  void for_kept(Index part, const Write write) const {
    const Index row = first_row(part), end = builder_.offsets[first_row(part + 1)];
    const unsigned kept = kept_notes(op_);
    const Note* next = notes_of(part);
    Index at_a = a_.offsets[row], at_b = b_.offsets[row];
    Index entry = builder_.offsets[row];
    const auto step = [&] {
      const Note note = *next++;
      write(entry, note, at_a, at_b);
      at_a += note & in_a, at_b += note / in_b;
      return kept >> note & 1U;
    };
    // Beside a few entries, such as a frontier's, most of an operand is copied in runs.
    while (entry + notes_at_once <= end) {
      if (is_run(next, in_a) && (kept >> in_a & 1U) != 0) {
#pragma omp simd
        for (Index n = 0; n < notes_at_once; ++n) write(entry + n, RunOf<in_a>(), at_a + n, at_b);
        next += notes_at_once, entry += notes_at_once, at_a += notes_at_once;
      } else if (is_run(next, in_b) && (kept >> in_b & 1U) != 0) {
#pragma omp simd
        for (Index n = 0; n < notes_at_once; ++n) write(entry + n, RunOf<in_b>(), at_a, at_b + n);
        next += notes_at_once, entry += notes_at_once, at_b += notes_at_once;
      } else {
        for (Index n = 0; n < notes_at_once; ++n) entry += step();
      }
    }
    while (entry < end) entry += step();
  }

  PatternOp op_;
  Csr<A> a_;
  Csr<B> b_;
  PatternBuilder builder_;
  double work_;
  Index parts_;
  std::shared_ptr<void> notes_;
};

template <class A, class B>
Derived merged_as(const PatternRequest& request, PatternOp op, const Pattern& a, const Pattern& b,
                  bool with_sources) {
  Merge<A, B> merge(request, op, Csr<A>(a), Csr<B>(b));
  PatternBuilder& builder = merge.builder();
  const Index entries = builder.check_counted_entries();
  const auto is_result = [&](const Pattern& operand) {
    return operand.entries() == entries && operand.wide() == request.wide;
  };
  const Pattern* same = is_result(a)                                ? &a
                        : op != PatternOp::subtract && is_result(b) ? &b
                                                                    : nullptr;
  const bool shares_arrays = same != nullptr && same->owned();
  if (!shares_arrays) builder.allocate_entries(entries);

  Derived result;
  if (with_sources)
    result.sources = {new_index_map(entries, a, request.limit),
                      new_index_map(entries, b, request.limit)};
  builder.offsets.visit([&]<class Column>(const Column*) {
    merge.fill(builder.columns.writable<Column>(),
               with_sources ? result.sources[0]->writable<A>() : nullptr,
               with_sources ? result.sources[1]->writable<B>() : nullptr);
  });
  result.pattern =
      shares_arrays ? same->alias() : builder.finished(same != nullptr ? same->identity() : 0);
  return result;
}

}  // namespace

Derived merged(const PatternRequest& request, PatternOp op, const Pattern& a, const Pattern& b,
               bool with_sources) {
  return a.offsets().visit([&]<class A>(const A*) {
    return b.offsets().visit(
        [&]<class B>(const B*) { return merged_as<A, B>(request, op, a, b, with_sources); });
  });
}

}  // namespace dsl::detail
