// MKL's worker. Sparse work uses its inspector-executor interface, and inspection is never timed.
#include <mkl.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "mkl_factorizations.hpp"
#include "worker.hpp"

namespace {

using bench::Buffer;
using bench::CsrBuffers;
using bench::Form;
using bench::Forms;
using bench::Parameters;
using Handle = std::shared_ptr<sparse_matrix>;

constexpr sparse_operation_t as_is = SPARSE_OPERATION_NON_TRANSPOSE;
constexpr matrix_descr general{SPARSE_MATRIX_TYPE_GENERAL, {}, {}};
constexpr int expected_calls = 100'000;

void check(sparse_status_t status) {
  if (status != SPARSE_STATUS_SUCCESS) {
    throw std::runtime_error("MKL returned status " + std::to_string(status));
  }
}

template <class T>
Handle handle_of(const CsrBuffers<T>& csr) {
  const auto create = [&](auto create_csr) {
    sparse_matrix_t matrix = nullptr;
    check(create_csr(&matrix, SPARSE_INDEX_BASE_ZERO, csr.n, csr.n, csr.offsets.data(),
                     csr.offsets.data() + 1, csr.cols.data(), csr.values.data()));
    // MKL borrows the arrays, so the deleter holds them.
    return Handle(matrix, [csr](sparse_matrix_t made) { mkl_sparse_destroy(made); });
  };
  if constexpr (std::is_same_v<T, float>) {
    return create(mkl_sparse_s_create_csr);
  } else {
    return create(mkl_sparse_d_create_csr);
  }
}

/// S X, and then `finish` on the result.
template <class Finish>
Forms product_forms(const Parameters& parameters, const std::string& finishing,
                    const Finish& finish) {
  const CsrBuffers csr(bench::graph(parameters));
  const int k = parameters.number("k");
  const auto X = bench::random<float>(csr.n, k, 1);
  Forms forms;
  for (const bool optimized : {false, true}) {
    const Handle S = handle_of(csr);
    if (optimized) {
      check(mkl_sparse_set_mm_hint(S.get(), as_is, general, SPARSE_LAYOUT_ROW_MAJOR, k,
                                   expected_calls));
      check(mkl_sparse_optimize(S.get()));
    }
    const auto Y = bench::zeros<float>(csr.n, k);
    const auto run = [=] {
      check(mkl_sparse_s_mm(as_is, 1, S.get(), general, SPARSE_LAYOUT_ROW_MAJOR, X.data(), k, k, 0,
                            Y.data(), k));
      finish(Y);
    };
    forms.push_back({(optimized ? "mm, optimized" : "mm") + finishing, run, contents_of(Y)});
  }
  return forms;
}

Forms spmm(const Parameters& parameters) {
  return product_forms(parameters, "", [](const Buffer<float>&) {});
}

Forms spmm_relu(const Parameters& parameters) {
  const auto bias = bench::random<float>(1, parameters.number("k"), 2);
  return product_forms(parameters, ", and a loop", [bias](const Buffer<float>& Y) {
    const std::size_t k = bias.size();
    const float* const added = bias.data();
#pragma omp parallel for
    for (std::size_t i = 0; i < Y.size() / k; ++i) {
      float* const row = Y.data() + i * k;
#pragma omp simd
      for (std::size_t j = 0; j < k; ++j) row[j] = std::max(row[j] + added[j], 0.0F);
    }
  });
}

/// `dotmv` computes the dot product of p and q along with q = A p.
Form cg_form(const CsrBuffers<double>& csr, bool use_dotmv, bool use_symmetry) {
  const matrix_descr symmetric{SPARSE_MATRIX_TYPE_SYMMETRIC, SPARSE_FILL_MODE_UPPER,
                               SPARSE_DIAG_NON_UNIT};
  const matrix_descr type = use_symmetry ? symmetric : general;
  const Handle A = handle_of(csr);
  const auto set_hint = use_dotmv ? mkl_sparse_set_dotmv_hint : mkl_sparse_set_mv_hint;
  check(set_hint(A.get(), as_is, type, expected_calls));
  check(mkl_sparse_optimize(A.get()));

  const int n = csr.n;
  const auto r = bench::random<double>(n, 1, 1), p = bench::random<double>(n, 1, 1);
  const Buffer<double> x(n), q(n);
  const auto run = [=, rr = cblas_ddot(n, r.data(), 1, r.data(), 1)]() mutable {
    double pq = 0;
    if (use_dotmv) {
      check(mkl_sparse_d_dotmv(as_is, 1, A.get(), type, p.data(), 0, q.data(), &pq));
    } else {
      check(mkl_sparse_d_mv(as_is, 1, A.get(), type, p.data(), 0, q.data()));
      pq = cblas_ddot(n, p.data(), 1, q.data(), 1);
    }
    cblas_daxpy(n, rr / pq, p.data(), 1, x.data(), 1);
    cblas_daxpy(n, -rr / pq, q.data(), 1, r.data(), 1);
    const double next_rr = cblas_ddot(n, r.data(), 1, r.data(), 1);
    cblas_daxpby(n, 1, r.data(), 1, next_rr / rr, p.data(), 1);
    rr = next_rr;
  };
  const std::string product = use_dotmv ? "dotmv" : "mv";
  return {product + (use_symmetry ? ", symmetric" : "") + ", optimized, and BLAS", run,
          contents_of(x)};
}

Forms cg_step(const Parameters& parameters) {
  const CsrBuffers csr(graphs::stencil<double>(parameters.number("size")));
  Forms forms;
  for (const bool use_dotmv : {false, true}) {
    for (const bool use_symmetry : {false, true}) {
      forms.push_back(cg_form(csr, use_dotmv, use_symmetry));
    }
  }
  return forms;
}

Handle owning(sparse_matrix_t matrix) { return {matrix, mkl_sparse_destroy}; }

/// Runs one stage of C = A A. The first stage makes C, and the others add to it.
sparse_matrix_t square_stage(const Handle& A, sparse_request_t stage, sparse_matrix_t C = nullptr) {
  check(mkl_sparse_sp2m(as_is, general, A.get(), as_is, general, A.get(), stage, &C));
  return C;
}

/// In the order that they are stored.
std::vector<double> entries_of(const Handle& matrix) {
  sparse_index_base_t base{};
  MKL_INT rows = 0, cols = 0, *starts = nullptr, *ends = nullptr, *columns = nullptr;
  double* values = nullptr;
  check(mkl_sparse_d_export_csr(matrix.get(), &base, &rows, &cols, &starts, &ends, &columns,
                                &values));
  std::vector<double> entries;
  for (MKL_INT i = 0; i < rows; ++i) {
    for (MKL_INT e = starts[i]; e < ends[i]; ++e) {
      bench::append_entry(entries, rows, i, columns[e], values[e]);
    }
  }
  return entries;
}

/// `square(A)` makes a new matrix, whose rows are then sorted.
template <class Square>
Form fresh_square_form(const std::string& name, const CsrBuffers<double>& csr, Square square) {
  const auto A = std::make_shared<Handle>(), C = std::make_shared<Handle>();
  const auto run = [=] {
    *C = owning(square(*A));
    check(mkl_sparse_order(C->get()));
  };
  const auto prepare = [=] {
    C->reset();
    *A = handle_of(csr);
  };
  return {name + ", and order", run, [C] { return entries_of(*C); }, prepare};
}

Forms spgemm(const Parameters& parameters) {
  const CsrBuffers csr(bench::graph<double>(parameters));
  const auto at_once = [](const Handle& A) {
    sparse_matrix_t C = nullptr;
    check(mkl_sparse_spmm(as_is, A.get(), A.get(), &C));
    return C;
  };
  const auto in_stages = [](const Handle& A) {
    return square_stage(A, SPARSE_STAGE_FINALIZE_MULT, square_stage(A, SPARSE_STAGE_NNZ_COUNT));
  };
  return {fresh_square_form("spmm", csr, at_once), fresh_square_form("sp2m", csr, in_stages)};
}

/// Only the last stage is timed. Its rows may stay unsorted: a copy is sorted for the comparison.
Forms spgemm_reused(const Parameters& parameters) {
  const Handle A = handle_of(CsrBuffers(bench::graph<double>(parameters)));
  const Handle C = owning(square_stage(A, SPARSE_STAGE_NNZ_COUNT));
  square_stage(A, SPARSE_STAGE_FINALIZE_MULT_NO_VAL, C.get());
  const auto sorted_entries = [C] {
    sparse_matrix_t copy = nullptr;
    check(mkl_sparse_copy(C.get(), general, &copy));
    const Handle sorted = owning(copy);
    check(mkl_sparse_order(sorted.get()));
    return entries_of(sorted);
  };
  return {{"sp2m's last stage, unsorted",
           [=] { square_stage(A, SPARSE_STAGE_FINALIZE_MULT, C.get()); }, sorted_entries}};
}

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(argc, argv,
                      {{"spmm", spmm},
                       {"spmm_relu", spmm_relu},
                       {"cg_step", cg_step},
                       {"spgemm", spgemm},
                       {"spgemm_reused", spgemm_reused},
                       {"cholesky", bench::mkl_cholesky},
                       {"inverse", bench::mkl_inverse}});
}
