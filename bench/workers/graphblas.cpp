// SuiteSparse:GraphBLAS's worker. What it has no built-in kernel for, its JIT compiles during the
// untimed first run.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <initializer_list>
#include <iostream>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "graphblas_matrix.hpp"
#include "graphblas_searches.hpp"
#include "worker.hpp"

namespace {

using bench::check;
using bench::Form;
using bench::Forms;
using bench::Matrix;
using bench::Parameters;
using bench::sparse;

void start_graphblas() {
  const auto aligned_malloc = [](std::size_t bytes) {
    return std::aligned_alloc(64, (bytes / 64 + 1) * 64);
  };
  // A result that is only reduced need not be finished. Every other one is waited for.
  check(GxB_init(GrB_NONBLOCKING, aligned_malloc, std::calloc, std::realloc, std::free));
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
    check(GrB_Matrix_wait(scores, GrB_MATERIALIZE));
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
    check(GrB_Matrix_wait(Y, GrB_MATERIALIZE));
  };
  return {{"mxm into a full matrix", run, values_of(Y)}};
}

using Descriptor = std::shared_ptr<std::remove_pointer_t<GrB_Descriptor>>;

Descriptor descriptor(std::initializer_list<std::pair<GrB_Desc_Field, int>> settings) {
  GrB_Descriptor made = nullptr;
  check(GrB_Descriptor_new(&made));
  Descriptor owner(made, [](GrB_Descriptor unused) { GrB_Descriptor_free(&unused); });
  for (const auto& [field, value] : settings) check(GxB_Desc_set_INT32(made, field, value));
  return owner;
}

std::vector<double> entries_of(const Matrix& matrix) {
  GrB_Index n = 0, count = 0;
  check(GrB_Matrix_nrows(&n, matrix));
  check(GrB_Matrix_nvals(&count, matrix));
  std::vector<GrB_Index> rows(count), cols(count);
  std::vector<double> values(count), entries;
  check(GrB_Matrix_extractTuples_FP64(rows.data(), cols.data(), values.data(), &count, matrix));
  for (GrB_Index e = 0; e < count; ++e)
    bench::append_entry(entries, n, rows[e], cols[e], values[e]);
  return entries;
}

/// A new handle with the same entries, and nothing left to do on it.
Matrix renewed(const Matrix& original, GrB_Index n, GrB_Type type, GrB_UnaryOp values) {
  Matrix copy(n, n, type);
  check(GrB_Matrix_apply(copy, nullptr, nullptr, values, original, nullptr));
  check(GrB_Matrix_wait(copy, GrB_MATERIALIZE));
  return copy;
}

Forms spgemm(const Parameters& parameters) {
  const auto csr = bench::graph<double>(parameters);
  const GrB_Index n = csr.n;
  const Matrix input = sparse(csr);
  const auto form = [&](const std::string& name, const Descriptor& how) -> Form {
    const auto A = std::make_shared<Matrix>(input);
    const Matrix C(n, n, GrB_FP64);
    const auto run = [=] {
      check(GrB_mxm(C, nullptr, nullptr, GrB_PLUS_TIMES_SEMIRING_FP64, *A, *A, how.get()));
      check(GrB_Matrix_wait(C, GrB_MATERIALIZE));  // does the sorting that mxm may put off
    };
    const auto prepare = [=] {
      check(GrB_Matrix_clear(C));
      *A = renewed(input, n, GrB_FP64, GrB_IDENTITY_FP64);
    };
    return {name + ", and wait", run, [C] { return entries_of(C); }, prepare};
  };
  return {form("mxm", descriptor({})), form("sorting mxm", descriptor({{GxB_SORT, 1}})),
          form("sorting Gustavson mxm",
               descriptor({{GxB_SORT, 1}, {GxB_AxB_METHOD, GxB_AxB_GUSTAVSON}})),
          form("sorting hash mxm", descriptor({{GxB_SORT, 1}, {GxB_AxB_METHOD, GxB_AxB_HASH}}))};
}

/// L L and L L' have the same sum under the mask L. Each method gets the one that it can read
/// without a transpose.
Forms triangles(const Parameters& parameters) {
  const auto csr = bench::lower_triangle(parameters);
  const GrB_Index n = csr.n;
  const Matrix input = sparse(csr);
  const auto form = [&](const std::string& name, const Descriptor& how) -> Form {
    const auto L = std::make_shared<Matrix>(input);
    const Matrix C(n, n, GrB_INT64);
    const auto count = std::make_shared<std::int64_t>();
    const auto run = [=] {
      check(GrB_mxm(C, *L, nullptr, GxB_PLUS_PAIR_INT64, *L, *L, how.get()));
      check(GrB_Matrix_reduce_INT64(count.get(), nullptr, GrB_PLUS_MONOID_INT64, C, nullptr));
    };
    const auto prepare = [=] {
      check(GrB_Matrix_clear(C));
      *L = renewed(input, n, GrB_BOOL, GxB_ONE_BOOL);
    };
    return {name + ", and reduce", run,
            [count] { return std::vector{static_cast<double>(*count)}; }, prepare};
  };
  return {form("masked dot products of L L'", descriptor({{GrB_MASK, GrB_STRUCTURE},
                                                          {GrB_INP1, GrB_TRAN},
                                                          {GxB_AxB_METHOD, GxB_AxB_DOT}})),
          form("masked saxpy of L L",
               descriptor({{GrB_MASK, GrB_STRUCTURE}, {GxB_AxB_METHOD, GxB_AxB_SAXPY}}))};
}

}  // namespace

int main(int argc, char** argv) try {
  start_graphblas();
  return bench::serve(argc, argv,
                      {{"sddmm", sddmm},
                       {"spmm", spmm},
                       {"spgemm", spgemm},
                       {"triangles", triangles},
                       {"levels", bench::levels},
                       {"shortest_paths", bench::shortest_paths}});
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
