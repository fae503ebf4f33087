// Dense tensors to and from PyTorch, NumPy, CuPy and JAX, with no copy. Only this header needs
// DLPack's, from version 0.6; versioned tensors need 1.0.
#pragma once

#include <dlpack/dlpack.h>
#include <fmt/core.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include "dsl/detail/interop_calls.hpp"
#include "dsl/dsl.hpp"

namespace dsl {
namespace detail {

/// A kind's dimensions, as DLPack lists them, among batch, rows and columns.
template <class Number>
std::span<Number> dlpack_dimensions(Kind kind, std::array<Number, 3>& all) {
  const std::size_t rank = kind == Kind::batch    ? 3
                           : kind == Kind::matrix ? 2
                           : kind == Kind::vector ? 1
                                                  : 0;
  return std::span(all).subspan(kind == Kind::batch ? 0 : 1, rank);
}

inline DLDataType dlpack_type(DType dtype) {
  return {static_cast<std::uint8_t>(dtype == DType::bf16 ? kDLBfloat : kDLFloat),
          static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

inline void check_dlpack_type(DLDataType given, DLDataType wanted) {
  if (given.code == wanted.code && given.bits == wanted.bits && given.lanes == 1) return;
  constexpr std::array names = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  throw Error(fmt::format("from_dlpack: the tensor holds {}{}{}, not {}{}",
                          given.code < names.size() ? names[given.code] : "other", given.bits,
                          given.lanes == 1 ? "" : fmt::format("x{}", given.lanes),
                          names[wanted.code], wanted.bits));
}

inline Device device_of(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost: return cpu();
    case kDLCUDA:
    case kDLCUDAManaged: return cuda(device.device_id);
    default:
      throw DeviceError(
          fmt::format("from_dlpack: the tensor's device type, {}, is neither the CPU nor CUDA",
                      static_cast<int>(device.device_type)));
  }
}

inline TermPtr view_dlpack(const DLTensor& tensor, DType dtype, Kind kind, bool read_only) {
  check_dlpack_type(tensor.dtype, dlpack_type(dtype));
  std::array<Index, 3> extents = {1, 1, 1}, strides = {0, 0, 1};
  const std::span own_extents = dlpack_dimensions(kind, extents);
  const std::span own_strides = dlpack_dimensions(kind, strides);
  if (tensor.ndim != std::ssize(own_extents)) {
    throw ShapeError(fmt::format("from_dlpack: the tensor has rank {}, not {}", tensor.ndim,
                                 own_extents.size()));
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) throw Error("from_dlpack: the shape is null");

  // No strides means row-major. Extents whose product wraps around are refused by the view.
  std::uint64_t packed = 1;
  for (std::size_t axis = own_extents.size(); axis-- > 0;) {
    own_extents[axis] = tensor.shape[axis];
    own_strides[axis] = tensor.strides ? tensor.strides[axis] : static_cast<Index>(packed);
    packed *= static_cast<std::uint64_t>(tensor.shape[axis]);
  }
  const auto* start = static_cast<const std::byte*>(tensor.data);
  return dense_view({dtype, kind, {extents[0], extents[1], extents[2]}},
                    start == nullptr ? nullptr : start + tensor.byte_offset,
                    {0, strides[0], strides[1], strides[2]}, read_only, device_of(tensor.device));
}

template <class Tensor, class Managed>
Tensor import_dlpack(Managed* managed, bool read_only) {
  static_assert(!is_sparse(Tensor::kind), "dsl: DLPack holds dense tensors; use view_csr");
  const DLTensor& tensor = managed->dl_tensor;
  const DLDeviceType place = tensor.device.device_type;
  const UsedBy used_by =
      place == kDLCUDAHost || place == kDLCUDAManaged ? UsedBy::every_gpu : UsedBy::its_device;
  const TermPtr view =
      view_dlpack(tensor, dtype_of<typename Tensor::value_type>, Tensor::kind, read_only);
  return Internals::wrap<Tensor>(borrow(*view, used_by, [managed] {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }));
}

/// All that an exported tensor points to. It deletes itself.
template <class Managed>
struct DlpackExport {
  explicit DlpackExport(const Term& tensor)
      : array(lend(tensor)),
        extents{tensor.type.shape.batch, tensor.type.shape.rows, tensor.type.shape.cols},
        strides{array.layout.batch, array.layout.row, array.layout.col} {
    const std::span own_extents = dlpack_dimensions(tensor.type.kind, extents);
    managed.dl_tensor = {
        .data = tensor.type.shape.empty() ? nullptr : array.data,
        .device = {array.device.is_cpu() ? kDLCPU : kDLCUDA, array.device.ordinal()},
        .ndim = static_cast<int>(own_extents.size()),
        .dtype = dlpack_type(tensor.type.dtype),
        .shape = own_extents.data(),
        .strides = dlpack_dimensions(tensor.type.kind, strides).data(),
        .byte_offset = 0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { delete static_cast<DlpackExport*>(self->manager_ctx); };
  }

  Array array;
  std::array<std::int64_t, 3> extents, strides;
  Managed managed = {};
};

}  // namespace detail

/// A `Scalar`, `Vector`, `Matrix` or `Batch` over the memory of a tensor of rank 0, 1, 2 or 3, on
/// the CPU or a GPU, where this waits for the work started so far on every stream. The deleter is
/// called once, when the last tensor, expression or plan that uses the memory dies. If this throws,
/// the caller still owns `managed`.
template <AnyTensor Tensor>
Tensor from_dlpack(DLManagedTensor* managed) {
  if (managed == nullptr) throw Error("from_dlpack: the tensor is null");
  return detail::import_dlpack<Tensor>(managed, false);
}

/// Shares the storage of a dense tensor, and holds it until the receiver calls the deleter. On a
/// GPU this waits for the work started so far on every stream, and so does the deleter. A read-only
/// view is an `Error`.
template <AnyTensor Tensor>
[[nodiscard]] DLManagedTensor* to_dlpack(const Tensor& tensor) {
  static_assert(!detail::is_sparse(Tensor::kind), "dsl: DLPack holds dense tensors; use .values()");
  const detail::Term& term = *detail::Internals::term(tensor);
  detail::check_receiver_may_write("to_dlpack", term);
  return &(new detail::DlpackExport<DLManagedTensor>(term))->managed;
}

#ifdef DLPACK_MAJOR_VERSION

/// As for a `DLManagedTensor`, but a tensor that is flagged read-only gives a read-only view.
/// Another major version is an `Error`. The type is deduced, so that `nullptr` is not ambiguous.
template <AnyTensor Tensor, std::same_as<DLManagedTensorVersioned> Versioned>
Tensor from_dlpack(Versioned* managed) {
  if (managed == nullptr) throw Error("from_dlpack: the tensor is null");
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    throw Error(fmt::format("from_dlpack: the tensor is of DLPack {}.{}, not {}.x",
                            managed->version.major, managed->version.minor, DLPACK_MAJOR_VERSION));
  }
  const bool read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  return detail::import_dlpack<Tensor>(managed, read_only);
}

/// As `to_dlpack`, but a read-only view is shared too, and flagged as one.
template <AnyTensor Tensor>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor) {
  static_assert(!detail::is_sparse(Tensor::kind), "dsl: DLPack holds dense tensors; use .values()");
  const detail::Term& term = *detail::Internals::term(tensor);
  auto* managed = &(new detail::DlpackExport<DLManagedTensorVersioned>(term))->managed;
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = term.array.read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

#endif

}  // namespace dsl
