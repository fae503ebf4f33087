#include "emulator/image.hpp"

#include <fmt/core.h>

#include <cstring>
#include <sstream>
#include <string_view>

#include "emulator/fingerprint.hpp"

namespace sparsefuse_test::emulator {
namespace {

constexpr const char* image_magic = "emulated-image";

}  // namespace

std::optional<Image> Image::decode(const void* bytes) {
  const auto* const start = static_cast<const char*>(bytes);
  if (std::strncmp(start, image_magic, std::strlen(image_magic)) != 0) return std::nullopt;
  const std::string text = start;
  const std::size_t header_end = text.find('\n');
  Image image;
  std::string magic;
  std::istringstream(text.substr(0, header_end)) >> magic >> image.is_ptx >> image.architecture;
  image.source = text.substr(header_end + 1);
  if (image.encoded() != text + '\0') return std::nullopt;
  return image;
}

std::string Image::encoded() const {
  return fmt::format("{} {:d} {} {}\n{}", image_magic, is_ptx, architecture, fingerprint_of(source),
                     source) +
         '\0';
}

bool Image::runs_on(int major, int minor) const {
  return architecture <= major * 10 + minor && (is_ptx || architecture / 10 == major);
}

}  // namespace sparsefuse_test::emulator
