// How the emulated sparse solvers read and write device memory. Each function checks its range.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "emulator/sparse_product.hpp"
#include "emulator/static_elimination.hpp"

namespace sparsefuse_test::emulator {

/// Refuses a matrix that is not square, has a row out of order, or lacks a diagonal entry.
RowLists read_solver_pattern(const CsrMatrix& matrix);

std::vector<double> read_numbers(const void* array, cudaDataType type, std::int64_t first,
                                 std::int64_t count);
void write_numbers(void* array, cudaDataType type, std::int64_t first,
                   std::span<const double> numbers);

/// Refuses right-hand sides and solutions that do not fit the matrix or each other, or overlap.
void check_solver_operands(const CsrMatrix& a, const DenseMatrix& b, const DenseMatrix& x,
                           std::int64_t batch);

}  // namespace sparsefuse_test::emulator
