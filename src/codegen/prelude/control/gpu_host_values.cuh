// A GPU's table of the values that the host gives to each run. One block works on it.
#pragma once

#include "codegen/prelude/control/control_abi.hpp"

namespace dsl::detail::prelude {

inline void set_values(const HostValueArguments& args) {
  if (threadIdx.x < args.count) args.table[threadIdx.x] = args.values[threadIdx.x];
}

inline void advance_keys(const HostValueArguments& args) {
  if (threadIdx.x >= args.count) return;
  HostValue& value = args.table[threadIdx.x];
  if (value.is_key) value.make_key_for(value.run + 1);
}

}  // namespace dsl::detail::prelude
