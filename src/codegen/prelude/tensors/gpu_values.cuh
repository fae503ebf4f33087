// Elements whose type is known only at run time.
#pragma once

#include "codegen/prelude/narrow.hpp"
#include "codegen/prelude/tensors/tensor_abi.hpp"

namespace dsl::detail::prelude {

// Calls `body` with a pointer of their type.
template <class Body>
inline auto with_pointer(GpuValues values, Body body) {
  switch (values.type) {
    case StoredAs::f32: return body((float*)values.data);
    case StoredAs::f64: return body((double*)values.data);
    case StoredAs::bf16: return body((BFloat16*)values.data);
    default: return body((Half*)values.data);
  }
}

inline double value_at(GpuValues values, long at) {
  return with_pointer(values, [&](auto* data) -> double { return data[at]; });
}

inline void set_value(GpuValues values, long at, double value) {
  with_pointer(values, [&]<class T>(T* data) { data[at] = T(value); });
}

inline double rounded_like(GpuValues values, double value) {
  return with_pointer(values, [&]<class T>(T*) -> double { return T(value); });
}

// Within one type it keeps the bits.
inline void copy_value(GpuValues to, long at, GpuValues from, long place) {
  if (to.type != from.type) return set_value(to, at, value_at(from, place));
  with_pointer(to, [&]<class T>(T* data) { data[at] = ((const T*)from.data)[place]; });
}

}  // namespace dsl::detail::prelude
