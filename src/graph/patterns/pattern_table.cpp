#include "graph/patterns/pattern_table.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace dsl::detail {
namespace {

double area_of(const PatternFormula& formula) {
  return formula.rows.bound() * formula.cols.bound();
}

double entry_bound(const PatternFormula& formula, double a, double b) {
  switch (formula.op) {
    case PatternOp::identity: return std::min(formula.rows.bound(), formula.cols.bound());
    case PatternOp::full: return area_of(formula);
    case PatternOp::repeating:
    case PatternOp::interleaved:
    case PatternOp::first_places: return formula.rows.bound();
    case PatternOp::unite:
    case PatternOp::beside:
    case PatternOp::above: return a + b;
    case PatternOp::intersect: return std::min(a, b);
    case PatternOp::product: return a * b;
    case PatternOp::input:
    case PatternOp::transpose:
    case PatternOp::tril:
    case PatternOp::triu:
    case PatternOp::block:
    case PatternOp::subtract:
    case PatternOp::first_uses:
    case PatternOp::renumber: break;
  }
  return a;
}

LongestLines line_bounds(PatternOp op, LongestLines a, LongestLines b) {
  switch (op) {
    case PatternOp::identity:
    case PatternOp::interleaved:
    case PatternOp::first_uses: return {1, 1};
    case PatternOp::repeating:
    case PatternOp::first_places: return {.row = 1};
    case PatternOp::beside: return {a.row + b.row, std::max(a.column, b.column)};
    case PatternOp::above: return {std::max(a.row, b.row), a.column + b.column};
    case PatternOp::transpose: return {a.column, a.row};
    case PatternOp::unite: return {a.row + b.row, a.column + b.column};
    case PatternOp::intersect: return {std::min(a.row, b.row), std::min(a.column, b.column)};
    case PatternOp::product: return {a.row * b.row, a.column * b.column};
    case PatternOp::tril:
    case PatternOp::triu:
    case PatternOp::block:
    case PatternOp::subtract:
    case PatternOp::renumber: return a;
    case PatternOp::input:
    case PatternOp::full: break;
  }
  return {};
}

MaskClass derived_class(PatternOp op, MaskClass a, MaskClass b) {
  switch (op) {
    case PatternOp::transpose:
    case PatternOp::tril:
    case PatternOp::triu:
    case PatternOp::block: return a;
    case PatternOp::intersect: return std::min(a, b);
    case PatternOp::subtract: return std::min(a, MaskClass::tiled);
    case PatternOp::unite: return std::min({a, b, MaskClass::tiled});
    default: return MaskClass::scattered;
  }
}

/// No line is longer than its extent, or than the whole pattern.
LongestLines fitted(LongestLines lines, const PatternFormula& formula, double most_entries) {
  return {std::min({lines.row, formula.cols.bound(), most_entries}),
          std::min({lines.column, formula.rows.bound(), most_entries})};
}

}  // namespace

int size_class(Index entries) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(entries)));
}

PatternId PatternTable::input(Extent rows, Extent cols, int size_class, bool wide,
                              LongestLines longest, MaskClass mask_class) {
  formulas_.push_back({PatternOp::input, rows, cols, no_pattern, no_pattern, {inputs_++}});
  const double most = std::min(std::ldexp(1.0, size_class) - 1, area_of(formulas_.back()));
  stats_.push_back(
      {0.75 * most, most, wide, false, fitted(longest, formulas_.back(), most), false, mask_class});
  return size() - 1;
}

PatternId PatternTable::input_list(Extent length, Extent extent, bool wide) {
  formulas_.push_back({PatternOp::input, length, extent, no_pattern, no_pattern, {inputs_++}});
  const double entries = length.bound();
  stats_.push_back({entries, entries, wide, false, {1, entries}, true});
  return size() - 1;
}

PatternId PatternTable::identity(Extent rows, Extent cols) {
  return add({PatternOp::identity, rows, cols});
}

PatternId PatternTable::full(Extent rows, Extent cols) {
  return add({PatternOp::full, rows, cols});
}

PatternId PatternTable::transpose(PatternId a) {
  const PatternFormula source = formulas_[a];
  if (source.op == PatternOp::transpose) return source.a;
  if (source.op == PatternOp::identity) return identity(source.cols, source.rows);
  return add({PatternOp::transpose, source.cols, source.rows, a});
}

PatternId PatternTable::triangle(PatternOp side, PatternId a, Extent diagonal) {
  const Extent rows = formulas_[a].rows, cols = formulas_[a].cols;
  return add({side, rows, cols, a, no_pattern, {std::clamp(diagonal, -rows, cols)}});
}

PatternId PatternTable::block(PatternId a, Extent i, Extent j, Extent rows, Extent cols) {
  if (rows == formulas_[a].rows && cols == formulas_[a].cols) return a;
  return add({PatternOp::block, rows, cols, a, no_pattern, {i, j}});
}

PatternId PatternTable::unite(PatternId a, PatternId b) {
  if (is_subset(b, a)) return a;
  if (is_subset(a, b)) return b;
  return add(
      {PatternOp::unite, formulas_[a].rows, formulas_[a].cols, std::min(a, b), std::max(a, b)});
}

PatternId PatternTable::intersect(PatternId a, PatternId b, int depth) {
  if (is_subset(a, b)) return a;
  if (is_subset(b, a)) return b;
  if (const auto known = intersections_.find(std::minmax(a, b)); known != intersections_.end())
    return known->second;
  // (x & y) & b is x & b if y holds b, which spares building y.
  for (const auto& [both, mask] : {std::pair(a, b), std::pair(b, a)}) {
    const PatternFormula terms = formulas_[both];
    if (depth == 0 || terms.op != PatternOp::intersect) continue;
    for (const auto& [kept, spared] : {std::pair(terms.a, terms.b), std::pair(terms.b, terms.a)}) {
      if (formulas_[spared].op != PatternOp::unite || !is_subset(mask, spared)) continue;
      const PatternId masked = intersect(kept, mask, depth - 1);
      known_subsets_.insert({masked, both});
      return masked;
    }
  }
  // Masking each term of a sum keeps a product among them from being formed.
  for (const auto& [sum, mask] : {std::pair(a, b), std::pair(b, a)}) {
    if (depth > 0 && is_sum_with_product(sum) && stats_[sum].most_entries >= stats_[mask].entries)
      return masked_term_by_term(sum, mask, depth - 1);
  }
  return add(
      {PatternOp::intersect, formulas_[a].rows, formulas_[a].cols, std::min(a, b), std::max(a, b)});
}

bool PatternTable::is_sum_with_product(PatternId id) const {
  return formulas_[id].op == PatternOp::unite && stats_[id].has_product;
}

PatternId PatternTable::masked_term_by_term(PatternId sum, PatternId mask, int depth) {
  std::set<PatternId> partial_sums = {sum};
  for (auto id = partial_sums.end(); id != partial_sums.begin();) {
    const PatternFormula& terms = formulas_[*--id];
    for (const PatternId term : {terms.a, terms.b}) {
      if (is_sum_with_product(term)) partial_sums.insert(term);
    }
  }
  PatternId masked = no_pattern;
  for (const PatternId id : partial_sums) {
    const PatternFormula terms = formulas_[id];
    const PatternId first = intersect(terms.a, mask, depth),
                    second = intersect(terms.b, mask, depth);
    masked = intersections_[std::minmax(id, mask)] = unite(first, second);
    // Rules go on to ask what each term has in common with the masked sum.
    intersections_[std::minmax(terms.a, masked)] = first;
    intersections_[std::minmax(terms.b, masked)] = second;
    known_subsets_.insert({{masked, id}, {masked, mask}});
  }
  return masked;
}

PatternId PatternTable::subtract(PatternId a, PatternId b) {
  return add({PatternOp::subtract, formulas_[a].rows, formulas_[a].cols, a, b});
}

PatternId PatternTable::product(PatternId a, PatternId b) {
  const auto is_unit = [&](PatternId id) {
    return formulas_[id].op == PatternOp::identity && formulas_[id].rows == formulas_[id].cols;
  };
  if (is_unit(a)) return b;
  if (is_unit(b)) return a;
  const auto [left, right] = factors(a, b);
  return add({PatternOp::product, formulas_[a].rows, formulas_[b].cols, left, right});
}

PatternId PatternTable::stacked(PatternOp side, PatternId a, PatternId b) {
  const auto along = side == PatternOp::beside ? &PatternFormula::cols : &PatternFormula::rows;
  if (formulas_[b].*along == 0) return a;
  if (formulas_[a].*along == 0) return b;
  PatternFormula both{side, formulas_[a].rows, formulas_[a].cols, a, b};
  both.*along += formulas_[b].*along;
  return add(both);
}

PatternId PatternTable::repeating_list(Extent length, Extent extent, Extent repeats) {
  return add({PatternOp::repeating, length, extent, no_pattern, no_pattern, {repeats}});
}

PatternId PatternTable::interleaved_list(Extent length, Extent down, Extent across) {
  return add({PatternOp::interleaved, length, length, no_pattern, no_pattern, {down, across}});
}

PatternId PatternTable::first_places(PatternId list) {
  return add({PatternOp::first_places, formulas_[list].rows, formulas_[list].rows, list});
}

PatternId PatternTable::first_uses(PatternId list) {
  const PatternId places = first_places(list);
  return add({PatternOp::first_uses, formulas_[list].rows, formulas_[list].cols, list, places});
}

std::pair<PatternId, PatternId> PatternTable::factors(PatternId a, PatternId b) {
  constexpr double always_affordable_offsets = 1 << 16, affordable_offsets_per_entry = 16;
  if (formulas_[b].op != PatternOp::transpose) return {a, b};
  const PatternId x = formulas_[b].a;
  const double used = stats_[a].most_entries + stats_[x].most_entries + 1;
  const auto inner = formulas_[a].cols.bound();
  if (inner <= std::max(always_affordable_offsets, affordable_offsets_per_entry * used))
    return {a, b};
  const auto renumbered = [&](PatternId own, PatternId other) {
    return add({PatternOp::renumber, formulas_[own].rows, static_cast<Index>(used), own, other});
  };
  const PatternId left = renumbered(a, x);
  return {left, transpose(renumbered(x, a))};
}

void PatternTable::reassociate(PatternId written, PatternId cheaper) {
  if (formulas_[written].op != PatternOp::product || formulas_[cheaper].op != PatternOp::product)
    return;
  for (auto& [from, to] : reassociated_) {
    if (to == written) to = cheaper;
  }
  reassociated_[written] = cheaper;
}

PatternId PatternTable::built_as(PatternId id) const {
  const auto found = reassociated_.find(id);
  return found == reassociated_.end() ? id : found->second;
}

double PatternTable::estimate(const PatternFormula& formula, double a, double b) const {
  double entries = entry_bound(formula, a, b);
  if (formula.op == PatternOp::tril || formula.op == PatternOp::triu) {
    entries = a / 2;
  } else if (formula.op == PatternOp::block) {
    entries = a * std::min(1.0, area_of(formula) / std::max(1.0, area_of(formulas_[formula.a])));
  } else if (formula.op == PatternOp::product) {
    entries = a * b / std::max(1.0, formulas_[formula.a].cols.bound());
  }
  return std::min(entries, area_of(formula));
}

PatternId PatternTable::add(const PatternFormula& formula) {
  const auto [found, is_new] = ids_.try_emplace(formula, size());
  if (!is_new) return found->second;

  const PatternStats a = formula.a == no_pattern ? PatternStats{} : stats_[formula.a];
  const PatternStats b = formula.b == no_pattern ? PatternStats{} : stats_[formula.b];
  const double most =
      std::min(entry_bound(formula, a.most_entries, b.most_entries), area_of(formula));
  const bool wide =
      formula.cols > std::numeric_limits<std::int32_t>::max() || most > most_narrow_entries_;
  formulas_.push_back(formula);
  stats_.push_back({estimate(formula, a.entries, b.entries), most, wide,
                    formula.op == PatternOp::product || a.has_product || b.has_product,
                    fitted(line_bounds(formula.op, a.longest, b.longest), formula, most),
                    makes_list(formula), derived_class(formula.op, a.mask_class, b.mask_class)});
  return found->second;
}

bool PatternTable::makes_list(const PatternFormula& formula) const {
  const auto is_list = [&](PatternId id) { return stats_[id].is_list; };
  if (formula.op == PatternOp::above) return is_list(formula.a) && is_list(formula.b);
  if (formula.op == PatternOp::block && is_list(formula.a)) {
    const PatternFormula& whole = formulas_[formula.a];
    const auto [top, left] = formula.arguments;
    return left == 0 && formula.cols == whole.cols && top >= 0 && top + formula.rows <= whole.rows;
  }
  return formula.op == PatternOp::repeating || formula.op == PatternOp::interleaved ||
         formula.op == PatternOp::first_places;
}

/// Whether it is the union of a pattern and its transpose.
bool PatternTable::is_symmetrized(PatternId id) const {
  const PatternFormula& terms = formulas_[id];
  return terms.op == PatternOp::unite && formulas_[terms.b].op == PatternOp::transpose &&
         formulas_[terms.b].a == terms.a;
}

bool PatternTable::is_subset(PatternId part, PatternId whole, int depth) const {
  if (part == whole || known_subsets_.contains({part, whole})) return true;
  if (depth == 0) return false;
  const PatternFormula &inner = formulas_[part], &outer = formulas_[whole];
  const auto holds = [&](PatternId a, PatternId b) { return is_subset(a, b, depth - 1); };
  if (outer.op == PatternOp::unite && (holds(part, outer.a) || holds(part, outer.b))) return true;
  switch (inner.op) {
    case PatternOp::intersect: return holds(inner.a, whole) || holds(inner.b, whole);
    case PatternOp::unite: return holds(inner.a, whole) && holds(inner.b, whole);
    case PatternOp::subtract:
    case PatternOp::tril:
    case PatternOp::triu: return holds(inner.a, whole);
    case PatternOp::transpose:
      return outer.op == PatternOp::transpose ? holds(inner.a, outer.a)
                                              : is_symmetrized(inner.a) && holds(inner.a, whole);
    default: return false;
  }
}

void PatternTable::finish() {
  formulas_.shrink_to_fit();
  stats_.shrink_to_fit();
  ids_.clear();
  known_subsets_.clear();
  intersections_.clear();
}

void PatternTable::substitute(const SymbolValues& values) {
  for (PatternFormula& formula : formulas_) {
    values.substitute(formula.rows);
    values.substitute(formula.cols);
    for (Extent& argument : formula.arguments) values.substitute(argument);
  }
}

PatternId elementwise_pattern(PatternTable& patterns, Function function, PatternId a, PatternId b) {
  const bool both = a != no_pattern && b != no_pattern;
  switch (sparsity_of(function)) {
    case Sparsity::first: return a;
    case Sparsity::any: return both ? patterns.intersect(a, b) : std::max(a, b);
    case Sparsity::all: return both ? patterns.unite(a, b) : no_pattern;
    case Sparsity::never: break;
  }
  return no_pattern;
}

}  // namespace dsl::detail
