// The fixture that runs one test on every device and lowering.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <dsl/dsl.hpp>
#include <initializer_list>
#include <ostream>
#include <string>
#include <vector>

#include "runtime/sanitizers.hpp"
#include "support/gpu.hpp"
#include "support/oracle/reference.hpp"
#include "support/random.hpp"
#include "support/tensors.hpp"

namespace sparsefuse_test {

struct Backend {
  std::string name;
  dsl::Device device;
  dsl::Options options;
};

inline std::ostream& operator<<(std::ostream& out, const Backend& backend) {
  return out << backend.name;
}

inline std::vector<Backend> cpu_backends() {
  return {{"cpu_jit", dsl::cpu(), {.lowering = dsl::Lowering::jit}},
          {"cpu_library", dsl::cpu(), {.lowering = dsl::Lowering::library}}};
}

/// The build picks out the tests that need a GPU by the "cuda_" in these names.
inline std::vector<Backend> cuda_backends() {
  return {{"cuda_jit", dsl::cuda(), {.lowering = dsl::Lowering::jit}},
          {"cuda_library", dsl::cuda(), {.lowering = dsl::Lowering::library}}};
}

/// The one list of what tests run on.
inline std::vector<Backend> backends() {
  std::vector<Backend> all = cpu_backends();
  if (tests_have_a_gpu) {
    for (const Backend& backend : cuda_backends()) all.push_back(backend);
  }
  return all;
}

inline Backend without_rewrites(Backend backend) {
  backend.name += "_as_written";
  backend.options.rewrite = false;
  return backend;
}

/// `backends()`, and each device's cheap variations: for tests of what the planner may change.
inline std::vector<Backend> backends_and_variants() {
  std::vector<Backend> all = backends();
  for (const Backend& backend : backends()) {
    if (backend.options.lowering != dsl::Lowering::library) continue;
    all.push_back(without_rewrites(backend));
    all.push_back({backend.name + "_or_jit", backend.device, {}});
  }
  return all;
}

/// Makes tensors on the backend's device, and evaluates with its options.
class BackendTest : public testing::TestWithParam<Backend> {
 protected:
  static dsl::Device device() { return GetParam().device; }
  static const dsl::Options& options() { return GetParam().options; }
  /// Whether kernels run on the doubles, about 50 times slower than on the CPU.
  static bool is_emulated() { return device().is_cuda() && gpu_is_emulated(); }
  static bool is_slow() { return is_emulated() || !dsl::detail::sanitizers.empty(); }

  template <class... Expressions>
  static auto eval(const Expressions&... expressions) {
    return dsl::eval(options(), expressions...);
  }

  /// Compiles the assignments and runs them once.
  static void run(const std::vector<dsl::Assignment>& assignments) {
    dsl::compile(options(), assignments).run();
  }

  template <dsl::AnyExpression E>
  static testing::AssertionResult computes(const E& expression, const oracle::Reference& expected) {
    return evaluates_to<dsl::ResultOf<E>>(options(), expression, expected);
  }

  /// Whether the library and the oracle agree on `formula(operands...)`.
  template <class Formula, class... Tensors>
  static testing::AssertionResult agrees(const Formula& formula, const Tensors&... operands) {
    const oracle::Reference expected = formula(contents(operands)...);
    if (undetermined_share(expected) > 0.05)
      return testing::AssertionFailure() << "the oracle's bounds are too wide to test anything";
    return computes(formula(operands...), expected);
  }

  template <class T = float>
  static dsl::Vector<T> vector(std::initializer_list<double> values) {
    return make_tensor<dsl::Vector<T>>(oracle::vector(values), device());
  }

  template <class T = float>
  static dsl::Matrix<T> matrix(LiteralRows rows) {
    return make_tensor<dsl::Matrix<T>>(oracle::matrix(rows), device());
  }

  template <class T = float>
  static dsl::Sparse<T> sparse(LiteralRows rows) {
    return make_tensor<dsl::Sparse<T>>(oracle::sparse(rows), device());
  }

  template <class T = float>
  static dsl::Batch<T> batch(std::initializer_list<LiteralRows> items) {
    std::vector<oracle::Reference> matrices;
    for (const LiteralRows& rows : items) matrices.push_back(oracle::matrix(rows));
    return make_tensor<dsl::Batch<T>>(oracle::batch(matrices), device());
  }

  template <class T = float>
  static dsl::Matrix<T> random_matrix(Index m, Index n, std::uint64_t seed) {
    return dsl::Matrix<T>::random(m, n, seed, device());
  }

  /// A sparse matrix of `cols` columns with these numbers of entries in its rows.
  template <class T = float>
  static dsl::Sparse<T> random_sparse(const std::vector<Index>& lengths, Index cols,
                                      std::uint64_t seed) {
    Dice dice(seed);
    return make_tensor<dsl::Sparse<T>>(rows_of_length(lengths, cols, dice), device());
  }
};

}  // namespace sparsefuse_test

/// Declares a suite, whose `TEST_P`s run once for each backend of a list.
#define SPARSEFUSE_SUITE(Suite, list)               \
  struct Suite : ::sparsefuse_test::BackendTest {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(list), ::testing::PrintToStringParamName())
