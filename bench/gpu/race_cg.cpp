// Races `solve(A, b, dsl::Cg{})` against conjugate gradients by hand on cuSPARSE and cuBLAS. It
// fails if either solution's true residual, found on the host, misses the tolerance.
//
//   race_cg FOLDER    leaves the inputs, results and times there, for race_pytorch.py
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <filesystem>
#include <functional>
#include <iostream>
#include <memory>
#include <vector>

#include "graphs.hpp"
#include "measure.hpp"
#include "workloads/serialized.hpp"

namespace bundle {
namespace {

using Column = DeviceArray<double>;

constexpr double cg_tolerance = 1e-8, cg_target = 1.3;

/// The textbook's iteration, with its numbers on the host, as in NVIDIA's samples.
class VendorCg {
 public:
  VendorCg(const DeviceArray<std::int32_t>& offsets, const DeviceArray<std::int32_t>& cols,
           const Column& values, cusparseSpMVAlg_t algorithm)
      : n_(static_cast<int>(offsets.size() - 1)),
        algorithm_(algorithm),
        r_(Column::uninitialized(n_)),
        p_(Column::uninitialized(n_)),
        q_(std::vector<double>(n_)),
        of_p_(describe(p_)),
        of_q_(describe(q_)) {
    cusparseSpMatDescr_t matrix = nullptr;
    CHECKED(cusparseCreateCsr(&matrix, n_, n_, static_cast<std::int64_t>(cols.size()),
                              offsets.data(), cols.data(), values.data(), CUSPARSE_INDEX_32I,
                              CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    A_ = {matrix, cusparseDestroySpMat};
    std::size_t bytes = 0;
    CHECKED(spmv(cusparseSpMV_bufferSize, &bytes));
    workspace_ = device_bytes(bytes);
    CHECKED(spmv(cusparseSpMV_preprocess, workspace_.get()));
  }

  /// Returns the number of iterations.
  dsl::Index solve(const Column& b, const Column& x) const {
    CHECKED(cudaMemsetAsync(x.data(), 0, x.size() * sizeof(double)));
    CHECKED(cublasDcopy(blas_handle(), n_, b.data(), 1, r_.data(), 1));
    CHECKED(cublasDcopy(blas_handle(), n_, b.data(), 1, p_.data(), 1));
    double rr = dot(r_, r_);
    const double goal = cg_tolerance * cg_tolerance * rr;
    dsl::Index iterations = 0;
    for (; rr > goal && iterations < n_; ++iterations) {
      CHECKED(spmv(cusparseSpMV, workspace_.get()));
      const double alpha = rr / dot(p_, q_), last_rr = rr, unit = 1;
      add(alpha, p_, x);
      add(-alpha, q_, r_);
      rr = dot(r_, r_);
      const double beta = rr / last_rr;
      // p = r + beta p, in one pass.
      CHECKED(cublasDgeam(blas_handle(), CUBLAS_OP_N, CUBLAS_OP_N, n_, 1, &unit, r_.data(), n_,
                          &beta, p_.data(), n_, p_.data(), n_));
    }
    return iterations;
  }

 private:
  std::shared_ptr<cusparseDnVecDescr> describe(const Column& column) const {
    cusparseDnVecDescr_t descriptor = nullptr;
    CHECKED(cusparseCreateDnVec(&descriptor, n_, column.data(), CUDA_R_64F));
    return {descriptor, cusparseDestroyDnVec};
  }

  template <class Routine, class Last>
  cusparseStatus_t spmv(Routine routine, Last last) const {
    const double alpha = 1, beta = 0;
    return routine(sparse_handle(), CUSPARSE_OPERATION_NON_TRANSPOSE, &alpha, A_.get(), of_p_.get(),
                   &beta, of_q_.get(), CUDA_R_64F, algorithm_, last);
  }

  double dot(const Column& a, const Column& b) const {
    double result = 0;
    CHECKED(cublasDdot(blas_handle(), n_, a.data(), 1, b.data(), 1, &result));
    return result;
  }

  void add(double scale, const Column& from, const Column& to) const {
    CHECKED(cublasDaxpy(blas_handle(), n_, &scale, from.data(), 1, to.data(), 1));
  }

  int n_;
  cusparseSpMVAlg_t algorithm_;
  Column r_, p_, q_;
  std::shared_ptr<cusparseDnVecDescr> of_p_, of_q_;
  SparseDescriptor A_;
  std::shared_ptr<void> workspace_;
};

double true_residual(const graphs::Csr<double>& A, const std::vector<double>& x,
                     const std::vector<double>& b) {
  double of_residual = 0, of_b = 0;
  for (std::int32_t row = 0; row < A.n; ++row) {
    double rest = b[row];
    for (std::int32_t entry = A.offsets[row]; entry < A.offsets[row + 1]; ++entry)
      rest -= A.values[entry] * x[A.cols[entry]];
    of_residual += rest * rest;
    of_b += b[row] * b[row];
  }
  return std::sqrt(of_residual / of_b);
}

void save_system(const std::filesystem::path& path, const graphs::Csr<double>& A,
                 const std::vector<double>& b) {
  bench::Serialized out;
  out.append(std::vector{cg_tolerance});
  out.append(A.offsets);
  out.append(A.cols);
  out.append(A.values);
  out.append(b);
  save(path, out.numbers);
}

/// Returns whether every solution is right.
bool race_on_grid(std::int32_t side, const std::filesystem::path& folder) {
  fmt::print("\ncg_{0}: Poisson's equation on {0} x {0} points\n", side);
  const graphs::Csr<double> matrix = graphs::stencil<double>(side);
  const auto random = dsl::Vector<double>::random(matrix.n, 1);
  const std::vector<double> right(random.data(), random.data() + matrix.n);
  const DeviceArray offsets(matrix.offsets), cols(matrix.cols);
  const Column values(matrix.values), b(right), x = Column::uninitialized(right.size());

  bool all_right = true;
  const auto time = [&](const char* name, const std::function<dsl::Index()>& solve) {
    CHECKED(cudaMemset(x.data(), 0xff, x.size() * sizeof(double)));
    dsl::Index iterations = 0;
    const double milliseconds = milliseconds_by_the_host([&] { iterations = solve(); });
    const double residual = true_residual(matrix, x.read(), right);
    // The textbook stops on a recurrence, which drifts a little from the true residual.
    const bool is_right = residual < 1.01 * cg_tolerance;
    all_right = all_right && is_right;
    fmt::print("  {:8.3f} ms  {}: {} iterations, residual {:.1e}{}\n", milliseconds, name,
               iterations, residual, is_right ? "" : ", WRONG");
    return milliseconds;
  };

  const auto view = [&](const Column& column) {
    return dsl::Vector<double>::view(column.data(), matrix.n, 1, dsl::cuda());
  };
  const auto A = dsl::Sparse<double>::view_csr(matrix.n, matrix.n, offsets.data(), cols.data(),
                                               values.data(), dsl::cuda());
  const dsl::Convergence done;
  const dsl::Plan plan =
      dsl::compile(assign(view(x), solve(A, view(b), dsl::Cg{.tolerance = cg_tolerance}, done)));
  const double ours = time("SparseFuse", [&] { return plan.run(), done.iterations(); });
  save_system(folder / fmt::format("cg_{}.input", side), matrix, right);
  record(folder / fmt::format("cg_{}", side), x.read(), ours);

  const VendorCg first(offsets, cols, values, CUSPARSE_SPMV_CSR_ALG1);
  const VendorCg second(offsets, cols, values, CUSPARSE_SPMV_CSR_ALG2);
  const double theirs =
      std::min({time("cuSPARSE ALG1 and cuBLAS", [&] { return first.solve(b, x); }),
                time("cuSPARSE ALG2 and cuBLAS", [&] { return second.solve(b, x); })});
  fmt::print("  {:.2f} x the best of these{}\n", theirs / ours,
             against_target(theirs / ours, cg_target));
  static_cast<void>(std::fflush(stdout));
  return all_right;
}

}  // namespace
}  // namespace bundle

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: race_cg FOLDER\n";
    return 2;
  }
  fmt::print("{}: conjugate gradients in double, with no preconditioner\n", bundle::card().name);
  const bool small = bundle::race_on_grid(256, argv[1]);
  return bundle::race_on_grid(1024, argv[1]) && small ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
