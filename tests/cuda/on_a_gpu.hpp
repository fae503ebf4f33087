// The fixture of tests that are about the GPU alone.
#pragma once

#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "fixtures/errors.hpp"
#include "fixtures/gpu.hpp"
#include "fixtures/named_operands.hpp"
#include "fixtures/tensors.hpp"
#include "oracle/reference.hpp"

namespace sparsefuse_test {

inline constexpr dsl::Device the_gpu = dsl::cuda();

inline NamedOperands operands_on_the_gpu(dsl::Index n = 40, dsl::Index k = 16,
                                         dsl::Index degree = 5) {
  NamedOperands all(n, k, degree);
  all.S = all.S.to(the_gpu);
  for (dsl::Matrix<float>* matrix : {&all.U, &all.V, &all.W, &all.Z}) *matrix = matrix->to(the_gpu);
  for (dsl::Vector<float>* column : {&all.u, &all.v}) *column = column->to(the_gpu);
  return all;
}

struct OnAGpu : testing::Test, NamedOperands {
  OnAGpu() : NamedOperands(operands_on_the_gpu()) {}
};

}  // namespace sparsefuse_test
