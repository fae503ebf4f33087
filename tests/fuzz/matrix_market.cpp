// Fuzzes the Matrix Market parser.
#include "io/formats/matrix_market/matrix_market.hpp"

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuzz;
  parse_in_blocks_and_whole(data, size,
                            [](Input& input) { return io::parse_matrix_market<double>(input); });
  outcome({data, size}, [](Input& input) { return io::parse_matrix_market<float>(input); });
  outcome({data, size},
          [](Input& input) { return io::parse_matrix_market<float>(input, middle_rows); });
  return 0;
}
