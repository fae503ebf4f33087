// Where tensors live and expressions run.
#pragma once

#include <iosfwd>
#include <string>

namespace dsl {

/// The CPU or one GPU. Made by `cpu()` and `cuda()`.
class Device {
 public:
  /// The CPU.
  constexpr Device() = default;

  /// Whether it is the host.
  constexpr bool is_cpu() const { return !gpu_; }
  /// Whether it is a GPU.
  constexpr bool is_cuda() const { return gpu_; }
  /// Which GPU; 0 for the CPU.
  constexpr int ordinal() const { return ordinal_; }

  /// Whether both are the host, or the same GPU.
  constexpr bool operator==(const Device&) const = default;

 private:
  friend constexpr Device cuda(int ordinal);

  bool gpu_ = false;
  int ordinal_ = 0;
};

/// The host.
constexpr Device cpu() { return {}; }

/// An NVIDIA GPU. Placing a tensor on one that cannot be used is a `DeviceError`.
constexpr Device cuda(int ordinal = 0) {
  Device device;
  device.gpu_ = true;
  device.ordinal_ = ordinal;
  return device;
}

/// Whether expressions can run on `cuda()`: there is a GPU, a driver and NVRTC, and this process
/// was not forked from one that had started CUDA.
bool cuda_available();

/// A GPU if one can be used, else the CPU.
Device default_device();

/// "cpu", or "cuda:0" and so on.
std::string to_string(Device device);
/// Prints `to_string(device)`.
std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace dsl
