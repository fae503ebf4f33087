// The equations that planning has relied on, and their solution for the sizes of another call.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/sizes/extent.hpp"

namespace dsl::detail {

/// A number for each symbol.
class SymbolValues {
 public:
  void substitute(Extent& extent) const {
    if (extent.is_symbol()) extent = values_.at(extent.value_);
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
  std::unordered_map<Index, Index> values_;
};

/// A symbol is known by the value that it has while planning, so no two have the same.
class Symbols {
 public:
  /// `sizes` are the large sizes of a call, each once.
  explicit Symbols(std::span<const Index> sizes) : given_(sizes.begin(), sizes.end()) {}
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

  std::vector<Index> given_;
  std::vector<Equation> equations_;  ///< a symbol is a result before it is an operand
  std::set<Equation> recorded_;
  bool sealed_ = false;
};

}  // namespace dsl::detail
