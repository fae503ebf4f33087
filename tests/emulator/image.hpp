// What the emulated NVRTC gives out as a cubin or as PTX, and the emulated driver loads.
#pragma once

#include <optional>
#include <string>

namespace sparsefuse_test::emulator {

struct Image {
  /// Nothing if the bytes are anything but an intact result of `encoded`.
  static std::optional<Image> decode(const void* bytes);
  /// Ends with its only NUL.
  std::string encoded() const;
  bool runs_on(int major, int minor) const;

  bool is_ptx = false;
  /// Such as 90.
  int architecture = 0;
  std::string source;
};

}  // namespace sparsefuse_test::emulator
