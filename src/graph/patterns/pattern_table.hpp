// Patterns as the planner sees them: formulas over the inputs' patterns, with no data.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "dsl/detail/function.hpp"
#include "graph/sizes/symbols.hpp"

namespace dsl::detail {

using PatternId = std::int32_t;
inline constexpr PatternId no_pattern = -1;

enum class PatternOp : std::uint8_t {
  input,  // argument: its slot
  identity,
  full,
  transpose,
  tril,   // argument: the diagonal
  triu,   // argument: the diagonal
  block,  // arguments: the first row and column. Where it reaches past `a`, it is empty.
  unite,
  intersect,
  subtract,
  product,
  renumber,  // `a`, with each column replaced by its rank among those that `a` or `b` uses
  beside,
  above,

  // Lists, which have one entry in each row.
  repeating,     // argument: how often each index comes in a row. After the last they start again.
  interleaved,   // arguments: the rows and columns of each group of indices, which is transposed
  first_places,  // for each index of `a`, where in `a` it first comes
  first_uses,    // no list: the rows of the list `a` that `b`, its `first_places`, leaves in place
};

struct PatternFormula {
  PatternOp op = PatternOp::input;
  Extent rows = 0;
  Extent cols = 0;
  PatternId a = no_pattern;
  PatternId b = no_pattern;
  std::array<Extent, 2> arguments = {};

  auto key() const {
    return std::tuple(op, a, b, KeyExtent{rows}, KeyExtent{cols}, KeyExtent{arguments[0]},
                      KeyExtent{arguments[1]});
  }
  bool operator<(const PatternFormula& other) const { return key() < other.key(); }
};

/// Bounds on the entries in any one row, and in any one column.
struct LongestLines {
  double row = std::numeric_limits<double>::infinity();
  double column = std::numeric_limits<double>::infinity();
};

/// How a mask's entries lie, from the worst for tile kernels to the best.
enum class MaskClass : std::uint8_t {
  scattered,
  tiled,     ///< they fill much of the tiles that they occupy
  implicit,  ///< and a rule gives them, so they need not be listed
};

struct PatternStats {
  double entries = 0;        ///< an estimate
  double most_entries = 0;   ///< a bound
  bool wide = false;         ///< has 64-bit indices
  bool has_product = false;  ///< it is made from one, which a mask may spare
  LongestLines longest;
  bool is_list = false;  ///< each row has one entry
  MaskClass mask_class = MaskClass::scattered;
};

/// Patterns in one size class, a power of two of entries, share a schedule.
int size_class(Index entries);

/// Whether a transpose's row offsets would take about as much memory as the pattern, or little.
inline bool is_worth_transposing(double rows, double cols, double entries) {
  return cols <= (1 << 16) + 4 * (rows + entries);
}

/// Whether a left factor reads few rows of the right one, as a search's frontier does, or each
/// once.
inline bool names_few_rows(double rows, double cols, double entries) {
  return rows == 1 || 8 * entries < cols;
}

/// Equal formulas have one id, and operands come before their users.
class PatternTable {
 public:
  /// Bounds on entries are loose, so a derived pattern is planned with 32-bit indices unless it is
  /// too wide for them. If one turns out too large, the plan is made again after this call.
  void widen_patterns_that_may_exceed(Index entries) {
    most_narrow_entries_ = static_cast<double>(entries);
  }

  /// Adds the pattern in the next input slot.
  PatternId input(Extent rows, Extent cols, int size_class, bool wide, LongestLines longest = {},
                  MaskClass mask_class = MaskClass::scattered);
  /// The same, for a list of `length` indices below `extent`.
  PatternId input_list(Extent length, Extent extent, bool wide);
  PatternId identity(Extent rows, Extent cols);
  PatternId full(Extent rows, Extent cols);
  PatternId transpose(PatternId a);
  PatternId triangle(PatternOp side, PatternId a, Extent diagonal);
  PatternId block(PatternId a, Extent i, Extent j, Extent rows, Extent cols);
  PatternId unite(PatternId a, PatternId b);
  PatternId intersect(PatternId a, PatternId b) { return intersect(a, b, 8); }
  PatternId subtract(PatternId a, PatternId b);
  PatternId product(PatternId a, PatternId b);

  /// `side` is `beside` or `above`.
  PatternId stacked(PatternOp side, PatternId a, PatternId b);
  PatternId repeating_list(Extent length, Extent extent, Extent repeats);
  PatternId interleaved_list(Extent length, Extent down, Extent across);
  PatternId first_places(PatternId list);
  PatternId first_uses(PatternId list);
  /// The patterns that a product of `a` and `b` reads. They have the same entries, but if `b` is a
  /// transpose whose row offsets would dwarf them, the inner dimension is renumbered.
  std::pair<PatternId, PatternId> factors(PatternId a, PatternId b);

  /// Records that two products have the same positions, and that `cheaper` is the one to compute.
  void reassociate(PatternId written, PatternId cheaper);
  /// The formula by which to build a pattern. Unlike its own, it may name later patterns.
  PatternId built_as(PatternId id) const;

  /// True only if the formulas prove it.
  bool is_subset(PatternId part, PatternId whole) const { return is_subset(part, whole, 4); }

  // Copies, since adding a pattern moves the others.
  PatternFormula operator[](PatternId id) const { return formulas_[id]; }
  PatternStats stats(PatternId id) const { return stats_[id]; }
  PatternId size() const { return static_cast<PatternId>(formulas_.size()); }

  /// Estimates a derived pattern's entries from its operands'.
  double estimate(const PatternFormula& formula, double a, double b) const;

  /// Frees what only adding patterns needs.
  void finish();
  void substitute(const SymbolValues& values);

 private:
  PatternId add(const PatternFormula& formula);
  PatternId intersect(PatternId a, PatternId b, int depth);
  bool makes_list(const PatternFormula& formula) const;
  bool is_sum_with_product(PatternId id) const;
  PatternId masked_term_by_term(PatternId sum, PatternId mask, int depth);
  bool is_symmetrized(PatternId id) const;
  bool is_subset(PatternId part, PatternId whole, int depth) const;

  std::vector<PatternFormula> formulas_;
  std::vector<PatternStats> stats_;
  std::map<PatternFormula, PatternId> ids_;
  std::map<PatternId, PatternId> reassociated_;
  std::set<std::pair<PatternId, PatternId>> known_subsets_;  ///< that the formulas do not show
  std::map<std::pair<PatternId, PatternId>, PatternId> intersections_;  ///< that have no formula
  Index inputs_ = 0;
  double most_narrow_entries_ = std::numeric_limits<double>::infinity();
};

/// The pattern of an elementwise function, given those of its first and last operands.
PatternId elementwise_pattern(PatternTable& patterns, Function function, PatternId a, PatternId b);

}  // namespace dsl::detail
