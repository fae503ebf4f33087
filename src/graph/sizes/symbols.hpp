// The equations that planning has relied on, and their solution for the sizes of another call.
#pragma once

#include <boost/container/flat_map.hpp>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "graph/sizes/extent.hpp"

namespace dsl::detail {

/// A number for each symbol.
class SymbolValues {
 public:
  void substitute(Extent& extent) const {
    if (extent.is_symbol()) extent = value_of(*extent.symbols_, extent.value_);
  }
  void substitute(Extents& shape) const {
    for (Extent* extent : {&shape.batch, &shape.rows, &shape.cols}) substitute(*extent);
  }
  void substitute(Strides& layout) const {
    for (Extent* each : {&layout.offset, &layout.batch, &layout.row, &layout.col})
      substitute(*each);
  }

 private:
  friend class Symbols;
  Index value_of(const Symbols& symbols, Index symbol) const;

  std::vector<Index> values_;  ///< in the places that `Symbols` gives
};

/// A symbol is known by the value that it has while planning, so no two have the same.
class Symbols {
 public:
  /// `sizes` are the large sizes of a call, each once.
  explicit Symbols(std::span<const Index> sizes);
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;

  /// A small number, or one of the call's sizes.
  Extent extent(Index value) { return {value, is_symbol_sized(value) ? this : nullptr}; }
  Extents extents(const Shape& of) { return {extent(of.batch), extent(of.rows), extent(of.cols)}; }
  Strides strides(const Layout& of) {
    return {extent(of.offset), extent(of.batch), extent(of.row), extent(of.col)};
  }

  /// After this, it is an error to ask anything new of a symbol, and threads may share the object.
  void seal();

  /// The values for a call with these sizes, of the same signs, unless they break an equation.
  std::optional<SymbolValues> solve(std::span<const Index> sizes) const;
  /// The values in the call that was planned.
  SymbolValues own_values() const { return solve(given_).value_or(SymbolValues()); }

 private:
  friend class Extent;
  friend class SymbolValues;

  /// A number, or the place of a symbol.
  struct Term {
    Index value = 0;
    bool is_symbol = false;
    auto operator<=>(const Term&) const = default;
  };
  struct Equation {
    Relation relation;
    Term a, b, result;
    auto operator<=>(const Equation&) const = default;
  };

  Extent record(Relation relation, Extent a, Extent b);
  Term term_for(Extent extent);

  std::vector<Index> given_;
  /// Symbols have places in the order that they were met, the given ones first.
  boost::container::flat_map<Index, Index> places_;
  std::vector<bool> is_negative_;    ///< by place
  std::vector<Equation> equations_;  ///< a symbol is a result before it is an operand
  std::set<Equation> recorded_;
  bool sealed_ = false;
};

inline Index SymbolValues::value_of(const Symbols& symbols, Index symbol) const {
  return values_.at(symbols.places_.at(symbol));
}

}  // namespace dsl::detail
