// Which GPU the tests use. SPARSEFUSE_TEST_GPU is "real" or "emulated"; by default it is a real
// one if there is one.
#pragma once

namespace sparsefuse_test {

#ifdef SPARSEFUSE_TESTS_HAVE_A_GPU
inline constexpr bool tests_have_a_gpu = true;
#else
inline constexpr bool tests_have_a_gpu = false;
#endif

/// Whether the doubles in tests/cuda_doubles stand for the driver and the libraries.
bool gpu_is_emulated();

}  // namespace sparsefuse_test
