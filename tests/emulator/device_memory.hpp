// Device memory is host memory that the emulator keeps track of. Under AddressSanitizer it is
// poisoned except while the device is at work, so host code cannot touch it.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <vector>

namespace sparsefuse_test::emulator {

using Bytes = std::span<const std::byte>;

/// Throws a `Violation` unless the range is within one allocation of the current device.
Bytes device_bytes(const void* first, std::size_t size, const char* what);
Bytes bytes_on(int device, const void* first, std::size_t size, const char* what);
bool is_on_a_device(const void* pointer);
/// Throws a `Violation` unless the range is the host's, and is pinned whole or not at all.
bool is_pinned(const void* first, std::size_t size, const char* what);
void require_host_pointer(const void* pointer, const char* what);
/// Refuses a kernel argument that holds an address which the current device could not use.
void require_no_foreign_pointers(Bytes argument);
/// Notices stray writes just outside an allocation, where AddressSanitizer is not there to.
void require_intact_guards();

bool overlap(Bytes a, Bytes b);
/// Writes what reads as NaN in either precision, and as a huge index.
void fill_with_garbage(void* first, std::size_t size);

/// Makes device memory usable for its lifetime.
class DeviceAccess {
 public:
  /// All of the current device's.
  DeviceAccess();
  /// The allocations that hold these ranges.
  explicit DeviceAccess(std::span<const Bytes> ranges);
  DeviceAccess(std::initializer_list<Bytes> ranges)
      : DeviceAccess(std::span(ranges.begin(), ranges.size())) {}
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();

 private:
  void open(Bytes allocation);

  std::vector<Bytes> opened_;
};

}  // namespace sparsefuse_test::emulator
