// Building the patterns and index maps that a schedule describes. Each is counted and checked
// against the memory limit before it is filled, and is remembered while its operands live.
#pragma once

#include <span>
#include <vector>

#include "ir/operand.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

/// The patterns marked `wanted`, and those that they are made from. The others stay null.
/// A product is refused unless there is also room on `queue` for its `value_bytes` for each
/// entry. Throws `IndicesTooNarrow`.
std::vector<PatternPtr> build_patterns(const PatternTable& table, const std::vector<bool>& wanted,
                                       std::span<const PatternPtr> inputs, const MemoryLimit& limit,
                                       const Queue* queue = nullptr,
                                       std::span<const Index> value_bytes = {});

PatternPtr transposed_pattern(const Pattern& a);

/// It has the index width of `from`.
std::shared_ptr<const IndexArray> build_index_map(const IndexMapFormula& formula,
                                                  const Pattern& from, const Pattern& to,
                                                  const MemoryLimit& limit);

PatternPtr identity_pattern(Index rows, Index cols, bool wide, const MemoryLimit& limit);

/// The same pattern, with arrays of its own if it borrows the user's: results must not dangle.
PatternPtr owning(const PatternPtr& pattern);

/// `Pattern::same_positions`, remembered.
bool known_equal(const Pattern& a, const Pattern& b);

}  // namespace dsl::detail
