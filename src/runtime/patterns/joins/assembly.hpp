// The pattern of a sum of element matrices. Those who find one remember what they find while their
// arguments live, and throw `MemoryError`. They work on a GPU if an argument is stored there.
#pragma once

#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

struct Assembly {
  Index bytes() const { return pattern->bytes() + sources->bytes(); }

  PatternPtr pattern;
  /// A row for each entry of the pattern, which lists the elements that add up to it.
  PatternPtr sources;
};

void check_room_to_assemble(const MemoryLimit& limit, Index elements, bool wide);

/// Of `elements.batch` matrices, with a list of the rows and one of the columns that each goes to.
std::shared_ptr<const Assembly> assembly_of(const Pattern& row_dofs, const Pattern& col_dofs,
                                            const Shape& elements);

/// The same, of the rows that a list names, or of the columns.
std::shared_ptr<const Assembly> part_of_assembly(const Assembly& whole, const Pattern& list,
                                                 bool of_columns);

}  // namespace dsl::detail
