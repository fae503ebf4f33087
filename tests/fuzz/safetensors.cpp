// Fuzzes the .safetensors parser.
#include "io/formats/safetensors.hpp"

#include <string>

#include "harness.hpp"
#include "ir/element_types.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuzz;
  std::string bytes(reinterpret_cast<const char*>(data), size);
  // A mutation seldom mends the header's length, so an input may also be "HEADER@@DATA".
  if (const std::size_t length = bytes.find("@@");
      bytes.starts_with('{') && length != std::string::npos)
    bytes.erase(length, 2).insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  if (Input input(bytes); !io::is_safetensors(input)) return 0;
  outcome(Input(bytes),
          [](Input& input) { return io::parse_safetensors<float>(input, Kind::batch, {}); });
  outcome(Input(bytes), [](Input& input) {
    return io::parse_safetensors<prelude::Half>(input, Kind::matrix, "w");
  });
  return 0;
}
