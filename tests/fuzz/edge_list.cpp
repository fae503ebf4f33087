// Fuzzes the parser of edge lists.
#include "io/edge_list.hpp"

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz::parse_in_blocks_and_whole(data, size, fuzz::io::parse_edge_list<float>);
  return 0;
}
