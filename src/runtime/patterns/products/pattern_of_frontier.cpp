// A product with one long row, as a step of a search is. The columns that it reaches are marked in
// an array, which is then read once, in order. Either the frontier's rows push their columns, or,
// where that is less work, each column that is still wanted looks for one of its rows in the
// frontier (Beamer, Asanovic and Patterson, 2012).
#include <array>
#include <atomic>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "runtime/patterns/products/product_pattern.hpp"

namespace dsl::detail {
namespace {

using Mark = std::uint8_t;

/// The rows that are read lie far apart, so each is asked for this many ahead.
constexpr Index frontier_lead = 16;
/// A transpose takes about as long as pushing each entry this many times.
constexpr Index pushes_for_a_transpose = 6;

void set_marks(Mark* marks, const Pattern& row, Mark mark) {
  row.columns().visit([&](const auto* columns) {
    for (const auto col : std::span(columns, row.entries())) marks[col] = mark;
  });
}

template <class I, class Row>
void push_rows(const Csr<I> b, const Row* first, const Row* last, Mark* marks) {
  for (const Row* row = first; row != last; ++row) {
    if (last - row > frontier_lead) __builtin_prefetch(b.columns + b.offsets[row[frontier_lead]]);
    for (const I col : b.row(*row)) marks[col] = 1;
  }
}

/// Each thread has marks of its own, which are then joined in the first.
std::shared_ptr<void> pushed(const Pattern& a, const Pattern& b, const Pattern* drop,
                             double terms) {
  const int workers = workers_for(4 * terms);
  const Index pitch = in_whole_lines(b.cols());
  std::shared_ptr<void> memory = allocate_host(pitch * workers, Contents::zeros);
  Mark* const marks = static_cast<Mark*>(memory.get());
  const Chunks chunks(a.entries());
  a.columns().visit([&](const auto* rows) {
    visit_csr(b, [&](const auto& csr) {
      parallel_for_chunks(chunks, workers, [&](int worker, Index chunk) {
        push_rows(csr, rows + chunks.first(chunk), rows + chunks.last(chunk),
                  marks + worker * pitch);
      });
    });
  });
  for (int worker = 1; worker < workers; ++worker) {
    const Mark* const own = marks + worker * pitch;
#pragma omp simd
    for (Index col = 0; col < pitch; ++col) marks[col] |= own[col];
  }
  if (drop != nullptr) set_marks(marks, *drop, 0);
  return memory;
}

/// On entry a mark says that its column is not wanted, and on return that it is reached.
template <class I>
void pull_columns(const Csr<I> sources, Index first, Index last, const Mark* in_frontier,
                  Mark* marks) {
  constexpr Index stretch = 256;
  std::array<I, stretch> wanted;
  for (; first < last; first += stretch) {
    Index count = 0;
    for (Index col = first; col < std::min(first + stretch, last); ++col) {
      wanted[count] = static_cast<I>(col);
      count += (std::exchange(marks[col], 0) ^ 1) & (sources.length(col) > 0 ? 1 : 0);
    }
    for (Index at = 0; at < count; ++at) {
      __builtin_prefetch(sources.columns +
                         sources.offsets[wanted[std::min(at + frontier_lead, count - 1)]]);
      marks[wanted[at]] = std::ranges::any_of(sources.row(wanted[at]),
                                              [&](I row) { return in_frontier[row] != 0; });
    }
  }
}

std::shared_ptr<void> pulled(const Pattern& a, const Pattern& transpose, const Pattern* drop) {
  const Index cols = transpose.rows();
  std::shared_ptr<void> memory = allocate_host(cols + a.cols(), Contents::zeros);
  Mark *const marks = static_cast<Mark*>(memory.get()), *const in_frontier = marks + cols;
  set_marks(in_frontier, a, 1);
  if (drop != nullptr) set_marks(marks, *drop, 1);
  const Chunks chunks(cols);
  visit_csr(transpose, [&](const auto& sources) {
    parallel_for_chunks(chunks, workers_for(8 * static_cast<double>(cols)), [&](int, Index chunk) {
      pull_columns(sources, chunks.first(chunk), chunks.last(chunk), in_frontier, marks);
    });
  });
  return memory;
}

constexpr Index marks_in_a_word = sizeof(std::uint64_t);

/// How many are set of the word of marks that starts there. The product adds up its bytes.
Index marked_in_word(const Mark* marks) {
  std::uint64_t word = 0;
  std::memcpy(&word, marks, sizeof word);
  return static_cast<Index>(word * 0x0101010101010101 >> 56U);
}

Index count_marked(const Mark* marks, Index first, Index last) {
  Index count = 0;
  for (; first + marks_in_a_word <= last; first += marks_in_a_word)
    count += marked_in_word(marks + first);
  return std::accumulate(marks + first, marks + last, count);
}

/// Each column is written, and kept if it is marked: a branch would often be mispredicted.
template <class I>
void list_marked(const Mark* marks, Index col, Index last, I* next, const I* end) {
  while (end - next >= marks_in_a_word) {
    if (marked_in_word(marks + col) == 0) {
      col += marks_in_a_word;
      continue;
    }
    for (Index n = 0; n < marks_in_a_word; ++n, next += marks[col++]) *next = static_cast<I>(col);
  }
  for (; next != end; ++next, ++col) {
    col = static_cast<const Mark*>(std::memchr(marks + col, 1, last - col)) - marks;
    *next = static_cast<I>(col);
  }
}

struct PushedTerms {
  static Index bytes() { return 0; }
  mutable std::atomic<Index> count = 0;
};

/// Null until frontiers have pushed enough through `b` to repay it.
PatternPtr transpose_if_repaid(const Pattern& b, double terms, const MemoryLimit& limit) {
  if (PatternPtr known = known_transpose(b)) return known;
  const auto pushed = PatternMemo::get<PushedTerms>({PatternMemo::Key::Kind::pushed_terms, {&b}},
                                                    [] { return std::make_shared<PushedTerms>(); });
  pushed->count += static_cast<Index>(terms);
  if (pushed->count < pushes_for_a_transpose * b.entries() ||
      !limit.allows(2 * (b.bytes() + IndexArray::bytes_for(b.cols(), true))))
    return nullptr;
  pushed->count = 0;
  return transposed_pattern(b);
}

std::shared_ptr<void> reached_columns(const Pattern& a, const Pattern& b, const Pattern* drop,
                                      double terms, const MemoryLimit& limit) {
  // A column stops at its first row in the frontier, so most of its entries are never read.
  constexpr double entries_for_each_read = 4;
  const auto lines = static_cast<double>(b.rows() + b.cols());
  const PatternPtr transpose = terms > lines ? transpose_if_repaid(b, terms, limit) : nullptr;
  if (!transpose) return pushed(a, b, drop, terms);
  const double unwanted = drop != nullptr ? estimated_terms(*drop, *transpose) : 0;
  return (static_cast<double>(b.entries()) - unwanted) / entries_for_each_read < terms
             ? pulled(a, *transpose, drop)
             : pushed(a, b, drop, terms);
}

}  // namespace

PatternPtr product_with_frontier(const PatternRequest& request, const Pattern& a, const Pattern& b,
                                 const ProductFilter& filter) {
  // Without it, each call reads all of `a`.
  const PatternPtr transpose =
      transpose_if_repaid(a, 2 * static_cast<double>(a.entries()), request.limit);
  if (!transpose) return nullptr;
  const PatternPtr frontier = transposed_pattern(b);
  const std::shared_ptr<void> memory =
      pushed(*frontier, *transpose, nullptr, estimated_terms(*frontier, *transpose));
  const Mark* const marks = static_cast<Mark*>(memory.get());
  PatternBuilder builder(request);
  builder.offsets.visit_writable([&](auto* counts) {
    for (Index i = 0; i < request.rows; ++i)
      counts[i + 1] = marks[i] != 0 ? filter.admitted(i, 0) & 1 : 0;
  });
  builder.allocate_counted_entries();
  builder.columns.visit_writable(
      [&](auto* columns) { std::fill_n(columns, builder.offsets[request.rows], 0); });
  return builder.finished();
}

PatternPtr product_of_frontier(const PatternRequest& request, const Pattern& a, const Pattern& b,
                               const ProductFilter& filter, double terms) {
  const Index cols = request.cols;
  const std::shared_ptr<void> memory = reached_columns(a, b, filter.drop, terms, request.limit);
  const Mark* const marks = static_cast<Mark*>(memory.get());

  const Index first = std::clamp<Index>(filter.lowest, 0, cols);
  const Index last = std::clamp<Index>(saturating_sum(filter.highest, 1), first, cols);
  const double work = 2 * static_cast<double>(last - first);
  const Index parts = parts_for(work);
  const auto start = [&](Index part) { return first + (last - first) * part / parts; };
  std::vector<Index> before(parts + 1);
  parallel_for_each(parts, work, [&](Index part) {
    before[part + 1] = count_marked(marks, start(part), start(part + 1));
  });
  std::partial_sum(before.begin(), before.end(), before.begin());

  PatternBuilder builder(request);
  builder.set_count(0, before[parts]);
  builder.allocate_counted_entries();
  builder.columns.visit_writable([&](auto* columns) {
    parallel_for_each(parts, work, [&](Index part) {
      list_marked(marks, start(part), start(part + 1), columns + before[part],
                  columns + before[part + 1]);
    });
  });
  return builder.finished();
}

}  // namespace dsl::detail
