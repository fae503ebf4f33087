#include "runtime/patterns/pattern_algebra.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/errors.hpp"
#include "graph/patterns/pattern_jobs.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/band.hpp"
#include "runtime/patterns/index_maps.hpp"
#include "runtime/patterns/joins/stacks.hpp"
#include "runtime/patterns/lists.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "runtime/patterns/products/product_pattern.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

using MemoKind = PatternMemo::Key::Kind;

/// A result that equals an operand takes its identity, so that later expressions fuse on both. Here
/// one of them must hold all the other's positions.
PatternPtr sharing_if_as_large(PatternPtr result, const Pattern& operand) {
  if (result->wide() != operand.wide() || result->entries() != operand.entries()) return result;
  if (operand.owned()) return operand.alias();
  return std::make_shared<Pattern>(result->rows(), result->cols(), result->stored_offsets(),
                                   result->stored_columns(), result->measures(),
                                   operand.identity());
}

/// The same, for any two. It is not worth a wait for a GPU to compare them.
PatternPtr sharing_if_equal(PatternPtr result, const Pattern& operand) {
  if (result->device().is_cuda() || result->wide() != operand.wide() ||
      !result->same_positions(operand))
    return result;
  return sharing_if_as_large(std::move(result), operand);
}

Derived derive(const PatternFormula& formula, const PatternRequest& request, const Pattern& a,
               const Pattern& b, bool with_sources) {
  const Index first = formula.arguments[0], second = formula.arguments[1];
  const Band all{request.rows, request.cols};
  const auto like_a = [&](Derived derived) {
    derived.pattern = sharing_if_equal(derived.pattern, a);
    return derived;
  };
  switch (formula.op) {
    case PatternOp::transpose: return like_a(transposition(request, a, with_sources));
    case PatternOp::renumber: return like_a({renumbered(request, a, b)});
    case PatternOp::tril:
    case PatternOp::triu: {
      const Derived triangle =
          window_of(request, a, 0, 0, band_of(formula, &all, nullptr).value_or(all), with_sources);
      return {sharing_if_as_large(triangle.pattern, a), triangle.sources};
    }
    case PatternOp::block: return like_a(window_of(request, a, first, second, all, with_sources));
    case PatternOp::unite:
    case PatternOp::intersect:
    case PatternOp::subtract: return merged(request, formula.op, a, b, with_sources);
    case PatternOp::first_places:
      if (!request.wide && needs_wide_indices(request.cols, request.rows)) throw IndicesTooNarrow();
      return {first_places_in(a, request.wide, request.device())};
    case PatternOp::first_uses: return {first_uses_in(request, a, b)};
    case PatternOp::beside:
    case PatternOp::above:
    case PatternOp::repeating:
    case PatternOp::interleaved:
    case PatternOp::input:
    case PatternOp::identity:
    case PatternOp::full:
    case PatternOp::product: break;
  }
  throw Error("internal error: a pattern has no rule to derive it");
}

PatternMemo::Key derived_key(const PatternFormula& formula, const PatternRequest& request,
                             const Pattern& a, const Pattern& b) {
  return {MemoKind::derived,
          {&a, &b},
          {static_cast<Index>(formula.op), request.wide ? 1 : 0, formula.rows, formula.cols,
           formula.arguments[0], formula.arguments[1]},
          request.device()};
}

PatternPtr derived_pattern(const PatternFormula& formula, const PatternRequest& request,
                           const Pattern& a, const Pattern& b, bool with_sources) {
  Derived derived;
  PatternPtr pattern = PatternMemo::get<Pattern>(derived_key(formula, request, a, b), [&] {
    derived = derive(formula, request, a, b, with_sources);
    return derived.pattern;
  });
  IndexMapFormula map{.transposed = formula.op == PatternOp::transpose};
  if (formula.op == PatternOp::block)
    map.row = formula.arguments[0], map.col = formula.arguments[1];
  remember_index_map(map, a, *pattern, derived.sources[0]);
  remember_index_map(map, b, *pattern, derived.sources[1]);
  return pattern;
}

PatternPtr product_pattern(const Pattern& a, const Pattern& b, bool b_is_transposed,
                           const ProductFilter& filter, const PatternRequest& request) {
  const PatternMemo::Key key{
      MemoKind::product,
      {&a, &b, filter.keep, filter.drop},
      {request.wide ? 1 : 0, b_is_transposed ? 1 : 0, filter.lowest, filter.highest},
      request.device()};
  return PatternMemo::get<Pattern>(key, [&] {
    for (const Pattern* operand : key.patterns) {
      if (operand != nullptr && request.device().is_cpu()) operand->columns();
    }
    if (filter.keep == nullptr)
      return sharing_if_equal(sharing_if_equal(product_by_rows(request, a, b, filter), b), a);
    if (b_is_transposed)
      return sharing_if_equal(product_by_dots(request, a, b, filter), *filter.keep);
    const bool by_dots =
        !a.names_few_rows() &&
        is_worth_transposing(static_cast<double>(b.rows()), static_cast<double>(b.cols()),
                             static_cast<double>(b.entries()));
    return sharing_if_equal(by_dots ? product_by_dots(request, a, *transposed_pattern(b), filter)
                                    : product_by_rows(request, a, b, filter),
                            *filter.keep);
  });
}

PatternRequest request_to_transpose(const Pattern& a) {
  return {a.cols(), a.rows(), needs_wide_indices(a.rows(), a.entries()), MemoryLimit(),
          &queue_for(a.device())};
}

PatternPtr band_pattern(const Band& band, const PatternRequest& request) {
  const PatternBuilder builder(request);
  for (Index row = 0; row < band.rows; ++row)
    builder.set_count(row, band.last(row) - band.first(row));
  if (needs_wide_indices(band.cols, builder.sum_counts()) && !request.wide)
    throw IndicesTooNarrow();
  return std::make_shared<Pattern>(band.rows, band.cols, builder.offsets, band);
}

PatternPtr within_band(const Pattern& a, const Band& band, const PatternRequest& request) {
  const PatternMemo::Key key{
      MemoKind::band,
      {&a},
      {request.wide ? 1 : 0, band.lowest, band.highest, band.blocks ? band.blocks->identity : 0},
      request.device()};
  return PatternMemo::get<Pattern>(key, [&] {
    return sharing_if_as_large(window_of(request, a, 0, 0, band, false).pattern, a);
  });
}

/// The patterns of one call, as they are worked out: each is implicit, or stored.
class PatternValues {
 public:
  PatternValues(const PatternTable& table, const MemoryLimit& limit, const PatternUses& uses)
      : table_(table), limit_(limit), uses_(uses), values_(table.size()) {}

  void set(PatternId id, PatternPtr pattern) { values_[id] = std::move(pattern); }

  void compute(const PatternJob& job) {
    PatternRequest request = request_for(job.id);
    if (!job.terms.empty()) {
      std::vector<const Pattern*> terms;
      terms.reserve(job.terms.size());
      for (const PatternId term : job.terms) terms.push_back(stored(term));
      values_[job.id] = sharing_if_as_large(united(request, terms),
                                            *std::ranges::max(terms, {}, &Pattern::entries));
    } else if (!job.parts.empty()) {
      std::vector<PlacedPattern> parts;
      parts.reserve(job.parts.size());
      for (const auto& [id, row, col] : job.parts) parts.push_back({stored(id), row, col});
      values_[job.id] = stacked_pattern(request, parts);
    } else if (const std::optional<ProductRecipe>& recipe = job.product) {
      request.value_bytes = uses_.value_bytes.empty() ? 0 : uses_.value_bytes[job.id];
      const ProductFilter filter{stored(recipe->keep), stored(recipe->drop), recipe->lowest,
                                 recipe->highest};
      values_[job.id] = product_pattern(*stored(recipe->a), *stored(recipe->b),
                                        recipe->b_is_transposed, filter, request);
    } else {
      values_[job.id] = by_formula(job.id, request);
    }
  }

  /// Counts the rows of a band, which until then takes no memory.
  const Pattern& counted(PatternId id) {
    if (const Band* implicit = std::get_if<Band>(&values_[id]))
      values_[id] = band_pattern(*implicit, request_for(id));
    return *std::get<PatternPtr>(values_[id]);
  }

  /// The same, for those who will list its columns. Null for `no_pattern`.
  const Pattern* stored(PatternId id) {
    if (id == no_pattern) return nullptr;
    const Pattern& pattern = counted(id);
    if (pattern.band() == nullptr || pattern.has_host_columns()) return &pattern;
    limit_.on(queue_for(request_for(id).device()))
        .check(IndexArray::bytes_for(pattern.entries(), pattern.wide()), [&] {
          return fmt::format("a {}x{} sparse result with {} entries", pattern.rows(),
                             pattern.cols(), pattern.entries());
        });
    return &pattern;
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
    return {table_[id].rows, table_[id].cols, table_.stats(id).wide, limit_, uses_.queue};
  }

  const Band* band(PatternId id) const {
    if (id == no_pattern) return nullptr;
    const auto* pattern = std::get_if<PatternPtr>(&values_[id]);
    return pattern != nullptr ? (*pattern)->band() : &std::get<Band>(values_[id]);
  }

  /// Whether an index map will need to know where the pattern's entries came from.
  bool needs_sources(PatternId id) const {
    const PatternFormula& formula = table_[id];
    return std::ranges::any_of(uses_.index_maps, [&](const IndexMapFormula& map) {
      if (map.of_list) return false;
      if (formula.op == PatternOp::transpose) return map.transposed && map.from == formula.a;
      return map.to == id && (map.from == formula.a || map.from == formula.b);
    });
  }

  PatternValue by_formula(PatternId id, const PatternRequest& request) {
    const PatternFormula& formula = table_[id];
    const PatternId a = formula.a, b = formula.b;
    if (const std::optional<Band> result = band_of(formula, band(a), band(b))) {
      return band(a) != nullptr && *band(a) == *result ? values_[a] : *result;
    }
    if (a == no_pattern) return list_by_formula(formula, request);
    if (formula.op == PatternOp::intersect) {
      if (const Band* mask = band(b)) return within_band(*stored(a), *mask, request);
      if (const Band* mask = band(a)) return within_band(*stored(b), *mask, request);
    }
    return derived_pattern(formula, request, *stored(a), *stored(b == no_pattern ? a : b),
                           needs_sources(id));
  }

  const PatternTable& table_;
  const MemoryLimit& limit_;
  const PatternUses& uses_;
  std::vector<PatternValue> values_;
};

}  // namespace

std::vector<PatternPtr> build_patterns(const PatternTable& table, const std::vector<bool>& wanted,
                                       std::span<const PatternPtr> inputs, const MemoryLimit& limit,
                                       const PatternUses& uses) {
  PatternValues values(table, limit, uses);
  const Device device = uses.queue != nullptr ? uses.queue->device() : cpu();
  for (const PatternJob& job : pattern_jobs(table, wanted)) {
    const PatternFormula& formula = table[job.id];
    if (formula.op == PatternOp::input) {
      const PatternPtr& input = inputs[formula.arguments[0]];
      values.set(job.id, input->device().is_cpu() ? input : pattern_on(device, input));
    } else {
      values.compute(job);
    }
  }
  for (PatternId id = 0; id < std::ssize(wanted); ++id) {
    if (wanted[id]) values.counted(id);
    if (uses.listed != nullptr && (*uses.listed)[id]) values.stored(id);
  }
  return values.stored_patterns();
}

PatternPtr transposed_pattern(const Pattern& a) {
  return derived_pattern({PatternOp::transpose, a.cols(), a.rows()}, request_to_transpose(a), a, a,
                         false);
}

PatternPtr known_transpose(const Pattern& a) {
  return PatternMemo::known<Pattern>(
      derived_key({PatternOp::transpose, a.cols(), a.rows()}, request_to_transpose(a), a, a));
}

PatternPtr identity_pattern(Index rows, Index cols, bool wide, const MemoryLimit& limit) {
  return band_pattern({rows, cols, 0, 0}, {rows, cols, wide, limit});
}

PatternPtr implicit_pattern(const Band& band) {
  try {
    return band_pattern(band, {band.rows, band.cols, false});
  } catch (const IndicesTooNarrow&) {
    return band_pattern(band, {band.rows, band.cols, true});
  }
}

PatternPtr owning(const PatternPtr& pattern) {
  if (pattern->owned()) return pattern;
  return PatternMemo::get<Pattern>({MemoKind::moved, {pattern.get()}, {}, pattern->device()},
                                   [&] { return pattern->sent_to(pattern->device()); });
}

PatternPtr pattern_on(Device device, const PatternPtr& pattern) {
  if (pattern->device() == device || pattern->band() != nullptr) return pattern;
  if (device.is_cpu()) return pattern->downloaded();
  return PatternMemo::get<Pattern>({MemoKind::moved, {pattern.get()}, {}, device}, [&] {
    // While the host has them, so that planning need not wait for the GPU to count them.
    if (pattern->device().is_cpu() && !pattern->is_list()) pattern->column_lengths();
    return pattern->sent_to(device);
  });
}

bool known_equal(const Pattern& a, const Pattern& b) {
  if (a.identity() == b.identity()) return true;
  return *PatternMemo::get<bool>({MemoKind::comparison, {&a, &b}},
                                 [&] { return std::make_shared<const bool>(a.same_positions(b)); });
}

}  // namespace dsl::detail
