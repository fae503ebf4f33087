// The operations of SparseFuse's worker on lists of edges and over semirings.
#pragma once

#include "worker.hpp"

namespace bench {

Operations graph_operations();

}  // namespace bench
