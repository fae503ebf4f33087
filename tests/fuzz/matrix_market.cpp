// Fuzzes the Matrix Market parser, and its conversion of numbers against the C library's.
#include "io/matrix_market.hpp"

#include <cmath>
#include <string>

#include "harness.hpp"
#include "io/decimal.hpp"

namespace {

template <class T>
void compare_conversions(std::string word, T (*reference)(const char*, char**)) {
  word.append(fuzz::io::decimal_overrun, '\0');
  T value = 0;
  const char* const stop = fuzz::io::quick_decimal(word.c_str(), value);
  if (stop == nullptr) return;
  word.resize(stop - word.c_str());
  for (char& c : word) c = c == 'd' || c == 'D' ? 'e' : c;
  const T expected = reference(word.c_str(), nullptr);
  fuzz::require(value == expected && std::signbit(value) == std::signbit(expected),
                "numbers are rounded correctly");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuzz;
  parse_in_blocks_and_whole(data, size, io::parse_matrix_market<double>);
  outcome({data, size}, io::parse_matrix_market<float>);

  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const std::string last_word(text.substr(text.find_last_of(" \n") + 1));
  compare_conversions(last_word, std::strtof);
  compare_conversions(last_word, std::strtod);
  return 0;
}
