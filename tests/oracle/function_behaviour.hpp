// What the rows of functions.def are written in.
#pragma once

#include <cmath>
#include <cstdint>

namespace sparsefuse_test::oracle {

enum class Behaviour : std::uint8_t {
  monotonic,
  arc,     ///< monotonic from -1 to 1, with an infinite slope at both ends
  wave,    ///< its slope is at most 1
  poles,   ///< its slope is 1 over the square of the cosine
  gated,   ///< x times a weight from 0 to 1; it is accurate in ulps of x
  steps,   ///< exact and rising, with no slope
  angle,   ///< of the point (y, x)
  choice,  ///< exact, and written in operations that the oracle has
};

// As the library's, these give NaN if either operand is.
inline long double maximum(long double a, long double b) { return a > b || std::isnan(a) ? a : b; }
inline long double minimum(long double a, long double b) { return a < b || std::isnan(a) ? a : b; }

}  // namespace sparsefuse_test::oracle

// The parameters of a row's function, all of one type, and their names.
#define PARAMETERS_1(Type) Type x
#define PARAMETERS_2(Type) Type x, Type y
#define PARAMETERS_3(Type) Type x, Type y, Type z
#define ARGUMENTS_1 x
#define ARGUMENTS_2 x, y
#define ARGUMENTS_3 x, y, z
