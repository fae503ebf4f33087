// Lists of indices. A list is a pattern with one entry in each row, whose column is the index.
#pragma once

#include "runtime/patterns/derivations.hpp"

namespace dsl::detail {

/// `ids` has the index width that a pattern of this size needs, and is where the list will be.
PatternPtr new_list(const IndexArray& ids, Index length, Index extent,
                    const std::optional<LineLengths>& repeats = {});

/// The row of each entry.
PatternPtr list_of_rows(const Pattern& pattern);

// A GPU's answers to these are remembered.
bool indices_are_below(const Pattern& list, Index extent);
bool has_repeats(const Pattern& list);
/// Of lists that have one extent, and no repeats.
bool share_an_index(const Pattern& a, const Pattern& b);

/// The list with `extent` columns, of which it names none beyond. It is remembered.
PatternPtr list_within(const PatternPtr& list, Index extent);

/// A `repeating` or an `interleaved` list.
PatternPtr list_by_formula(const PatternFormula& formula, const PatternRequest& request);

/// These take time in proportion to the list, however large its indices are.
PatternPtr first_places_in(const Pattern& list, bool wide, Device device);
PatternPtr first_uses_in(const PatternRequest& request, const Pattern& list, const Pattern& places);
/// Each index replaced by its rank among those that come, in the order that they first do.
PatternPtr ranks_in(const Pattern& list);

/// For each entry of `pattern`, the index at the place in the list that its column names.
IndexMapPtr indices_by_column(const Pattern& list, const Pattern& pattern,
                              const MemoryLimit& limit);

}  // namespace dsl::detail
