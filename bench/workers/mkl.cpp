// MKL's worker, through its inspector-executor interface. Inspection is never timed.
#include <mkl.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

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
Forms product_forms(const Parameters& parameters, const std::string& finishing, Finish finish) {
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

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(argc, argv, {{"spmm", spmm}, {"spmm_relu", spmm_relu}, {"cg_step", cg_step}});
}
