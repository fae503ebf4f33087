#include "runtime/patterns/pattern_algebra.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/errors.hpp"
#include "graph/patterns/pattern_jobs.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/band.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "runtime/patterns/products/product_pattern.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

using Columns = PatternBuilder::Columns;
using MemoKind = PatternMemo::Key::Kind;

PatternPtr transpose_into(PatternBuilder& builder, const Pattern& a) {
  const IndexArray& offsets = builder.offsets;
  for (Index row = 0; row <= a.cols(); ++row) offsets.set(row, 0);
  for (Index entry = 0; entry < a.entries(); ++entry)
    builder.set_count(a.column(entry), offsets[a.column(entry) + 1] + 1);
  builder.allocate_counted_entries();
  // Each offset serves as its row's cursor, and so ends up as the next row's.
  for (Index row = 0; row < a.rows(); ++row) {
    for (Index entry = a.begin(row); entry < a.end(row); ++entry) {
      const Index place = offsets[a.column(entry)];
      offsets.set(a.column(entry), place + 1);
      builder.columns.set(place, row);
    }
  }
  for (Index row = a.cols(); row > 0; --row) offsets.set(row, offsets[row - 1]);
  offsets.set(0, 0);
  return builder.finished();
}

PatternPtr renumber_into(PatternBuilder& builder, const Pattern& a, const Pattern& b) {
  Columns used;
  for (const Pattern* each : {&a, &b}) {
    for (Index entry = 0; entry < each->entries(); ++entry) used.push_back(each->column(entry));
  }
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  return builder.from_rows(16 * static_cast<double>(a.entries()), [&](Index i, Columns& out) {
    for (Index entry = a.begin(i); entry < a.end(i); ++entry) {
      out.push_back(std::ranges::lower_bound(used, a.column(entry)) - used.begin());
    }
  });
}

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

PatternPtr derive(const PatternFormula& formula, const PatternRequest& request, const Pattern& a,
                  const Pattern& b) {
  PatternBuilder builder(request);
  const auto work = static_cast<double>(a.entries() + b.entries());
  const Index first = formula.arguments[0], second = formula.arguments[1];
  switch (formula.op) {
    case PatternOp::transpose: return transpose_into(builder, a);
    case PatternOp::renumber: return renumber_into(builder, a, b);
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
        if (first + i >= 0 && first + i < a.rows())
          append_range(a, first + i, second, second + request.cols, second, out);
      });
    case PatternOp::unite:
    case PatternOp::intersect:
    case PatternOp::subtract:
      return builder.from_rows(
          work, [&](Index i, Columns& out) { append_merged(formula.op, a, b, i, out); });
    case PatternOp::input:
    case PatternOp::identity:
    case PatternOp::full:
    case PatternOp::product: break;
  }
  throw Error("internal error: a pattern has no rule to derive it");
}

/// A result that equals an operand takes its identity, so that later expressions fuse on both.
PatternPtr sharing_if_equal(PatternPtr result, const Pattern& operand) {
  if (result->wide() != operand.wide() || !result->same_positions(operand)) return result;
  const Pattern& arrays = operand.owned() ? operand : *result;
  return std::make_shared<Pattern>(result->rows(), result->cols(), arrays.offsets(),
                                   arrays.columns(), operand.identity());
}

PatternPtr derived_pattern(const PatternFormula& formula, const PatternRequest& request,
                           const Pattern& a, const Pattern& b) {
  const PatternMemo::Key key{MemoKind::derived,
                             {&a, &b},
                             {static_cast<Index>(formula.op), request.wide ? 1 : 0, formula.rows,
                              formula.cols, formula.arguments[0], formula.arguments[1]}};
  return PatternMemo::get<Pattern>(key, [&] {
    return sharing_if_equal(sharing_if_equal(derive(formula, request, a, b), b), a);
  });
}

PatternPtr product_pattern(const Pattern& a, const Pattern& b, bool b_is_transposed,
                           const ProductFilter& filter, const PatternRequest& request) {
  const PatternMemo::Key key{
      MemoKind::product,
      {&a, &b, filter.keep, filter.drop},
      {request.wide ? 1 : 0, b_is_transposed ? 1 : 0, filter.lowest, filter.highest}};
  return PatternMemo::get<Pattern>(key, [&] {
    if (filter.keep == nullptr)
      return sharing_if_equal(sharing_if_equal(product_by_rows(request, a, b, filter), b), a);
    if (b_is_transposed)
      return sharing_if_equal(product_by_dots(request, a, b, filter), *filter.keep);
    const bool by_dots =
        is_worth_transposing(static_cast<double>(b.rows()), static_cast<double>(b.cols()),
                             static_cast<double>(b.entries()));
    return sharing_if_equal(by_dots ? product_by_dots(request, a, *transposed_pattern(b), filter)
                                    : product_by_rows(request, a, b, filter),
                            *filter.keep);
  });
}

PatternPtr union_pattern(std::span<const Pattern* const> terms, const PatternRequest& request) {
  double work = 0;
  const Pattern* largest = terms.front();
  for (const Pattern* term : terms) {
    work += static_cast<double>(8 * term->entries() + request.rows);
    if (term->entries() > largest->entries()) largest = term;
  }
  const auto list = [&](Index i, Columns& out) {
    for (const Pattern* term : terms) {
      for (Index entry = term->begin(i); entry < term->end(i); ++entry)
        out.push_back(term->column(entry));
    }
    std::ranges::sort(out);
    out.erase(std::unique(out.begin(), out.end()), out.end());
  };
  return sharing_if_equal(PatternBuilder(request).from_rows(work, list), *largest);
}

PatternPtr band_pattern(const Band& band, const PatternRequest& request) {
  PatternBuilder builder(request);
  for (Index row = 0; row < band.rows; ++row)
    builder.set_count(row, band.last(row) - band.first(row));
  builder.check_counted_entries();
  return std::make_shared<Pattern>(band.rows, band.cols, builder.offsets, band);
}

PatternPtr within_band(const Pattern& a, const Band& band, const PatternRequest& request) {
  const PatternMemo::Key key{
      MemoKind::band, {&a}, {request.wide ? 1 : 0, band.lowest, band.highest}};
  return PatternMemo::get<Pattern>(key, [&] {
    const auto list = [&](Index i, Columns& out) {
      append_range(a, i, band.first(i), band.last(i), 0, out);
    };
    return sharing_if_equal(
        PatternBuilder(request).from_rows(static_cast<double>(a.entries()), list), a);
  });
}

/// The patterns of one call, as they are worked out: each is implicit, or stored.
class PatternValues {
 public:
  PatternValues(const PatternTable& table, const MemoryLimit& limit, const Queue* queue)
      : table_(table), limit_(limit), queue_(queue), values_(table.size()) {}

  void set(PatternId id, PatternPtr pattern) { values_[id] = std::move(pattern); }

  void compute(const PatternJob& job, Index value_bytes) {
    const PatternFormula& formula = table_[job.id];
    PatternRequest request = request_for(job.id);
    if (!job.terms.empty()) {
      std::vector<const Pattern*> terms;
      terms.reserve(job.terms.size());
      for (const PatternId term : job.terms) terms.push_back(stored(term));
      values_[job.id] = union_pattern(terms, request);
    } else if (const std::optional<ProductRecipe>& recipe = job.product) {
      request.value_bytes = value_bytes;
      const ProductFilter filter{stored(recipe->keep), stored(recipe->drop), recipe->lowest,
                                 recipe->highest};
      values_[job.id] = product_pattern(*stored(recipe->a), *stored(recipe->b),
                                        recipe->b_is_transposed, filter, request);
    } else {
      values_[job.id] = by_formula(formula, request);
    }
  }

  /// Counts the rows of a band, which until then takes no memory. Null for `no_pattern`.
  const Pattern* stored(PatternId id) {
    if (id == no_pattern) return nullptr;
    if (const Band* implicit = std::get_if<Band>(&values_[id]))
      values_[id] = band_pattern(*implicit, request_for(id));
    return std::get<PatternPtr>(values_[id]).get();
  }

  /// Null for those that are implicit, or were never needed.
  std::vector<PatternPtr> stored_patterns() const {
    std::vector<PatternPtr> patterns(values_.size());
    for (std::size_t id = 0; id < values_.size(); ++id) {
      if (const auto* pattern = std::get_if<PatternPtr>(&values_[id])) patterns[id] = *pattern;
    }
    return patterns;
  }

 private:
  using PatternValue = std::variant<PatternPtr, Band>;

  PatternRequest request_for(PatternId id) const {
    return {table_[id].rows, table_[id].cols, table_.stats(id).wide, limit_, queue_};
  }

  const Band* band(PatternId id) const {
    if (id == no_pattern) return nullptr;
    const auto* pattern = std::get_if<PatternPtr>(&values_[id]);
    return pattern != nullptr ? (*pattern)->band() : &std::get<Band>(values_[id]);
  }

  PatternValue by_formula(const PatternFormula& formula, const PatternRequest& request) {
    const PatternId a = formula.a, b = formula.b;
    if (const std::optional<Band> result = band_of(formula, band(a), band(b))) return *result;
    if (formula.op == PatternOp::intersect) {
      if (const Band* mask = band(b)) return within_band(*stored(a), *mask, request);
      if (const Band* mask = band(a)) return within_band(*stored(b), *mask, request);
    }
    return derived_pattern(formula, request, *stored(a), *stored(b == no_pattern ? a : b));
  }

  const PatternTable& table_;
  const MemoryLimit& limit_;
  const Queue* queue_;
  std::vector<PatternValue> values_;
};

}  // namespace

std::vector<PatternPtr> build_patterns(const PatternTable& table, const std::vector<bool>& wanted,
                                       std::span<const PatternPtr> inputs, const MemoryLimit& limit,
                                       const Queue* queue, std::span<const Index> value_bytes) {
  PatternValues values(table, limit, queue);
  for (const PatternJob& job : pattern_jobs(table, wanted)) {
    const PatternFormula& formula = table[job.id];
    if (formula.op == PatternOp::input) {
      values.set(job.id, inputs[formula.arguments[0]]);
    } else {
      values.compute(job, value_bytes.empty() ? 0 : value_bytes[job.id]);
    }
  }
  for (PatternId id = 0; id < std::ssize(wanted); ++id) {
    if (wanted[id]) values.stored(id);
  }
  return values.stored_patterns();
}

PatternPtr transposed_pattern(const Pattern& a) {
  return derived_pattern({PatternOp::transpose, a.cols(), a.rows()},
                         {a.cols(), a.rows(), needs_wide_indices(a.rows(), a.entries())}, a, a);
}

std::shared_ptr<const IndexArray> build_index_map(const IndexMapFormula& formula,
                                                  const Pattern& from, const Pattern& to,
                                                  const MemoryLimit& limit) {
  const PatternMemo::Key key{
      MemoKind::index_map, {&from, &to}, {formula.transposed ? 1 : 0, formula.row, formula.col}};
  return PatternMemo::get<IndexArray>(key, [&] {
    limit.check(IndexArray::bytes_for(to.entries(), from.wide()),
                [&] { return fmt::format("an index map of {} entries", to.entries()); });
    const auto map = std::make_shared<const IndexArray>(to.entries(), from.wide());
    const Index row = formula.row, col = formula.col;
    parallel_for_each(to.rows(), 8 * static_cast<double>(to.entries()), [&](Index i) {
      for (Index entry = to.begin(i); entry < to.end(i); ++entry) {
        const Index j = to.column(entry);
        map->set(entry, formula.transposed ? from.find(j, i) : from.find(i + row, j + col));
      }
    });
    return map;
  });
}

PatternPtr identity_pattern(Index rows, Index cols, bool wide, const MemoryLimit& limit) {
  return band_pattern({rows, cols, 0, 0}, {rows, cols, wide, limit});
}

PatternPtr owning(const PatternPtr& pattern) {
  if (pattern->owned()) return pattern;
  return PatternMemo::get<Pattern>({MemoKind::owned, {pattern.get()}}, [&] {
    return std::make_shared<const Pattern>(
        pattern->rows(), pattern->cols(),
        pattern->offsets().copy(pattern->rows() + 1, pattern->wide()),
        pattern->columns().copy(pattern->entries(), pattern->wide()), pattern->identity());
  });
}

bool known_equal(const Pattern& a, const Pattern& b) {
  if (a.identity() == b.identity()) return true;
  return *PatternMemo::get<bool>({MemoKind::comparison, {&a, &b}},
                                 [&] { return std::make_shared<const bool>(a.same_positions(b)); });
}

}  // namespace dsl::detail
