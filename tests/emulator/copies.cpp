// The emulated driver's copies and fills. Pinned memory is read or written when the copy runs.
#include <algorithm>
#include <cstring>

#include "emulator/device_memory.hpp"
#include "emulator/exports.hpp"
#include "emulator/streams.hpp"

namespace sparsefuse_test::emulator {
namespace {

/// A longer upload from pageable memory runs before the call returns, to keep no copy of it.
constexpr std::size_t most_staged_bytes = std::size_t{64} << 10;

void* as_pointer(CUdeviceptr address) { return std::bit_cast<void*>(address); }

/// `on_devices` holds those of the two ranges that are not the host's.
Work copy_work(void* to, const void* from, std::size_t size, std::vector<Bytes> on_devices,
               Traffic traffic) {
  const auto copy = [=, on_devices = std::move(on_devices)] {
    const DeviceAccess access(on_devices);
    std::memcpy(to, from, size);
  };
  return {WorkKind::transfer, copy, Capturable::anywhere, traffic};
}

CUresult copy_between_devices(Stream& stream, Bytes to, Bytes from, Capturable capturable) {
  require(!overlap(to, from), "the source and the destination overlap");
  Work work = copy_work(const_cast<std::byte*>(to.data()), from.data(), to.size(), {to, from},
                        {.launches = 1});
  work.capturable = capturable;
  submit(stream, std::move(work));
  return CUDA_SUCCESS;
}

/// Such a copy may wait for the stream, though nothing promises that it does.
void note_pageable_copy(const Stream& stream) {
  if (stream.capture != nullptr) break_capture(*stream.capture, "the host's memory is not pinned");
  ++state().traffic.waits;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t size, CUstream handle) {
  Stream& stream = stream_of(handle);
  if (size == 0) return CUDA_SUCCESS;
  const bool pinned = is_pinned(from, size, "the source");
  const Bytes destination = device_bytes(as_pointer(to), size, "the destination");
  const auto upload_from = [&](const void* source) {
    return copy_work(as_pointer(to), source, size, {destination},
                     {.bytes_to_device = static_cast<long>(size)});
  };
  if (!pinned) note_pageable_copy(stream);
  if (pinned || size > most_staged_bytes) {
    const Ticket ticket = submit(stream, upload_from(from));
    if (!pinned) run_unseen({ticket});
    return CUDA_SUCCESS;
  }
  const auto staged = std::make_shared<std::string>(static_cast<const char*>(from), size);
  Work work = upload_from(staged->data());
  work.run = [staged, copy = work.run] { copy(); };
  submit(stream, std::move(work));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t size, CUstream handle) {
  Stream& stream = stream_of(handle);
  if (size == 0) return CUDA_SUCCESS;
  const bool pinned = is_pinned(to, size, "the destination");
  const Bytes source = device_bytes(as_pointer(from), size, "the source");
  if (!pinned) note_pageable_copy(stream);
  submit(stream,
         copy_work(to, source.data(), size, {source}, {.bytes_to_host = static_cast<long>(size)}));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream handle) {
  Stream& stream = stream_of(handle);
  if (size == 0) return CUDA_SUCCESS;
  return copy_between_devices(stream, device_bytes(as_pointer(to), size, "the destination"),
                              device_bytes(as_pointer(from), size, "the source"),
                              Capturable::anywhere);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, std::size_t size, CUstream handle) {
  Stream& stream = stream_of(handle);
  if (size == 0) return CUDA_SUCCESS;
  return copy_between_devices(
      stream, bytes_on(device_of(to_context), as_pointer(to), size, "the destination"),
      bytes_on(device_of(from_context), as_pointer(from), size, "the source"), Capturable::never);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
  if (!is_on_a_device(as_pointer(to)))
    return emulator::cuMemcpyDtoHAsync(as_pointer(to), from, size, stream);
  if (!is_on_a_device(as_pointer(from)))
    return emulator::cuMemcpyHtoDAsync(to, as_pointer(from), size, stream);
  return emulator::cuMemcpyDtoDAsync(to, from, size, stream);
}

template <class T>
CUresult fill_rows(CUdeviceptr to, std::size_t pitch, T value, std::size_t width,
                   std::size_t height, CUstream handle) {
  Stream& stream = stream_of(handle);
  if (width == 0 || height == 0) return CUDA_SUCCESS;
  const std::size_t row_bytes = width * sizeof(T);
  require(to % sizeof(T) == 0, "the destination is misaligned");
  require(height == 1 || pitch >= row_bytes, "the pitch {} is below the width {}", pitch, width);
  const Bytes all =
      device_bytes(as_pointer(to), (height - 1) * pitch + row_bytes, "the destination");
  const auto fill = [=] {
    const DeviceAccess access{all};
    for (std::size_t row = 0; row < height; ++row)
      std::fill_n(static_cast<T*>(as_pointer(to + row * pitch)), width, value);
  };
  submit(stream, {WorkKind::transfer, fill, Capturable::anywhere, {.launches = 1}});
  return CUDA_SUCCESS;
}

template <class T>
CUresult fill_array(CUdeviceptr to, T value, std::size_t count, CUstream stream) {
  return fill_rows(to, 0, value, count, 1, stream);
}

constexpr auto& cuMemsetD2D8Async = fill_rows<unsigned char>;
constexpr auto& cuMemsetD8Async = fill_array<unsigned char>;
constexpr auto& cuMemsetD32Async = fill_array<unsigned>;

}  // namespace

Exports copy_exports() {
  return {SPARSEFUSE_EMULATED(cuMemcpyHtoDAsync), SPARSEFUSE_EMULATED(cuMemcpyDtoHAsync),
          SPARSEFUSE_EMULATED(cuMemcpyDtoDAsync), SPARSEFUSE_EMULATED(cuMemcpyPeerAsync),
          SPARSEFUSE_EMULATED(cuMemcpyAsync),     SPARSEFUSE_EMULATED(cuMemsetD8Async),
          SPARSEFUSE_EMULATED(cuMemsetD32Async),  SPARSEFUSE_EMULATED(cuMemsetD2D8Async)};
}

}  // namespace sparsefuse_test::emulator
