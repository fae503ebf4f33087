// Factorizations, decompositions and solves. Each works on the last two axes.
#include <fmt/format.h>

#include "operation.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

/// With the `Info` at that place, unless it is None.
std::vector<TermPtr> reporting(std::vector<TermPtr> operands, const Arguments& arguments,
                               std::size_t place) {
  if (arguments.is_none(place)) return operands;
  const Type& matrix = operands.front()->type;
  operands.push_back(make_argument(
      matrix.dtype,
      Internals::reporting_to(arguments.as<Info>(place, "an Info"), matrix.shape.batch)));
  return operands;
}

/// The arguments end with an `Info` or None.
Value of_matrix(const WrittenOperation& operation, const Arguments& arguments, Each each) {
  const Value a = arguments.array(0, 2);
  return with_leading(leading_dims(a),
                      apply(operation, reporting({a.term}, arguments, arguments.size() - 1)), each);
}

struct DecomposedPart {
  WrittenOp op;
  Each each = Each::matrix;
};

Operation decomposition(std::vector<DecomposedPart> parts) {
  return [parts = std::move(parts)](const Arguments& arguments) -> Item {
    const Value a = arguments.array(0, 2);
    const std::vector<TermPtr> operands = reporting({a.term}, arguments, 1);
    Items results;
    for (const auto& [op, each] : parts)
      results.emplace_back(with_leading(leading_dims(a), apply({op}, operands), each));
    return results;
  };
}

/// A matrix and a right-hand side, of one type. As in NumPy, only one dimension makes a vector.
class System {
 public:
  System(const Value& matrix, const Arguments& arguments)
      : both_{matrix, densified(arguments.array(1, 1))},
        each_(both_[1].rank() == 1 ? Each::vector : Each::matrix) {
    promote(both_);
    leading_ = broadcast_leading(both_, arguments.name);
  }
  explicit System(const Arguments& arguments) : System(arguments.array(0, 2), arguments) {}

  const TermPtr& a() const { return both_[0].term; }
  const TermPtr& b() const { return both_[1].term; }
  Item solution(const TermPtr& term) const { return with_leading(leading_, term, each_); }

 private:
  std::array<Value, 2> both_;
  Each each_;
  Dims leading_;
};

attr::Triangle side_in(const Arguments& arguments, std::size_t place) {
  return {arguments.choice(place, {"lower", "upper"}) == 1};
}

attr::Factoring factoring_in(const Arguments& arguments, std::size_t place) {
  return {arguments.choice(place, {"lu", "cholesky"}) == 1};
}

Preconditioner preconditioner_in(const Arguments& arguments, std::size_t place) {
  return static_cast<Preconditioner>(
      arguments.choice(place, {"none", "jacobi", "incomplete", "multigrid"}));
}

/// It has the type and the extents of the factor's matrix, for NumPy's rules to work on.
Value stand_in_for(const StoredFactor& factor) {
  return {number_term(factor.dtype, 0), factor.dims};
}

Item substitute(WrittenOp op, const Arguments& arguments) {
  const System system(arguments);
  return system.solution(apply({op, side_in(arguments, 2)}, {system.a(), system.b()}));
}

Item solve_directly(const Arguments& arguments) {
  if (const auto* factor = arguments[0].get_if<StoredFactor>()) {
    const System system(stand_in_for(*factor), arguments);
    return system.solution(write_factored_solve(*factor->state, system.b()));
  }
  const System system(arguments);
  return system.solution(apply({WrittenOp::solve, factoring_in(arguments, 2)},
                               reporting({system.a(), system.b()}, arguments, 3)));
}

Item solve_iteratively(const Arguments& arguments) {
  enum Place : std::size_t {
    method = 2,
    tolerance,
    most_iterations,
    preconditioner,
    restart,
    guess,
    convergence
  };
  const System system(arguments);
  KrylovSettings settings{
      .method = static_cast<Krylov>(arguments.choice(method, {"cg", "bicgstab", "gmres"})),
      .max_iterations = arguments.integer(most_iterations),
      .restart = arguments.integer(restart)};
  if (!arguments.is_none(tolerance)) settings.tolerance = arguments.number(tolerance);
  if (const auto* prepared = arguments[preconditioner].get_if<StoredPreconditioner>()) {
    settings.prepared = *prepared;
  } else {
    settings.preconditioner = preconditioner_in(arguments, preconditioner);
  }
  if (!arguments.is_none(guess)) {
    const Value given = converted(densified(arguments.array(guess, 1)), system.a()->type.dtype);
    settings.guess = arguments.value(1).rank() == 1 ? as_columns(given).term : given.term;
  }
  if (!arguments.is_none(convergence))
    settings.convergence = Internals::term(arguments.as<Convergence>(convergence, "a Convergence"));
  return system.solution(write_iterative_solve(system.a(), system.b(), std::move(settings)));
}

Item least_squares(const Arguments& arguments) {
  const System system(arguments);
  return system.solution(
      apply({WrittenOp::lstsq}, reporting({system.a(), system.b()}, arguments, 2)));
}

Item log_determinant(const Arguments& arguments) {
  const auto* factor = arguments[0].get_if<StoredFactor>();
  if (factor == nullptr)
    return of_matrix({WrittenOp::logdet, factoring_in(arguments, 1)}, arguments, Each::number);
  return with_leading(leading_dims(stand_in_for(*factor)), write_factored_logdet(*factor->state),
                      Each::number);
}

/// The typed functions see to this when a program is compiled.
Value solvable(const Arguments& arguments, std::size_t place) {
  Value a = arguments.array(place, 2);
  if (is_narrow(a.dtype()))
    throw TypeError(fmt::format("{}: needs float32 or float64; use astype", arguments.name));
  return a;
}

Item factor_now(const Arguments& arguments) {
  const Value a = solvable(arguments, 0);
  return StoredFactor{new_factor(a.term, factoring_in(arguments, 1)), a.dtype(), a.dims,
                      a.is_sparse()};
}

Item update_now(const Arguments& arguments) {
  const auto& factor = arguments.as<StoredFactor>(0, "a Factor");
  const Value a = converted(solvable(arguments, 1), factor.dtype);
  if (a.is_sparse() != factor.is_sparse)
    throw TypeError("update: the matrix must be sparse or dense as the factor's was");
  update_factor(*factor.state, a.term);
  return None{};
}

Item extreme_pairs(const Arguments& arguments) {
  const Value a = solvable(arguments, 0);
  if (a.rank() != 2) throw ShapeError("eigsh: needs one matrix; for a batch use eigh");
  const auto end = static_cast<SpectrumEnd>(arguments.choice(2, {"smallest", "largest"}));
  const auto [values, vectors] = extreme_eigenpairs(a.term, arguments.integer(1), end);
  return Items{with_leading({}, values, Each::vector), with_leading({}, vectors, Each::matrix)};
}

}  // namespace

Operations solver_operations() {
  using Op = WrittenOp;
  using Given = const Arguments&;
  return {
      {"cholesky",
       [](Given a) -> Item { return of_matrix({Op::cholesky, side_in(a, 1)}, a, Each::matrix); }},
      {"inverse", [](Given a) -> Item { return of_matrix({Op::inverse}, a, Each::matrix); }},
      {"det", [](Given a) -> Item { return of_matrix({Op::det}, a, Each::number); }},
      {"logdet", log_determinant},
      {"qr", decomposition({{Op::qr_q}, {Op::qr_r}})},
      {"eigh", decomposition({{Op::eigh_values, Each::vector}, {Op::eigh_vectors}})},
      {"svd", decomposition({{Op::svd_u}, {Op::svd_values, Each::vector}, {Op::svd_v}})},
      {"cholesky_solve", [](Given a) { return substitute(Op::cholesky_solve, a); }},
      {"solve_triangular", [](Given a) { return substitute(Op::solve_triangular, a); }},
      {"solve", solve_directly},
      {"iterate", solve_iteratively},
      {"lstsq", least_squares},
      {"factor", factor_now},
      {"update", update_now},
      {"precondition",
       [](Given a) -> Item {
         return prepare_preconditioner(solvable(a, 0).term, preconditioner_in(a, 1));
       }},
      {"eigsh", extreme_pairs}};
}

}  // namespace dsl::detail::python
