// Arrays of integers as the library's lists.
#pragma once

#include "items.hpp"

namespace dsl::detail::python {

Ids ids_holding(std::vector<Index> numbers);
/// In row-major order.
Ids ids_holding(std::vector<Index> numbers, const Dims& dims);
Ids ids_of(const Indices& list);

/// In row-major order.
std::vector<Index> elements_of(const Ids& ids);
/// The same array if it has addresses, and else a copy.
Ids in_memory(const Ids& ids);

/// Throws `IndexError` for a negative one.
Indices list_of(const Ids& ids);
/// A negative one counts back from `extent`.
Indices list_within(const Ids& ids, Index extent);

}  // namespace dsl::detail::python
