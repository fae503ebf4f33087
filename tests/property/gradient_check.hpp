// The gradients of a random program, against central differences of the oracle.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>

#include "fixtures/backend.hpp"

namespace sparsefuse_test::property {

/// Nothing if differences cannot tell: the program is not finite, or not smooth, at its inputs.
/// A gradient that is not finite fails, unless the oracle meets such a derivative on the way to the
/// loss.
std::optional<testing::AssertionResult> check_gradients(std::uint64_t seed, const Backend& backend);

}  // namespace sparsefuse_test::property
