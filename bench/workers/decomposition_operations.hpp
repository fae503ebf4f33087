// The operations of SparseFuse's worker that decompose a batch of small matrices.
#pragma once

#include "worker.hpp"

namespace bench {

Operations decomposition_operations();

}  // namespace bench
