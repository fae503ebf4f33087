#include "runtime/counters.hpp"

#include "dsl/runtime.hpp"

namespace dsl {

constinit detail::Counters detail::counters;

Stats stats() {
  using detail::counters;
  return {counters.kernels_compiled, counters.kernel_cache_hits, counters.plans_built,
          counters.workspace_queries};
}

}  // namespace dsl
