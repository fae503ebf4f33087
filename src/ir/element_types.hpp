// The one place where a `DType` becomes a C++ type.
#pragma once

#include "codegen/prelude/narrow.hpp"
#include "dsl/detail/types.hpp"
#include "dsl/errors.hpp"

namespace dsl::detail {

template <>
struct ElementCode<prelude::BFloat16> : std::integral_constant<DType, DType::bf16> {};
template <>
struct ElementCode<prelude::Half> : std::integral_constant<DType, DType::f16> {};

[[noreturn]] inline void refuse_element_type(DType dtype) {
  throw Error(std::string("internal error: there is no arithmetic on ") + info_of(dtype).name);
}

/// Calls `body` with a 0 of the type that such elements are stored as.
template <class Body>
decltype(auto) with_storage_type(DType dtype, Body body) {
  switch (dtype) {
    case DType::f32: return body(float{});
    case DType::f64: return body(double{});
    case DType::bf16: return body(prelude::BFloat16{});
    case DType::f16: return body(prelude::Half{});
    case DType::i32: break;
  }
  refuse_element_type(dtype);
}

/// Calls `body` with a 0 of the type that they are computed in. Only conversions and generated
/// sweeps are given operands that are stored as another.
template <class Body>
decltype(auto) with_compute_type(DType dtype, Body body) {
  switch (dtype) {
    case DType::f32:
    case DType::bf16:
    case DType::f16: return body(float{});
    case DType::f64: return body(double{});
    case DType::i32: break;
  }
  refuse_element_type(dtype);
}

}  // namespace dsl::detail
