// Patterns that are made from others entry by entry. The pass that finds a pattern can also note
// where each of its entries came from, which an index map would otherwise have to search for.
#pragma once

#include <array>
#include <span>

#include "runtime/patterns/pattern_builder.hpp"

namespace dsl::detail {

using IndexMapPtr = std::shared_ptr<const IndexArray>;

struct Derived {
  PatternPtr pattern;
  /// For each operand, if that was asked for: its entry for each of the pattern's, or -1.
  std::array<IndexMapPtr, 2> sources = {};
};

/// Room for a map of `entries` places into `from`. Throws `MemoryError`.
IndexMapPtr new_index_map(Index entries, const Pattern& from, const MemoryLimit& limit,
                          Device device = cpu());

Derived transposition(const PatternRequest& request, const Pattern& a, bool with_sources);

/// The union, intersection or difference. If it equals an operand, it has that one's identity.
Derived merged(const PatternRequest& request, PatternOp op, const Pattern& a, const Pattern& b,
               bool with_sources);

/// The operand that a merge with so many entries equals, or null.
const Pattern* operand_equal_to_merge(const PatternRequest& request, PatternOp op, const Pattern& a,
                                      const Pattern& b, Index entries);

/// The positions of `a` that lie in a band, after moving them up `top` rows and left `left`
/// columns.
Derived window_of(const PatternRequest& request, const Pattern& a, Index top, Index left,
                  const Band& band, bool with_sources);

PatternPtr united(const PatternRequest& request, std::span<const Pattern* const> terms);

/// `a`, with each column replaced by its rank among those that `a` or `b` uses.
PatternPtr renumbered(const PatternRequest& request, const Pattern& a, const Pattern& b);

}  // namespace dsl::detail
