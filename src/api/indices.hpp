// Lists and patterns as the operands of terms.
#pragma once

#include "dsl/indices.hpp"
#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

/// A leaf with no values: `indices` if the pattern is a list, and otherwise `pattern`.
TermPtr pattern_term(WrittenOp op, DType dtype, PatternPtr pattern, Device device = cpu());

/// The list, with `extent` columns. Throws `IndexError` for an index that is not among so many
/// `things`, such as "rows".
PatternPtr checked_within(std::string_view call, const Indices& ids, Index extent,
                          std::string_view things);

/// The pattern of a sparse term. For an expression this builds it.
PatternPtr pattern_of(const TermPtr& term);

}  // namespace dsl::detail
