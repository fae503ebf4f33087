// Conversions of single 16-bit numbers, by the kernels' own formulas.
#include "dsl/floats16.hpp"

#include "codegen/prelude/narrow.hpp"

namespace dsl::detail {

std::uint16_t nearest_16_bits(DType dtype, double value) {
  return dtype == DType::bf16 ? prelude::BFloat16(value).bits : prelude::Half(value).bits;
}

float value_of_16_bits(DType dtype, std::uint16_t bits) {
  return dtype == DType::bf16 ? prelude::from_16_bits<7, float>(bits)
                              : prelude::from_16_bits<10, float>(bits);
}

}  // namespace dsl::detail
