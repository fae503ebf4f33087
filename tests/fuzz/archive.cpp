// Fuzzes the gzip and tar readers, and the choice of a parser.
#include <fmt/core.h>

#include <string>

#include "harness.hpp"
#include "io/formats/formats.hpp"

namespace {

/// Mutations seldom get past a tar header's checksum, so this mends each block that has the magic.
std::string with_tar_checksums(std::string bytes) {
  for (std::size_t block = 0; block + 512 <= bytes.size(); block += 512) {
    if (bytes.compare(block + 257, 5, "ustar") != 0) continue;
    bytes.replace(block + 148, 8, 8, ' ');
    int sum = 0;
    for (const char byte : bytes.substr(block, 512)) sum += static_cast<unsigned char>(byte);
    bytes.replace(block + 148, 6, fmt::format("{:06o}", sum));
  }
  return bytes;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuzz;
  const std::string bytes = with_tar_checksums({reinterpret_cast<const char*>(data), size});
  outcome(Input(bytes),
          [](Input& input) { return io::parse_matrix_file<double>(input, Kind::sparse); });
  return 0;
}
