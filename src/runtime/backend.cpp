#include "runtime/backend.hpp"

#include "runtime/cpu/cpu_backend.hpp"
#include "runtime/cuda/cuda_backend.hpp"

namespace dsl {

const detail::Backend& detail::backend_for(Device device) {
  return device.is_cpu() ? cpu_backend() : cuda_backend(device.ordinal());
}

}  // namespace dsl
