// A core operation as a written one. A pass that works on a core graph can so hand the parts that
// it has made back to the whole pipeline, with its caches.
//
// The operands are those of the core node, and then for a sparse one a leaf with its pattern, and
// for a `checked` its `info`, if it has one.
#pragma once

#include "graph/operation.hpp"

namespace dsl::detail {

/// Its attributes must hold no symbol.
WrittenOperation embedding_of(const Operation& operation);
Operation embedded_in(const WrittenOperation& embedding);

}  // namespace dsl::detail
