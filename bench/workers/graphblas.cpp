// SuiteSparse:GraphBLAS's worker. What it has no built-in kernel for, its JIT compiles during the
// untimed first run.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "worker.hpp"

extern "C" {  // older versions do not say this themselves
#include <GraphBLAS.h>
}

namespace {

using bench::Forms;
using bench::Parameters;

void check(GrB_Info status) {
  if (status != GrB_SUCCESS) {
    throw std::runtime_error("GraphBLAS returned status " + std::to_string(status));
  }
}

/// A shared handle to a matrix of floats.
class Matrix {
 public:
  Matrix(GrB_Index rows, GrB_Index cols) {
    GrB_Matrix matrix = nullptr;
    check(GrB_Matrix_new(&matrix, GrB_FP32, rows, cols));
    matrix_.reset(matrix, [](GrB_Matrix made) { GrB_Matrix_free(&made); });
  }

  operator GrB_Matrix() const { return matrix_.get(); }

 private:
  std::shared_ptr<std::remove_pointer_t<GrB_Matrix>> matrix_;
};

void start_graphblas() {
  const auto aligned_malloc = [](std::size_t bytes) {
    return std::aligned_alloc(64, (bytes / 64 + 1) * 64);
  };
  check(GxB_init(GrB_BLOCKING, aligned_malloc, std::calloc, std::realloc, std::free));
#if GxB_IMPLEMENTATION_MAJOR >= 9
  // conda-forge's build has its JIT off, and names a compiler on the machine that built it.
  const auto set = [](GxB_Option_Field option, std::string value) {
    check(GrB_Global_set_String(GrB_GLOBAL, value.data(), static_cast<GrB_Field>(option)));
  };
  set(GxB_JIT_C_COMPILER_NAME, "cc");
  set(GxB_JIT_C_COMPILER_FLAGS,
      "-std=c11 -O3 -march=native -DNDEBUG -fno-math-errno -fwrapv -fopenmp -fPIC");
  check(GrB_Global_set_INT32(GrB_GLOBAL, GxB_JIT_ON, static_cast<GrB_Field>(GxB_JIT_C_CONTROL)));
#endif
}

Matrix sparse(const graphs::Csr<float>& csr) {
  std::vector<GrB_Index> rows;
  for (std::int32_t i = 0; i < csr.n; ++i) rows.resize(csr.offsets[i + 1], i);
  const std::vector<GrB_Index> cols(csr.cols.begin(), csr.cols.end());
  Matrix matrix(csr.n, csr.n);
  check(GrB_Matrix_build_FP32(matrix, rows.data(), cols.data(), csr.values.data(), rows.size(),
                              GrB_PLUS_FP32));
  return matrix;
}

Matrix random(GrB_Index rows, GrB_Index cols, std::uint64_t seed) {
  const std::size_t bytes = rows * cols * sizeof(float);
  void* elements = bench::allocate_huge_pages(bytes);
  bench::fill_random(static_cast<float*>(elements), rows * cols, seed);
  Matrix matrix(rows, cols);
  check(GxB_Matrix_pack_FullR(matrix, &elements, bytes, false, nullptr));  // takes ownership
  return matrix;
}

auto values_of(const Matrix& matrix) {
  return [matrix] {
    GrB_Index count = 0;
    check(GrB_Matrix_nvals(&count, matrix));
    std::vector<double> values(count);
    check(GrB_Matrix_extractTuples_FP64(nullptr, nullptr, values.data(), &count, matrix));
    return values;
  };
}

Forms sddmm(const Parameters& parameters) {
  const auto csr = bench::graph(parameters);
  const int k = parameters.number("k");
  const Matrix S = sparse(csr), Q = random(csr.n, k, 1), K = random(csr.n, k, 2);
  const Matrix scores(csr.n, csr.n);
  const auto run = [=] {
    check(GrB_mxm(scores, S, nullptr, GrB_PLUS_TIMES_SEMIRING_FP32, Q, K, GrB_DESC_RST1));
  };
  return {{"masked mxm", run, values_of(scores)}};
}

Forms spmm(const Parameters& parameters) {
  const auto csr = bench::graph(parameters);
  const int k = parameters.number("k");
  const Matrix S = sparse(csr), X = random(csr.n, k, 1), Y(csr.n, k);
  // Adding to a full matrix has a kernel of its own, and gives empty rows their zeros.
  const auto run = [=, n = csr.n] {
    check(GrB_Matrix_assign_FP32(Y, nullptr, nullptr, 0, GrB_ALL, n, GrB_ALL, k, nullptr));
    check(GrB_mxm(Y, nullptr, GrB_PLUS_FP32, GrB_PLUS_TIMES_SEMIRING_FP32, S, X, nullptr));
  };
  return {{"mxm into a full matrix", run, values_of(Y)}};
}

}  // namespace

int main(int argc, char** argv) try {
  start_graphblas();
  return bench::serve(argc, argv, {{"sddmm", sddmm}, {"spmm", spmm}});
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
