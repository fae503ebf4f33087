#include "runtime/pattern_algebra.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/shapes.hpp"
#include "runtime/parallel.hpp"
#include "runtime/pattern_memo.hpp"

namespace dsl::detail {
namespace {

using Columns = std::vector<Index>;
using MemoKind = PatternMemo::Key::Kind;

class PatternBuilder {
 public:
  PatternBuilder(Index rows, Index cols, bool wide, const MemoryLimit& limit)
      : rows_(rows), cols_(cols), wide_(wide), limit_(limit) {
    limit_.check(IndexArray::bytes_for(saturating_sum(rows, 1), wide),
                 [&] { return fmt::format("the row offsets of a {}x{} pattern", rows, cols); });
    offsets_ = IndexArray(rows + 1, wide);
  }

  /// `list(i, columns)` appends the columns of row i, in order.
  template <class List>
  PatternPtr from_rows(double work, List list) {
    return from_rows(work, list, [&](Index row, Columns& columns) {
      list(row, columns);
      return std::ssize(columns);
    });
  }

  template <class List, class Count>
  PatternPtr from_rows(double work, List list, Count count) {
    for_rows(work,
             [&](Index row, Columns& scratch) { offsets_.set(row + 1, count(row, scratch)); });
    allocate_counted_entries();
    for_rows(work, [&](Index row, Columns& columns) {
      list(row, columns);
      Index entry = offsets_[row];
      for (const Index col : columns) columns_.set(entry++, col);
    });
    return finished();
  }

  PatternPtr transpose(const Pattern& a) {
    for (Index row = 0; row <= rows_; ++row) offsets_.set(row, 0);
    for (Index entry = 0; entry < a.entries(); ++entry) {
      offsets_.set(a.column(entry) + 1, offsets_[a.column(entry) + 1] + 1);
    }
    allocate_counted_entries();
    // Each offset serves as its row's cursor, and so ends up as the next row's.
    for (Index row = 0; row < a.rows(); ++row) {
      for (Index entry = a.begin(row); entry < a.end(row); ++entry) {
        const Index place = offsets_[a.column(entry)];
        offsets_.set(a.column(entry), place + 1);
        columns_.set(place, row);
      }
    }
    for (Index row = rows_; row > 0; --row) offsets_.set(row, offsets_[row - 1]);
    offsets_.set(0, 0);
    return finished();
  }

 private:
  template <class Visit>
  void for_rows(double work, Visit visit) const {
    parallel_for(rows_, work + static_cast<double>(rows_), [&](Index first, Index last) {
      Columns columns;
      for (Index row = first; row < last; ++row) {
        columns.clear();
        visit(row, columns);
      }
    });
  }

  void allocate_counted_entries() {
    Index entries = 0;
    offsets_.set(0, 0);
    for (Index row = 1; row <= rows_; ++row) {
      entries = saturating_sum(entries, offsets_[row]);
      offsets_.set(row, entries);
    }
    limit_.check(IndexArray::bytes_for(entries, wide_), [&] {
      return fmt::format("the pattern of a {}x{} result with {} entries", rows_, cols_, entries);
    });
    columns_ = IndexArray(entries, wide_);
  }

  PatternPtr finished() const {
    return std::make_shared<Pattern>(rows_, cols_, offsets_, columns_);
  }

  Index rows_, cols_;
  bool wide_;
  const MemoryLimit& limit_;
  IndexArray offsets_, columns_;
};

/// Appends the columns of a row that lie in [first, last), less `shift`.
void append_range(const Pattern& a, Index row, Index first, Index last, Index shift, Columns& out) {
  for (Index entry = a.lower_bound(row, first); entry < a.end(row) && a.column(entry) < last;
       ++entry) {
    out.push_back(a.column(entry) - shift);
  }
}

void append_merged(PatternOp op, const Pattern& a, const Pattern& b, Index row, Columns& out) {
  Index in_a = a.begin(row), in_b = b.begin(row);
  for (const Index a_end = a.end(row), b_end = b.end(row); in_a < a_end || in_b < b_end;) {
    const Index from_a = in_a < a_end ? a.column(in_a) : max_index;
    const Index from_b = in_b < b_end ? b.column(in_b) : max_index;
    const bool kept =
        op == PatternOp::unite || (op == PatternOp::intersect ? from_a == from_b : from_a < from_b);
    if (kept) out.push_back(std::min(from_a, from_b));
    in_a += from_a <= from_b ? 1 : 0;
    in_b += from_b <= from_a ? 1 : 0;
  }
}

PatternPtr product_pattern(PatternBuilder& builder, const Pattern& a, const Pattern& b) {
  const auto list = [&](Index row, Columns& out) {
    for (Index entry = a.begin(row); entry < a.end(row); ++entry) {
      append_range(b, a.column(entry), 0, b.cols(), 0, out);
    }
    std::ranges::sort(out);
    out.erase(std::unique(out.begin(), out.end()), out.end());
  };
  const auto count = [&](Index row, Columns& scratch) {
    if (a.end(row) - a.begin(row) == 1) {
      const Index only = a.column(a.begin(row));
      return b.end(only) - b.begin(only);
    }
    list(row, scratch);
    return std::ssize(scratch);
  };
  return builder.from_rows(16 * static_cast<double>(a.entries()), list, count);
}

PatternPtr derive(const PatternFormula& formula, bool wide, const Pattern& a, const Pattern& b,
                  const MemoryLimit& limit) {
  PatternBuilder builder(formula.rows, formula.cols, wide, limit);
  const auto work = static_cast<double>(a.entries() + b.entries());
  const Index first = formula.arguments[0], second = formula.arguments[1];
  switch (formula.op) {
    case PatternOp::transpose: return builder.transpose(a);
    case PatternOp::product: return product_pattern(builder, a, b);
    case PatternOp::tril:
      return builder.from_rows(work, [&](Index i, Columns& out) {
        append_range(a, i, 0, saturating_sum(first, i + 1), 0, out);
      });
    case PatternOp::triu:
      return builder.from_rows(work, [&](Index i, Columns& out) {
        append_range(a, i, saturating_sum(first, i), a.cols(), 0, out);
      });
    case PatternOp::block:
      return builder.from_rows(work, [&](Index i, Columns& out) {
        append_range(a, first + i, second, second + formula.cols, second, out);
      });
    default:
      return builder.from_rows(
          work, [&](Index i, Columns& out) { append_merged(formula.op, a, b, i, out); });
  }
}

/// A result that equals an operand takes its identity, so that later expressions fuse on both.
PatternPtr sharing_if_equal(PatternPtr result, const Pattern& operand) {
  if (result->wide() != operand.wide() || !result->same_positions(operand)) return result;
  const Pattern& arrays = operand.offsets().owned() ? operand : *result;
  return std::make_shared<Pattern>(result->rows(), result->cols(), arrays.offsets(),
                                   arrays.columns(), operand.identity());
}

PatternPtr derived_pattern(const PatternFormula& formula, bool wide, const Pattern& a,
                           const Pattern& b, const MemoryLimit& limit) {
  const PatternMemo::Key key{MemoKind::derived,
                             &a,
                             &b,
                             {static_cast<Index>(formula.op), wide ? 1 : 0, formula.rows,
                              formula.cols, formula.arguments[0], formula.arguments[1]}};
  return PatternMemo::get<Pattern>(key, [&] {
    return sharing_if_equal(sharing_if_equal(derive(formula, wide, a, b, limit), b), a);
  });
}

IndexArray copy_of(const IndexArray& source, Index size) {
  IndexArray copy(size, source.wide());
  for (Index at = 0; at < size; ++at) copy.set(at, source[at]);
  return copy;
}

}  // namespace

std::vector<PatternPtr> build_patterns(const PatternTable& table, std::vector<bool> wanted,
                                       std::span<const PatternPtr> inputs,
                                       const MemoryLimit& limit) {
  for (PatternId id = table.size() - 1; id >= 0; --id) {
    for (const PatternId operand : {table[id].a, table[id].b}) {
      if (wanted[id] && operand != no_pattern) wanted[operand] = true;
    }
  }
  std::vector<PatternPtr> patterns(table.size());
  for (PatternId id = 0; id < table.size(); ++id) {
    const PatternFormula& formula = table[id];
    const bool wide = table.stats(id).wide;
    if (!wanted[id]) continue;
    if (formula.op == PatternOp::input) {
      patterns[id] = inputs[formula.arguments[0]];
    } else if (formula.op == PatternOp::identity) {
      patterns[id] = identity_pattern(formula.rows, formula.cols, wide, limit);
    } else {
      const PatternId b = formula.b == no_pattern ? formula.a : formula.b;
      patterns[id] = derived_pattern(formula, wide, *patterns[formula.a], *patterns[b], limit);
    }
  }
  return patterns;
}

std::shared_ptr<const IndexArray> build_index_map(const IndexMapFormula& formula,
                                                  const Pattern& from, const Pattern& to,
                                                  const MemoryLimit& limit) {
  const PatternMemo::Key key{
      MemoKind::index_map, &from, &to, {formula.transposed ? 1 : 0, formula.row, formula.col}};
  return PatternMemo::get<IndexArray>(key, [&] {
    limit.check(IndexArray::bytes_for(to.entries(), from.wide()),
                [&] { return fmt::format("an index map of {} entries", to.entries()); });
    const auto map = std::make_shared<const IndexArray>(to.entries(), from.wide());
    parallel_for_each(to.rows(), 8 * static_cast<double>(to.entries()), [&](Index i) {
      for (Index entry = to.begin(i); entry < to.end(i); ++entry) {
        const Index j = to.column(entry);
        map->set(entry, formula.transposed ? from.find(j, i)
                                           : from.find(i + formula.row, j + formula.col));
      }
    });
    return map;
  });
}

PatternPtr identity_pattern(Index rows, Index cols, bool wide, const MemoryLimit& limit) {
  return PatternBuilder(rows, cols, wide, limit).from_rows(0, [&](Index i, Columns& out) {
    if (i < cols) out.push_back(i);
  });
}

PatternPtr owning(const PatternPtr& pattern) {
  if (pattern->offsets().owned()) return pattern;
  return PatternMemo::get<Pattern>({MemoKind::owned, pattern.get()}, [&] {
    return std::make_shared<const Pattern>(
        pattern->rows(), pattern->cols(), copy_of(pattern->offsets(), pattern->rows() + 1),
        copy_of(pattern->columns(), pattern->entries()), pattern->identity());
  });
}

bool known_equal(const Pattern& a, const Pattern& b) {
  if (a.identity() == b.identity()) return true;
  return *PatternMemo::get<bool>({MemoKind::comparison, &a, &b},
                                 [&] { return std::make_shared<const bool>(a.same_positions(b)); });
}

}  // namespace dsl::detail
