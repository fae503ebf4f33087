// SparseFuse's worker for the solvers' workloads. A whole solve starts from a pattern that was just
// built, so that its analysis or set-up is timed too.
#include <fmt/format.h>

#include <dsl/dsl.hpp>
#include <memory>
#include <string>
#include <tuple>

#include "workers/plan_forms.hpp"

namespace {

using bench::Forms;
using bench::Parameters;
using Sparse = dsl::Sparse<double>;
using Vector = dsl::Vector<double>;

struct System {
  explicit System(const Parameters& parameters)
      : System(parameters.text("operands") + "/" + parameters.text("system")) {}
  explicit System(const std::string& stem)
      : A(dsl::read_sparse<double>(stem + ".npz")), b(dsl::read_dense<double>(stem + "_b.npy")) {}

  Sparse A;
  Vector b;
};

template <class Solve>
Forms on_fresh_matrix(const std::string& description, const Sparse& A, Solve solve) {
  const auto fresh = std::make_shared<Sparse>();
  const auto result = std::make_shared<Vector>();
  return {{description, [=] { *result = solve(*fresh); },
           [=] { return bench::elements_of(*result); },
           [=, n = A.rows(), entries = A.to_coo()] {
             *result = Vector();
             *fresh = Sparse::from_coo(n, n, entries.rows, entries.cols, entries.values);
           }}};
}

Forms cholesky_solve(const Parameters& parameters) {
  const System system(parameters);
  return on_fresh_matrix("eval", system.A, [b = system.b](const Sparse& A) {
    return Vector(solve(A, b, dsl::Cholesky{}));
  });
}

Forms lu_solve(const Parameters& parameters) {
  const System system(parameters);
  return on_fresh_matrix("eval", system.A,
                         [b = system.b](const Sparse& A) { return Vector(solve(A, b)); });
}

Forms update_and_solve(const Parameters& parameters) {
  const System system(parameters);
  const auto F = dsl::factor(2 * system.A, dsl::Cholesky{});  // what is checked needs the update
  const auto x = Vector::zeros(system.A.rows());
  const dsl::Plan plan = dsl::compile(assign(x, solve(F, system.b)));
  return {{"update, and a plan",
           [=] {
             F.update(system.A);
             plan.run();
           },
           [x] { return bench::elements_of(x); }}};
}

std::string iterations_of(const System& system, const dsl::KrylovMethod& method) {
  const dsl::Convergence convergence;
  const Vector x = solve(system.A, system.b, method, convergence);
  return fmt::format("{} iterations", convergence.iterations());
}

Forms in_a_plan(const System& system, const dsl::KrylovMethod& method) {
  Forms forms = bench::computing(solve(system.A, system.b, method));
  forms.front().description = "a plan: " + iterations_of(system, method);
  return forms;
}

Forms jacobi_cg(const Parameters& parameters) {
  return in_a_plan(System(parameters), dsl::Cg{.preconditioner = dsl::Preconditioner::jacobi});
}

Forms gmres(const Parameters& parameters) {
  return in_a_plan(System(parameters), dsl::Gmres{.restart = parameters.number("restart")});
}

Forms multigrid_cg(const Parameters& parameters) {
  const System system(parameters);
  const dsl::Cg method{.preconditioner = dsl::Preconditioner::multigrid};
  return on_fresh_matrix(
      "eval: " + iterations_of(system, method), system.A,
      [method, b = system.b](const Sparse& A) { return Vector(solve(A, b, method)); });
}

Forms smallest_eigenvalues(const Parameters& parameters) {
  return on_fresh_matrix("eigsh", System(parameters).A,
                         [k = parameters.number("k")](const Sparse& A) {
                           return std::get<0>(dsl::eigsh(A, k, dsl::smallest));
                         });
}

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(argc, argv,
                      {{"cholesky_solve", cholesky_solve},
                       {"update_and_solve", update_and_solve},
                       {"lu_solve", lu_solve},
                       {"jacobi_cg", jacobi_cg},
                       {"multigrid_cg", multigrid_cg},
                       {"gmres", gmres},
                       {"smallest_eigenvalues", smallest_eigenvalues}});
}
