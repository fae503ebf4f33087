#include "runtime/patterns/pattern_algebra.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/pattern_jobs.hpp"
#include "graph/shapes.hpp"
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

PatternPtr product_pattern(const ProductRecipe& recipe, const PatternRequest& request,
                           std::span<const PatternPtr> built) {
  const auto pattern = [&](PatternId id) { return id == no_pattern ? nullptr : built[id].get(); };
  const Pattern &a = *built[recipe.a], &b = *built[recipe.b];
  const ProductFilter filter{pattern(recipe.keep), pattern(recipe.drop), recipe.lowest,
                             recipe.highest};
  const PatternMemo::Key key{
      MemoKind::product,
      {&a, &b, filter.keep, filter.drop},
      {request.wide ? 1 : 0, recipe.b_is_transposed ? 1 : 0, recipe.lowest, recipe.highest}};
  return PatternMemo::get<Pattern>(key, [&] {
    if (filter.keep == nullptr)
      return sharing_if_equal(sharing_if_equal(product_by_rows(request, a, b, filter), b), a);
    if (recipe.b_is_transposed)
      return sharing_if_equal(product_by_dots(request, a, b, filter), *filter.keep);
    const bool by_dots =
        is_worth_transposing(static_cast<double>(b.rows()), static_cast<double>(b.cols()),
                             static_cast<double>(b.entries()));
    return sharing_if_equal(by_dots ? product_by_dots(request, a, *transposed_pattern(b), filter)
                                    : product_by_rows(request, a, b, filter),
                            *filter.keep);
  });
}

PatternPtr union_pattern(std::span<const PatternId> terms, const PatternRequest& request,
                         std::span<const PatternPtr> built) {
  double work = 0;
  const Pattern* largest = built[terms.front()].get();
  for (const PatternId id : terms) {
    work += static_cast<double>(8 * built[id]->entries() + request.rows);
    if (built[id]->entries() > largest->entries()) largest = built[id].get();
  }
  const auto list = [&](Index i, Columns& out) {
    for (const PatternId id : terms) {
      const Pattern& term = *built[id];
      for (Index entry = term.begin(i); entry < term.end(i); ++entry)
        out.push_back(term.column(entry));
    }
    std::ranges::sort(out);
    out.erase(std::unique(out.begin(), out.end()), out.end());
  };
  return sharing_if_equal(PatternBuilder(request).from_rows(work, list), *largest);
}

PatternPtr full_pattern(const PatternRequest& request) {
  PatternBuilder builder(request);
  for (Index row = 0; row < request.rows; ++row) builder.set_count(row, request.cols);
  builder.allocate_counted_entries();
  for (Index entry = 0; entry < request.rows * request.cols; ++entry)
    builder.columns.set(entry, entry % request.cols);
  return builder.finished();
}

}  // namespace

std::vector<PatternPtr> build_patterns(const PatternTable& table, std::vector<bool> wanted,
                                       std::span<const PatternPtr> inputs, const MemoryLimit& limit,
                                       const Backend* backend, std::span<const Index> value_bytes) {
  std::vector<PatternPtr> patterns(table.size());
  for (const auto& [id, recipe, terms] : pattern_jobs(table, std::move(wanted))) {
    const PatternFormula& formula = table[id];
    PatternRequest request{formula.rows, formula.cols, table.stats(id).wide, limit, backend};
    if (formula.op == PatternOp::input) {
      patterns[id] = inputs[formula.arguments[0]];
    } else if (formula.op == PatternOp::identity) {
      patterns[id] = identity_pattern(formula.rows, formula.cols, request.wide, limit);
    } else if (formula.op == PatternOp::full) {
      patterns[id] = full_pattern(request);
    } else if (!terms.empty()) {
      patterns[id] = union_pattern(terms, request, patterns);
    } else if (recipe) {
      request.value_bytes = value_bytes.empty() ? 0 : value_bytes[id];
      patterns[id] = product_pattern(*recipe, request, patterns);
    } else {
      const PatternId b = formula.b == no_pattern ? formula.a : formula.b;
      patterns[id] = derived_pattern(formula, request, *patterns[formula.a], *patterns[b]);
    }
  }
  return patterns;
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
  return PatternBuilder({rows, cols, wide, limit}).from_rows(0, [&](Index i, Columns& out) {
    if (i < cols) out.push_back(i);
  });
}

PatternPtr owning(const PatternPtr& pattern) {
  if (pattern->offsets().owned()) return pattern;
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
