#include "graph/sizes/symbols.hpp"

#include <algorithm>
#include <bit>

#include "dsl/errors.hpp"

namespace dsl::detail {

Index rounded_to_class(Index value) {
  if (!is_symbol_sized(value)) return value;
  const Index size = value < 0 ? -std::max(value, -max_index) : value;
  const auto top = static_cast<Index>(
      std::min<std::uint64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)), max_index));
  return value < 0 ? -top : top;
}

Index evaluate(Relation relation, Index a, Index b) {
  const auto x = static_cast<std::uint64_t>(a), y = static_cast<std::uint64_t>(b);
  switch (relation) {
    case Relation::sum: return static_cast<Index>(x + y);
    case Relation::difference: return static_cast<Index>(x - y);
    case Relation::product: return static_cast<Index>(x * y);
    case Relation::saturating_product: return saturating_product(a, b);
    case Relation::quotient: return a / b;
    case Relation::remainder: return a % b;
    case Relation::comparison: return (a > b ? 1 : 0) - (a < b ? 1 : 0);
    case Relation::equality: return a == b ? 1 : 0;
    case Relation::divisibility: return a % b == 0 ? 1 : 0;
    case Relation::size_class: return rounded_to_class(a);
    case Relation::value: return a;
  }
  __builtin_unreachable();
}

Extent Extent::related(Relation relation, Extent a, Extent b) {
  Symbols* const symbols = a.is_symbol() ? a.symbols_ : b.symbols_;
  return symbols == nullptr ? Extent(evaluate(relation, a.value_, b.value_))
                            : symbols->record(relation, a, b);
}

Symbols::Symbols(std::span<const Index> sizes) : given_(sizes.begin(), sizes.end()) {
  for (const Index size : sizes) term_for(extent(size));
}

Symbols::Term Symbols::term_for(Extent extent) {
  if (!extent.is_symbol()) return {extent.value_};
  const auto [found, is_new] = places_.try_emplace(extent.value_, std::ssize(places_));
  if (is_new) is_negative_.push_back(extent.value_ < 0);
  return {found->second, true};
}

Extent Symbols::record(Relation relation, Extent a, Extent b) {
  if (sealed_) throw Error("internal error: a schedule's symbol was read in place of its value");
  const Index value = evaluate(relation, a.value_, b.value_);
  const Extent result = relation < Relation::comparison ? extent(value) : Extent(value);
  const Equation equation{relation, term_for(a), term_for(b), term_for(result)};
  if (recorded_.insert(equation).second) equations_.push_back(equation);
  return result;
}

void Symbols::seal() {
  sealed_ = true;
  recorded_.clear();
}

std::optional<SymbolValues> Symbols::solve(std::span<const Index> sizes) const {
  SymbolValues solution;
  std::vector<Index>& values = solution.values_;
  values.reserve(places_.size());
  values.assign(sizes.begin(), sizes.end());

  const auto value_of = [&](Term term) {
    return term.is_symbol ? values.at(term.value) : term.value;
  };
  for (const auto& [relation, a, b, result] : equations_) {
    const Index value = evaluate(relation, value_of(a), value_of(b));
    if (result.is_symbol && result.value == std::ssize(values)) {
      if (!is_symbol_sized(value) || (value < 0) != is_negative_[result.value]) return {};
      values.push_back(value);
    } else if (value != value_of(result)) {
      return {};
    }
  }
  std::vector<Index> sorted = values;
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end()) return {};
  return solution;
}

}  // namespace dsl::detail
