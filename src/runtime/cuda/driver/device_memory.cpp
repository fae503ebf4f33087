#include "runtime/cuda/driver/device_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "dsl/errors.hpp"
#include "ir/operand.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "support/environment.hpp"
#include "support/sanitizers.hpp"

namespace dsl::detail {
namespace {

constexpr std::size_t smallest_device_block = 512;
constexpr std::size_t most_device_blocks = 1024;

/// The rest is left to other users of the GPU.
constexpr std::size_t pooled_share_divisor = 8;

}  // namespace

bool debugs_gpu_steps() { return is_switched_on("SPARSEFUSE_SYNC"); }

DeviceMemory::DeviceMemory(const GpuStream& stream)
    : context_(stream.context),
      stream_(stream),
      staging_(stream),
      pool_(most_device_blocks, static_cast<Index>(capacity().total / pooled_share_divisor),
            [this](BlockPool::Block block) { release(block.start); }) {}

std::shared_ptr<void> DeviceMemory::allocate(Index bytes, Contents contents) const {
  stream_.refuse_capture();
  // An overrun shows only at the edge of an allocation. The driver refuses to allocate 0 bytes.
  const bool exact = allocations_are_exact || debugs_gpu_steps();
  const auto wanted = static_cast<std::size_t>(bytes);
  const std::size_t size = exact ? std::max<std::size_t>(wanted, 1)
                                 : BlockPool::rounded_up(std::max(wanted, smallest_device_block));
  void* start = exact ? nullptr : pool_.take(size);
  if (start == nullptr) start = allocate_block(size);
  std::shared_ptr<void> owner;
  if (start != nullptr) {
    owner = {start, [this, exact, size](void* block) {
               exact ? release(block) : give_back({block, size});
             }};
  } else {
    // The last of the memory may be too little for a size that is rounded up, or be in the pool.
    pool_.release_all();
    start = allocate_block(std::max<std::size_t>(wanted, 1));
    if (start == nullptr) {
      throw MemoryError(
          fmt::format("cuMemAlloc: an allocation on cuda:{} needs {}, but {} are free",
                      context_.ordinal(), amount_text(bytes), amount_text(free_bytes())));
    }
    owner = {start, [this](void* block) { release(block); }};
  }
  if (contents == Contents::zeros) zero(start, bytes);
  return owner;
}

/// Null if the GPU is full.
void* DeviceMemory::allocate_block(std::size_t bytes) const {
  CUdeviceptr address = 0;
  const auto pointer = [&] { return std::bit_cast<void*>(address); };
  try {
    context_.within([&] {
      const CUresult status = context_.driver.cuMemAlloc.unchecked(&address, bytes);
      if (status != CUDA_SUCCESS) address = 0;
      if (status != CUDA_ERROR_OUT_OF_MEMORY) cuda_api::check(status, "cuMemAlloc");
    });
  } catch (const DeviceError&) {
    if (address != 0) release(pointer());
    throw;
  }
  return pointer();
}

// The caller's own work in a scope may still use a block, and its next owner may be another thread.

void DeviceMemory::give_back(BlockPool::Block block) const {
  stream_.join_quietly();
  pool_.give_back(block);
}

void DeviceMemory::release(void* block) const {
  stream_.join_quietly();
  context_.release_after_work([this, block] { context_.driver.cuMemFree(device_address(block)); });
}

DeviceMemory::Capacity DeviceMemory::capacity() const {
  Capacity bytes;
  context_.within([&] { context_.driver.cuMemGetInfo(&bytes.free, &bytes.total); });
  return bytes;
}

Index DeviceMemory::free_bytes() const {
  return static_cast<Index>(capacity().free) + pool_.held();
}

void DeviceMemory::check_address(std::string_view call, const void* data) const {
  int owner = none;
  context_.within([&] {
    const CUresult status = context_.driver.cuPointerGetAttribute.unchecked(
        &owner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, device_address(data));
    if (status != CUDA_ERROR_INVALID_VALUE) cuda_api::check(status, "cuPointerGetAttribute");
  });
  if (owner == context_.ordinal()) return;
  throw DeviceError(fmt::format(
      "{}: the pointer {} is {}, not on cuda:{}", call, data,
      owner < 0 ? "in the host's memory" : fmt::format("on cuda:{}", owner), context_.ordinal()));
}

void DeviceMemory::release_pool() const {
  pool_.release_all();
  staging_.release_buffers();
}

void DeviceMemory::copy_on_device(const Copy& copy, const DeviceMemory& source) const {
  if (copy.bytes == 0) return;
  const cuda_api::Driver& driver = context_.driver;
  const CUdeviceptr to = device_address(copy.to), from = device_address(copy.from);
  if (&source == this) {
    stream_.submit(
        [&](CUstream stream) { driver.cuMemcpyDtoDAsync(to, from, copy.bytes, stream); });
    return;
  }
  context_.open_path_from(source.context_);
  stream_.follow(source.stream_);
  stream_.submit([&](CUstream stream) {
    driver.cuMemcpyPeerAsync(to, context_.handle(), from, source.context_.handle(), copy.bytes,
                             stream);
  });
  source.stream_.follow(stream_);  // before it overwrites what is being read
}

std::shared_ptr<void> DeviceMemory::upload(const void* data, Index bytes) const {
  std::shared_ptr<void> copy = allocate(bytes);
  copy_from_host(copy.get(), data, bytes);
  return copy;
}

void DeviceMemory::zero(void* data, Index run_bytes, Index count, Index pitch) const {
  if (run_bytes == 0 || count == 0) return;
  stream_.submit([&](CUstream stream) {
    if (count == 1 || pitch == run_bytes) {
      context_.driver.cuMemsetD8Async(device_address(data), 0, run_bytes * count, stream);
    } else {
      context_.driver.cuMemsetD2D8Async(device_address(data), pitch, 0, run_bytes, count, stream);
    }
  });
}

}  // namespace dsl::detail
