// Merging the rows of two patterns. Each comparison waits for the one before, so they are made only
// once, and noted. The notes then drive loops that have no rows and no branches.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/derivations.hpp"
#include "runtime/patterns/device_patterns.hpp"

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

/// Notes the run of `columns` that come before `bound`, short of the last, and returns its length.
template <class I>
Index note_run(const I* columns, Index length, Index bound, Note note, Note* notes) {
  Index run = 0;
  for (; run + notes_at_once < length && columns[run + notes_at_once - 1] < bound;
       run += notes_at_once)
    std::memset(notes + run, note, notes_at_once);
  for (; run + 1 < length && columns[run] < bound; ++run) notes[run] = note;
  return run;
}

/// Notes each position of two sorted stretches of columns, and returns how many there are.
template <class A, class B>
[[gnu::always_inline]] inline Index note_union(const A* a, Index at_a, Index end_a, const B* b,
                                               Index at_b, Index end_b, Note* const notes) {
  const bool a_leads = end_a - at_a > predictable_from_ratio * (end_b - at_b),
             b_leads = end_b - at_b > predictable_from_ratio * (end_a - at_a);
  Note* next = notes;
  while (at_a < end_a && at_b < end_b) {
    if (a_leads) {
      const Index run = note_run(a + at_a, end_a - at_a, b[at_b], in_a, next);
      at_a += run, next += run;
    } else if (b_leads) {
      const Index run = note_run(b + at_b, end_b - at_b, a[at_a], in_b, next);
      at_b += run, next += run;
    }
    // By signs, as compilers turn comparisons into branches.
    const Index lead = Index{a[at_a]} - b[at_b];
    const auto takes_a = static_cast<Index>(static_cast<std::uint64_t>(lead - 1) >> 63U),
               takes_b = static_cast<Index>(static_cast<std::uint64_t>(~lead) >> 63U);
    *next++ = static_cast<Note>(takes_a * in_a + takes_b * in_b);
    at_a += takes_a, at_b += takes_b;
  }
  const Note* const end = next + (end_a - at_a) + (end_b - at_b);
  do {
    std::memset(next, at_a < end_a ? in_a : in_b, notes_at_once);
  } while ((next += notes_at_once) < end);
  return end - notes;
}

/// Where a thread's part of a merge starts. That may be within a row, as a sparse vector has no
/// other place.
struct Cut {
  Index row = 0, at_a = 0, at_b = 0;
  /// How many positions are kept before it, in all and since the last cut or start of a row.
  Index kept = 0, kept_of_row = 0;
};

template <class A, class B>
class Merge {
 public:
  Merge(const PatternRequest& request, PatternOp op, Csr<A> a, Csr<B> b)
      : op_(op), a_(a), b_(b), builder_(request) {
    const Index entries = Index{a.offsets[a.rows]} + b.offsets[b.rows];
    work_ = 8 * static_cast<double>(entries + a.rows);
    parts_ = parts_for(work_);
    const Index bytes = entries + parts_ * notes_at_once;
    request.limit.check(bytes, [] { return "merging two patterns"; });
    notes_ = allocate_host(bytes);
    for (Index part = 0; part <= parts_; ++part)
      cuts_.push_back(a.offsets[a.rows] >= b.offsets[b.rows] ? cut_by(a, part) : cut_by(b, part));
    parallel_for_each(parts_, work_, [&](Index part) { note_part(part); });
    for (Index part = 1; part <= parts_; ++part) {
      Cut& cut = cuts_[part];
      cut.kept += cuts_[part - 1].kept;
      if (cut.kept_of_row > 0)
        builder_.set_count(cut.row, builder_.offsets[cut.row + 1] + cut.kept_of_row);
    }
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

  template <class I>
  Cut cut_by(Csr<I> larger, Index part) const {
    const Index row = larger.first_row_of_part(part, parts_);
    const Index entry = larger.before_part(part, parts_) - (row - 1);
    if (part == parts_ || row == 0 || entry >= larger.offsets[row])
      return {row, a_.offsets[row], b_.offsets[row]};
    const auto first_from_entry = [&](const auto& csr) -> Index {
      const auto columns = csr.row(row - 1);
      return std::to_address(
                 std::lower_bound(columns.begin(), columns.end(), larger.columns[entry])) -
             csr.columns;
    };
    return {row - 1, first_from_entry(a_), first_from_entry(b_)};
  }

  Note* notes_of(Index part) const {
    return static_cast<Note*>(notes_.get()) + cuts_[part].at_a + cuts_[part].at_b +
           part * notes_at_once;
  }

  void note_part(Index part) {
    const Csr<A> a = a_;
    const Csr<B> b = b_;
    Cut& last = cuts_[part + 1];
    Note* next = notes_of(part);
    Index at_a = cuts_[part].at_a, at_b = cuts_[part].at_b, kept = 0;
    for (Index i = cuts_[part].row, last_row = last.row; i < last_row; ++i) {
      const Index end_a = a.offsets[i + 1], end_b = b.offsets[i + 1];
      const Index united = note_union(a.columns, at_a, end_a, b.columns, at_b, end_b, next);
      const Index count = kept_of(united, end_a - at_a, end_b - at_b);
      builder_.set_count(i, count);
      at_a = end_a, at_b = end_b, next += united, kept += count;
    }
    const Index united = note_union(a.columns, at_a, last.at_a, b.columns, at_b, last.at_b, next);
    last.kept_of_row = kept_of(united, last.at_a - at_a, last.at_b - at_b);
    last.kept = kept + last.kept_of_row;
  }

  Index kept_of(Index united, Index length_a, Index length_b) const {
    if (op_ == PatternOp::unite) return united;
    return op_ == PatternOp::intersect ? length_a + length_b - united : united - length_b;
  }

  /// `write(entry, note, entry of a, entry of b)` may be called for a position that is not kept,
  /// and is then called again for the same entry.
  template <class Write>
  void for_kept(Index part, const Write write) const {
    const Index end = cuts_[part + 1].kept;
    const unsigned kept = kept_notes(op_);
    const Note* next = notes_of(part);
    Index at_a = cuts_[part].at_a, at_b = cuts_[part].at_b, entry = cuts_[part].kept;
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
  std::vector<Cut> cuts_;
  std::shared_ptr<void> notes_;
};

template <class A, class B>
Derived merged_as(const PatternRequest& request, PatternOp op, const Pattern& a, const Pattern& b,
                  bool with_sources) {
  Merge<A, B> merge(request, op, Csr<A>(a), Csr<B>(b));
  PatternBuilder& builder = merge.builder();
  const Index entries = builder.check_counted_entries();
  const Pattern* const same = operand_equal_to_merge(request, op, a, b, entries);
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

const Pattern* operand_equal_to_merge(const PatternRequest& request, PatternOp op, const Pattern& a,
                                      const Pattern& b, Index entries) {
  const auto is_result = [&](const Pattern& operand) {
    return operand.entries() == entries && operand.wide() == request.wide;
  };
  if (is_result(a)) return &a;
  return op != PatternOp::subtract && is_result(b) ? &b : nullptr;
}

Derived merged(const PatternRequest& request, PatternOp op, const Pattern& a, const Pattern& b,
               bool with_sources) {
  if (const DevicePatterns* gpu = patterns_on(request.device()))
    return gpu->merged(request, op, a, b, with_sources);
  return a.offsets().visit([&]<class A>(const A*) {
    return b.offsets().visit(
        [&]<class B>(const B*) { return merged_as<A, B>(request, op, a, b, with_sources); });
  });
}

}  // namespace dsl::detail
