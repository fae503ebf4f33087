// Whether strided tensors share memory, judged by address. Interleaved views, such as two columns
// of one matrix, do not. A case too tangled to settle quickly counts as overlapping.
#pragma once

#include "dsl/detail/term.hpp"

namespace dsl::detail {

bool overlap(const Term& a, const Term& b);

/// Whether two elements of the tensor have one address.
bool overlaps_itself(const Term& tensor);

}  // namespace dsl::detail
