// Index maps, which say where a value on one pattern is stored on another.
#pragma once

#include "ir/operand.hpp"
#include "runtime/patterns/derivations.hpp"

namespace dsl::detail {

/// It has the index width of `from`, and is remembered while the patterns live.
IndexMapPtr index_map_for(const IndexMapFormula& formula, const Pattern& from, const Pattern& to,
                          const MemoryLimit& limit, Device device = cpu());

/// Keeps a map that was found along with the pattern `to`.
void remember_index_map(const IndexMapFormula& formula, const Pattern& from, const Pattern& to,
                        const IndexMapPtr& map);

}  // namespace dsl::detail
