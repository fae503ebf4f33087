// Building the patterns that a schedule describes. Each is counted and checked
// against the memory limit before it is filled, and is remembered while its operands live.
#pragma once

#include <span>
#include <vector>

#include "ir/operand.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

/// What a plan will put on its patterns.
struct PatternUses {
  const Queue* queue = nullptr;
  /// For each entry of each pattern. A product is refused unless `queue` has room for them too.
  std::span<const Index> value_bytes = {};
  std::span<const IndexMapFormula> index_maps = {};
  /// Those whose columns must fit the limit, even if a rule gives them.
  const std::vector<bool>* listed = nullptr;
};

/// The patterns marked `wanted`, and those that they are made from. The others stay null.
/// Throws `IndicesTooNarrow`.
std::vector<PatternPtr> build_patterns(const PatternTable& table, const std::vector<bool>& wanted,
                                       std::span<const PatternPtr> inputs, const MemoryLimit& limit,
                                       const PatternUses& uses = {});

/// On its own device.
PatternPtr transposed_pattern(const Pattern& a);
/// The same if it is remembered, or else null.
PatternPtr known_transpose(const Pattern& a);

PatternPtr identity_pattern(Index rows, Index cols, bool wide, const MemoryLimit& limit);
/// With indices as narrow as it allows.
PatternPtr implicit_pattern(const Band& band);

/// The same pattern, with arrays of its own if it borrows the user's: results must not dangle.
PatternPtr owning(const PatternPtr& pattern);

/// The pattern if it is on that device or is a band, and else a copy there, which is remembered.
PatternPtr pattern_on(Device device, const PatternPtr& pattern);

/// `Pattern::same_positions`, remembered.
bool known_equal(const Pattern& a, const Pattern& b);

}  // namespace dsl::detail
