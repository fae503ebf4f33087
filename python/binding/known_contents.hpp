// Python passes the same indices again and again, as arrays that anyone may have changed in place.
// What the library made of them is found by their contents, so that all it has derived is reused.
#pragma once

#include <array>

#include "runtime/patterns/pattern.hpp"

namespace dsl::detail::python {

using Fingerprint = std::array<Index, 2>;

Fingerprint fingerprint_of(const void* data, Index bytes);

/// Fingerprints, and whatever else tells one pattern from another.
using ContentsKey = std::array<Index, 9>;

/// Null if it is not known.
PatternPtr known_pattern(const ContentsKey& key);
void remember_pattern(const ContentsKey& key, const PatternPtr& pattern);
void forget_known_patterns();

}  // namespace dsl::detail::python
