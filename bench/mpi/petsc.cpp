// PETSc's worker for the distributed workloads: KSPCG with PCJACOBI, on each of its matrix formats
// that suits a stencil. An error in PETSc ends the program.
#include <petscksp.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "mpi/on_ranks.hpp"
#include "mpi/poisson.hpp"

namespace {

/// Makes exactly the room that the rows need. Only the call for the matrix's own format acts.
void preallocate(Mat A, const graphs::Csr<double>& rows, PetscInt begin) {
  std::vector<PetscInt> own(rows.n), remote(rows.n), own_upper(rows.n), remote_upper(rows.n);
  for (PetscInt i = 0; i < rows.n; ++i) {
    for (PetscInt entry = rows.offsets[i]; entry < rows.offsets[i + 1]; ++entry) {
      const PetscInt j = rows.cols[entry] - begin;
      const bool is_own = j >= 0 && j < rows.n;
      ++(is_own ? own : remote)[i];
      if (j >= i) ++(is_own ? own_upper : remote_upper)[i];
    }
  }
  MatXAIJSetPreallocation(A, 1, own.data(), remote.data(), own_upper.data(), remote_upper.data());
  MatSeqSELLSetPreallocation(A, 0, own.data());
  MatMPISELLSetPreallocation(A, 0, own.data(), 0, remote.data());
}

Mat matrix_of(const graphs::Csr<double>& rows, PetscInt begin, MatType format) {
  Mat A = nullptr;
  MatCreate(PETSC_COMM_WORLD, &A);
  MatSetSizes(A, rows.n, rows.n, PETSC_DETERMINE, PETSC_DETERMINE);
  MatSetType(A, format);
  preallocate(A, rows, begin);
  if (format == std::string_view(MATSBAIJ))
    MatSetOption(A, MAT_IGNORE_LOWER_TRIANGULAR, PETSC_TRUE);
  for (PetscInt i = 0; i < rows.n; ++i) {
    const PetscInt row = begin + i, first = rows.offsets[i];
    MatSetValues(A, 1, &row, rows.offsets[i + 1] - first, &rows.cols[first], &rows.values[first],
                 INSERT_VALUES);
  }
  MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY);
  MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY);
  return A;
}

class JacobiCg {
 public:
  JacobiCg(PetscInt side, PetscInt iterations, MatType format) : iterations_(iterations) {
    VecCreateMPI(PETSC_COMM_WORLD, PETSC_DECIDE, side * side, &b_);
    VecDuplicate(b_, &x_);
    assemble(side, format);

    KSPCreate(PETSC_COMM_WORLD, &solver_);
    KSPSetOperators(solver_, A_, A_);
    KSPSetType(solver_, KSPCG);
    PC preconditioner = nullptr;
    KSPGetPC(solver_, &preconditioner);
    PCSetType(preconditioner, PCJACOBI);
    KSPSetNormType(solver_, KSP_NORM_UNPRECONDITIONED);  // |b - A x|, as in SparseFuse
    KSPSetTolerances(solver_, 1e-14, 0, PETSC_DEFAULT, iterations);
    KSPSetUp(solver_);
  }

  JacobiCg(const JacobiCg&) = delete;
  JacobiCg& operator=(const JacobiCg&) = delete;

  ~JacobiCg() {
    KSPDestroy(&solver_);
    MatDestroy(&A_);
    VecDestroy(&x_);
    VecDestroy(&b_);
  }

  void solve() { KSPSolve(solver_, b_, x_); }

  std::vector<double> solution() const {
    PetscInt taken = 0, size = 0;
    KSPGetIterationNumber(solver_, &taken);
    if (taken != iterations_) throw std::runtime_error("PETSc stopped early");
    const PetscScalar* mine = nullptr;
    VecGetLocalSize(x_, &size);
    VecGetArrayRead(x_, &mine);
    std::vector<double> all = bench::gathered(mine, size);
    VecRestoreArrayRead(x_, &mine);
    return all;
  }

 private:
  void assemble(PetscInt side, MatType format) {
    PetscInt begin = 0, end = 0;
    VecGetOwnershipRange(b_, &begin, &end);
    const bench::PoissonRows rows(side, begin, end);
    A_ = matrix_of(rows.A, begin, format);

    PetscScalar* mine = nullptr;
    VecGetArrayWrite(b_, &mine);
    std::ranges::copy(rows.b, mine);
    VecRestoreArrayWrite(b_, &mine);
  }

  PetscInt iterations_;
  Mat A_ = nullptr;
  Vec b_ = nullptr, x_ = nullptr;
  KSP solver_ = nullptr;
};

bench::Forms jacobi_cg(const bench::Parameters& parameters) {
  bench::Forms forms;
  for (const MatType format : {MATAIJ, MATSBAIJ, MATSELL}) {
    const auto cg = std::make_shared<JacobiCg>(parameters.number("size"),
                                               parameters.number("iterations"), format);
    forms.push_back(bench::in_step({std::string("KSPCG and PCJACOBI on ") + format,
                                    [cg] { cg->solve(); }, [cg] { return cg->solution(); }}));
  }
  return forms;
}

}  // namespace

int main(int argc, char** argv) {
  return ranks::run([&] {
    if (PetscInitializeNoArguments() != 0) throw std::runtime_error("PETSc cannot start");
    PetscPushErrorHandler(PetscMPIAbortErrorHandler, nullptr);
    bench::serve_on_ranks(argc, argv, {{"jacobi_cg", jacobi_cg}});
    return PetscFinalize();
  });
}
