// CHOLMOD's C interface, in calls that ctypes can make. Nothing is copied for it.
#include <cholmod.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace {

struct CholmodSolver {
  cholmod_common common;
  cholmod_sparse matrix = {};
  cholmod_factor* factor = nullptr;
  cholmod_dense *solution = nullptr, *work = nullptr, *more_work = nullptr;
};

}  // namespace

extern "C" {

/// The arrays must outlive the solver.
void* analyse(int n, std::int32_t* offsets, std::int32_t* rows, bool by_metis, bool supernodal,
              [[maybe_unused]] int threads) {
  auto* const solver = new CholmodSolver;
  cholmod_start(&solver->common);
#if CHOLMOD_MAIN_VERSION >= 4  // the linter reads an older header than the peer has
  solver->common.nthreads_max = threads;
#endif
  solver->common.nmethods = 1;
  solver->common.method[0].ordering = by_metis ? CHOLMOD_METIS : CHOLMOD_AMD;
  solver->common.supernodal = supernodal ? CHOLMOD_SUPERNODAL : CHOLMOD_SIMPLICIAL;
  cholmod_sparse& matrix = solver->matrix;
  matrix.nrow = matrix.ncol = n;
  matrix.nzmax = offsets[n];
  matrix.p = offsets;
  matrix.i = rows;
  matrix.stype = 1;
  matrix.itype = CHOLMOD_INT;
  matrix.xtype = CHOLMOD_REAL;
  matrix.dtype = CHOLMOD_DOUBLE;
  matrix.sorted = matrix.packed = 1;
  matrix.x = rows;  // the analysis reads no values, but wants some
  solver->factor = cholmod_analyze(&matrix, &solver->common);
  return solver;
}

/// Of the matrix plus `shift` on its diagonal. Returns CHOLMOD's status.
int factor(void* handle, double* values, double shift) {
  auto& solver = *static_cast<CholmodSolver*>(handle);
  double shifts[2] = {shift, 0};
  solver.matrix.x = values;
  cholmod_factorize_p(&solver.matrix, shifts, nullptr, 0, solver.factor, &solver.common);
  return solver.common.status;
}

void solve(void* handle, double* b, double* x) {
  auto& solver = *static_cast<CholmodSolver*>(handle);
  const std::size_t n = solver.matrix.nrow;
  cholmod_dense right = {n, 1, n, n, b, nullptr, CHOLMOD_REAL, CHOLMOD_DOUBLE};
  cholmod_solve2(CHOLMOD_A, solver.factor, &right, nullptr, &solver.solution, nullptr, &solver.work,
                 &solver.more_work, &solver.common);
  std::copy_n(static_cast<const double*>(solver.solution->x), n, x);
}

void release(void* handle) {
  auto* const solver = static_cast<CholmodSolver*>(handle);
  for (cholmod_dense** dense : {&solver->solution, &solver->work, &solver->more_work})
    cholmod_free_dense(dense, &solver->common);
  cholmod_free_factor(&solver->factor, &solver->common);
  cholmod_finish(&solver->common);
  delete solver;
}
}
