// Handles to GraphBLAS's matrices.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "graphs.hpp"

extern "C" {  // older versions do not say this themselves
#include <GraphBLAS.h>
}

namespace bench {

inline void check(GrB_Info status) {
  if (status != GrB_SUCCESS) {
    throw std::runtime_error("GraphBLAS returned status " + std::to_string(status));
  }
}

/// A shared handle to a matrix.
class Matrix {
 public:
  Matrix(GrB_Index rows, GrB_Index cols, GrB_Type type = GrB_FP32) {
    GrB_Matrix matrix = nullptr;
    check(GrB_Matrix_new(&matrix, type, rows, cols));
    matrix_.reset(matrix, [](GrB_Matrix made) { GrB_Matrix_free(&made); });
  }

  operator GrB_Matrix() const { return matrix_.get(); }

 private:
  std::shared_ptr<std::remove_pointer_t<GrB_Matrix>> matrix_;
};

template <class T>
Matrix sparse(const graphs::Csr<T>& csr) {
  std::vector<GrB_Index> rows;
  for (std::int32_t i = 0; i < csr.n; ++i) rows.resize(csr.offsets[i + 1], i);
  const std::vector<GrB_Index> cols(csr.cols.begin(), csr.cols.end());
  const std::vector<double> values(csr.values.begin(), csr.values.end());
  Matrix matrix(csr.n, csr.n, std::is_same_v<T, float> ? GrB_FP32 : GrB_FP64);
  check(GrB_Matrix_build_FP64(matrix, rows.data(), cols.data(), values.data(), rows.size(),
                              GrB_PLUS_FP64));
  check(GrB_Matrix_wait(matrix, GrB_MATERIALIZE));
  return matrix;
}

}  // namespace bench
