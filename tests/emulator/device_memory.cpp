// The emulated driver's allocations.
#include "emulator/device_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "emulator/address_sanitizer.hpp"
#include "emulator/exports.hpp"
#include "emulator/streams.hpp"

namespace sparsefuse_test::emulator {
namespace {

constexpr std::size_t allocation_alignment = 256;
constexpr std::uint32_t garbage_word = 0x7ffba5a5;

constexpr auto guard_pattern = [] {
  std::array<std::uint32_t, allocation_alignment / 4> words{};
  // Not the garbage word, so that copying garbage over a guard shows too.
  words.fill(garbage_word + 1);
  return words;
}();

std::size_t guard_size() { return address_sanitized() ? 0 : sizeof(guard_pattern); }

struct Allocation {
  Bytes bytes() const { return {first, size}; }
  std::array<std::byte*, 2> guards() const { return {first - guard_size(), first + size}; }

  /// Returns whether they needed it.
  bool mend_guards() const {
    bool broken = false;
    for (std::byte* guard : guards()) {
      if (std::memcmp(guard, guard_pattern.data(), guard_size()) == 0) continue;
      std::memcpy(guard, guard_pattern.data(), guard_size());
      broken = true;
    }
    return broken;
  }

  std::byte* first;
  std::size_t size;
  int device;
  Resource resource = new_resource();
};

using Allocations = std::map<CUdeviceptr, Allocation>;

struct Heap {
  Allocations allocations, pinned;
  std::map<int, std::size_t> used;
};

Heap& heap() { return immortal<Heap>(); }

CUdeviceptr address_of(const void* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }
void* pointer_to(CUdeviceptr address) { return std::bit_cast<void*>(address); }

const Allocation* allocation_holding(CUdeviceptr address, std::size_t size,
                                     const Allocations& among = heap().allocations) {
  const auto after = among.upper_bound(address);
  if (after == among.begin()) return nullptr;
  const auto& [start, allocation] = *std::prev(after);
  const bool inside = size <= allocation.size && address - start <= allocation.size - size;
  return inside ? &allocation : nullptr;
}

const Allocation& live_allocation(CUdeviceptr address, std::size_t size, const char* what) {
  const Allocation* allocation = allocation_holding(address, size);
  if (allocation != nullptr) return *allocation;
  throw Violation(fmt::format("{} ({} bytes) is not within a live device allocation", what, size));
}

std::size_t free_bytes(int device) {
  const std::size_t total = state().machine.memory;
  return total - std::min(total, heap().used[device]);
}

/// Sizes and strides are far below the addresses of heaps and stacks, and a random key or a
/// floating-point number is all but never a mapped one.
bool looks_like_pointer(std::uint64_t word) {
  if (word < std::uint64_t{1} << 45 || word >= std::uint64_t{1} << 48) return false;
  const std::uint64_t page = sysconf(_SC_PAGESIZE);
  unsigned char resident = 0;
  return mincore(pointer_to(word / page * page), 1, &resident) == 0;
}

CUresult cuMemHostAlloc(void** pointer, std::size_t size, unsigned flags) {
  const int device = current_device();
  require(size > 0, "0 bytes cannot be allocated");
  require((flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) == 0,
          "the emulator does not know these flags");
  require_unsafe_calls_allowed();
  if (posix_memalign(pointer, allocation_alignment, size) != 0) return CUDA_ERROR_OUT_OF_MEMORY;
  fill_with_garbage(*pointer, size);
  heap().pinned.emplace(address_of(*pointer),
                        Allocation{static_cast<std::byte*>(*pointer), size, device});
  state().reusable.pinned_bytes += static_cast<long>(size);
  return CUDA_SUCCESS;
}

/// A free may wait for the device, but nothing promises that it does.
bool is_idle_when_freed(const Allocation& allocation) {
  require_unsafe_calls_allowed();
  ++state().traffic.waits;
  return retire(allocation.resource);
}

CUresult cuMemFreeHost(void* pointer) {
  const auto found = heap().pinned.find(address_of(pointer));
  require(found != heap().pinned.end(), "no pinned allocation starts there");
  const bool idle = is_idle_when_freed(found->second);
  state().reusable.pinned_bytes -= static_cast<long>(found->second.size);
  heap().pinned.erase(found);
  std::free(pointer);
  require(idle, "work that uses the memory may still be running");
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(std::size_t* available, std::size_t* total) {
  *available = free_bytes(current_device());
  *total = state().machine.memory;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
  const int device = current_device();
  require(size > 0, "0 bytes cannot be allocated");
  require_unsafe_calls_allowed();
  if (state().refused_allocations.erase(state().allocation_count++) > 0) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  void* block = nullptr;
  if (size > free_bytes(device) ||
      posix_memalign(&block, allocation_alignment, size + 2 * guard_size()) != 0) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  const Allocation allocation{static_cast<std::byte*>(block) + guard_size(), size, device};
  fill_with_garbage(block, size + 2 * guard_size());
  allocation.mend_guards();
  if (address_sanitized()) __asan_poison_memory_region(allocation.first, size);
  *address = address_of(allocation.first);
  heap().allocations.emplace(*address, allocation);
  heap().used[device] += size;
  ++state().live.allocations;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const auto found = heap().allocations.find(address);
  require(found != heap().allocations.end(), "no live allocation starts there");
  const Allocation allocation = found->second;
  require_current(allocation.device, "the allocation");
  const bool idle = is_idle_when_freed(allocation);
  const bool overrun = allocation.mend_guards();
  heap().allocations.erase(found);
  heap().used[allocation.device] -= allocation.size;
  --state().live.allocations;
  if (!address_sanitized()) fill_with_garbage(allocation.first, allocation.size);
  std::free(allocation.first - guard_size());
  require(!overrun, "something wrote out of bounds of the allocation");
  require(idle, "work that uses the memory may still be running");
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const Allocation* const pinned = allocation_holding(address, 1, heap().pinned);
  const Allocation* const allocation = pinned ? pinned : allocation_holding(address, 1);
  if (allocation == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const auto answer = [&](auto x) {
    std::memcpy(value, &x, sizeof(x));
    return CUDA_SUCCESS;
  };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return answer(allocation->device);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return answer(pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return answer(0U);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return answer(address_of(allocation->first));
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return answer(allocation->size);
    default: throw Violation("the emulator does not know this attribute");
  }
}

}  // namespace

Bytes device_bytes(const void* first, std::size_t size, const char* what) {
  const Allocation& allocation = live_allocation(address_of(first), size, what);
  require_current(allocation.device, what);
  note_use(allocation.resource);
  return {static_cast<const std::byte*>(first), size};
}

Bytes bytes_on(int device, const void* first, std::size_t size, const char* what) {
  const Allocation& allocation = live_allocation(address_of(first), size, what);
  require(allocation.device == device, "{} is not on device {}", what, device);
  note_use(allocation.resource);
  return {static_cast<const std::byte*>(first), size};
}

bool is_on_a_device(const void* pointer) {
  return allocation_holding(address_of(pointer), 1) != nullptr;
}

bool is_pinned(const void* first, std::size_t size, const char* what) {
  require_host_pointer(first, what);
  if (allocation_holding(address_of(first), 1, heap().pinned) == nullptr) return false;
  const Allocation* const allocation = allocation_holding(address_of(first), size, heap().pinned);
  if (allocation == nullptr) throw Violation(fmt::format("{} overruns its pinned memory", what));
  note_use(allocation->resource);
  return true;
}

void require_host_pointer(const void* pointer, const char* what) {
  require(pointer != nullptr && !is_on_a_device(pointer), "{} is not in host memory", what);
}

void require_no_foreign_pointers(Bytes argument) {
  std::uint64_t word = 0;
  for (std::size_t at = 0; at + sizeof(word) <= argument.size(); at += sizeof(word)) {
    std::memcpy(&word, &argument[at], sizeof(word));
    if (const Allocation* allocation = allocation_holding(word, 0)) {
      require_current(allocation->device, "memory that an argument points to");
      note_use(allocation->resource);
    } else if (const Allocation* pinned = allocation_holding(word, 0, heap().pinned)) {
      note_use(pinned->resource);
    } else {
      require(!looks_like_pointer(word), "byte {} of an argument points to host or freed memory",
              at);
    }
  }
}

void require_intact_guards() {
  if (address_sanitized()) return;
  for (const auto& [address, allocation] : heap().allocations) {
    if (!allocation.mend_guards()) continue;
    throw Violation(
        fmt::format("the kernel wrote out of bounds of an allocation of {} bytes", allocation.size),
        CUDA_ERROR_ILLEGAL_ADDRESS);
  }
}

bool overlap(Bytes a, Bytes b) {
  return address_of(a.data()) < address_of(b.data()) + b.size() &&
         address_of(b.data()) < address_of(a.data()) + a.size();
}

void fill_with_garbage(void* first, std::size_t size) {
  static constexpr auto garbage = [] {
    std::array<std::uint32_t, 1024> words{};
    words.fill(garbage_word);
    return words;
  }();
  for (std::size_t at = 0; at < size; at += sizeof(garbage)) {
    std::memcpy(static_cast<std::byte*>(first) + at, garbage.data(),
                std::min(sizeof(garbage), size - at));
  }
}

DeviceAccess::DeviceAccess() {
  if (!address_sanitized()) return;
  const int device = current_device();
  for (const auto& [address, allocation] : heap().allocations) {
    if (allocation.device == device) open(allocation.bytes());
  }
}

DeviceAccess::DeviceAccess(std::span<const Bytes> ranges) {
  if (!address_sanitized()) return;
  for (const Bytes range : ranges) {
    open(live_allocation(address_of(range.data()), range.size(), "a range").bytes());
  }
}

DeviceAccess::~DeviceAccess() {
  for (const Bytes bytes : opened_) __asan_poison_memory_region(bytes.data(), bytes.size());
}

void DeviceAccess::open(Bytes allocation) {
  opened_.push_back(allocation);
  __asan_unpoison_memory_region(allocation.data(), allocation.size());
}

Exports memory_exports() {
  return {SPARSEFUSE_EMULATED(cuMemGetInfo),  SPARSEFUSE_EMULATED(cuMemAlloc),
          SPARSEFUSE_EMULATED(cuMemFree),     SPARSEFUSE_EMULATED(cuMemHostAlloc),
          SPARSEFUSE_EMULATED(cuMemFreeHost), SPARSEFUSE_EMULATED(cuPointerGetAttribute)};
}

}  // namespace sparsefuse_test::emulator
