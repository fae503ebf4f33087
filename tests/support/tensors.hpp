// Between the library's tensors and the oracle's references.
#pragma once

#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "support/oracle/reference.hpp"

namespace sparsefuse_test {

/// What a tensor on any device holds, taken as exact.
template <dsl::AnyTensor Tensor>
oracle::Reference contents(const Tensor& tensor);

/// A new tensor that holds `values`.
template <dsl::AnyTensor Tensor>
Tensor make_tensor(const oracle::Reference& values, dsl::Device device);

/// Whether shapes and patterns are equal, and each value is within its bound. An expected NaN or
/// infinity must be met by the same.
testing::AssertionResult matches(const oracle::Reference& actual,
                                 const oracle::Reference& expected);

template <dsl::AnyTensor Tensor>
testing::AssertionResult holds(const Tensor& tensor, const oracle::Reference& expected) {
  return matches(contents(tensor), expected);
}

/// Evaluates and compares. A failure shows the plan.
template <dsl::AnyTensor Tensor>
testing::AssertionResult evaluates_to(const dsl::Options& options,
                                      const dsl::Lazy<Tensor>& expression,
                                      const oracle::Reference& expected);

}  // namespace sparsefuse_test
