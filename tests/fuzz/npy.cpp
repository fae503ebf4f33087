// Fuzzes the .npy parser.
#include "io/formats/numpy/npy.hpp"

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuzz;
  outcome({data, size}, [](Input& input) { return io::parse_npy<float>(input, Kind::matrix); });
  outcome({data, size}, [](Input& input) { return io::parse_npy<double>(input, Kind::batch); });
  outcome({data, size},
          [](Input& input) { return io::parse_npy<float>(input, Kind::matrix, middle_rows); });
  return 0;
}
