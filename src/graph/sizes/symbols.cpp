#include "graph/sizes/symbols.hpp"

#include <bit>
#include <unordered_set>

#include "dsl/errors.hpp"

namespace dsl::detail {

Index rounded_to_class(Index value) {
  if (!is_symbol_sized(value)) return value;
  const Index size = value < 0 ? -std::max(value, -max_index) : value;
  const Index step = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(size))) / 4;
  const Index top = saturating_product(ceil_div(size, step), step);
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

Extent Symbols::record(Relation relation, Extent a, Extent b) {
  if (sealed_) throw Error("internal error: a schedule's symbol was read in place of its value");
  const Index value = evaluate(relation, a.value_, b.value_);
  const Extent result = relation < Relation::comparison ? extent(value) : Extent(value);
  const auto term = [](Extent of) { return Term{of.value_, of.is_symbol()}; };
  const Equation equation{relation, term(a), term(b), term(result)};
  if (recorded_.insert(equation).second) equations_.push_back(equation);
  return result;
}

void Symbols::seal() {
  sealed_ = true;
  recorded_.clear();
}

std::optional<SymbolValues> Symbols::solve(std::span<const Index> sizes) const {
  SymbolValues solution;
  std::unordered_map<Index, Index>& values = solution.values_;
  std::unordered_set<Index> taken(sizes.begin(), sizes.end());
  for (std::size_t place = 0; place < given_.size(); ++place) values[given_[place]] = sizes[place];

  const auto value_of = [&](Term term) {
    return term.is_symbol ? values.at(term.value) : term.value;
  };
  for (const auto& [relation, a, b, result] : equations_) {
    const Index value = evaluate(relation, value_of(a), value_of(b));
    if (result.is_symbol && values.try_emplace(result.value, value).second) {
      const bool is_alike = is_symbol_sized(value) && (value < 0) == (result.value < 0);
      if (!is_alike || !taken.insert(value).second) return {};
    } else if (value != value_of(result)) {
      return {};
    }
  }
  return solution;
}

}  // namespace dsl::detail
