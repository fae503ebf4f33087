// The operations of SparseFuse's worker on n x n matrices that are never stored.
#pragma once

#include "worker.hpp"

namespace bench {

Operations tile_operations();

}  // namespace bench
