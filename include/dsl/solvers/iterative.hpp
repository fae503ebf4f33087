// Krylov methods, whose operator is any square matrix expression.
#pragma once

#include <limits>
#include <memory>
#include <utility>

#include "dsl/solvers/direct.hpp"

namespace dsl {

/// What stands in for the inverse of the operator, to cut the iterations.
enum class Preconditioner {
  none,
  jacobi,      ///< the reciprocals of the diagonal
  incomplete,  ///< Cholesky or LU with no fill, of a sparse operator
  multigrid,   ///< one cycle of algebraic multigrid, of a sparse operator
};

/// Stands for a tolerance of 1e-8 in `double`, and of 1e-5 in `float`.
inline constexpr double default_tolerance = std::numeric_limits<double>::infinity();

namespace detail {

class ApproximateInverse;

struct ConvergenceState {
  bool has_report = false;  ///< from the latest run
  bool converged = false;
  Index iterations = 0;
  double residual = std::numeric_limits<double>::quiet_NaN();
};

/// All that a user says about an iterative solve.
struct KrylovSettings {
  Krylov method = Krylov::cg;
  double tolerance = default_tolerance;
  Index max_iterations = 0;
  Preconditioner preconditioner = Preconditioner::none;
  Index restart = 1;
  TermPtr guess = nullptr;
  std::shared_ptr<const ApproximateInverse> prepared = nullptr;
  std::shared_ptr<ConvergenceState> convergence = nullptr;
};

std::shared_ptr<const ApproximateInverse> prepare_preconditioner(const TermPtr& matrix,
                                                                 Preconditioner kind);
TermPtr write_iterative_solve(const TermPtr& matrix, const TermPtr& b, KrylovSettings settings);

}  // namespace detail

/// Given as an iterative solve's last argument, it takes the place of `ConvergenceError`: the solve
/// gives its last iterate. It tells of the worst column of the solves in the latest run, those of a
/// gradient included. Copies share that, and one thread at a time may use them.
class Convergence {
 public:
  /// It has not converged until a run reports to it.
  Convergence() = default;
  Convergence(const Convergence&) = default;  // no move: a handle is never empty
  Convergence& operator=(const Convergence&) = default;

  /// Whether the true residual is within the tolerance.
  bool converged() const { return state_->converged; }
  /// For GMRES, those of all restarts.
  Index iterations() const { return state_->iterations; }
  /// |b - A x| / |b|.
  double residual() const { return state_->residual; }

 private:
  friend struct detail::Internals;

  const std::shared_ptr<detail::ConvergenceState>& term() const { return state_; }

  std::shared_ptr<detail::ConvergenceState> state_ = std::make_shared<detail::ConvergenceState>();
};

/// What `dsl::precondition` makes. It never changes, and copies share it.
class PreparedPreconditioner {
 public:
  PreparedPreconditioner(const PreparedPreconditioner&) = default;  // no move: it is never empty
  PreparedPreconditioner& operator=(const PreparedPreconditioner&) = default;

 private:
  friend struct detail::Internals;

  explicit PreparedPreconditioner(std::shared_ptr<const detail::ApproximateInverse> inverse)
      : inverse_(std::move(inverse)) {}

  const std::shared_ptr<const detail::ApproximateInverse>& term() const { return inverse_; }

  std::shared_ptr<const detail::ApproximateInverse> inverse_;
};

/// Makes a preconditioner for `a` at once, for later solves with it or with nearby matrices.
template <AnyExpression A>
PreparedPreconditioner precondition(const A& a, Preconditioner kind) {
  static_assert(A::kind >= detail::Kind::matrix && !detail::Is16Bit<typename A::value_type>,
                "dsl: precondition() needs a square matrix of float or double");
  return detail::Internals::make<PreparedPreconditioner>(
      detail::prepare_preconditioner(detail::Internals::term(a), kind));
}

struct Cg;
struct BiCgStab;
struct Gmres;

/// Any of the three methods, perhaps with a guess or a prepared preconditioner.
class KrylovMethod {
 public:
  /// Each method converts to this.
  KrylovMethod(const Cg& method);
  KrylovMethod(const BiCgStab& method);
  KrylovMethod(const Gmres& method);

  /// The same, starting from `guess` instead of 0. No gradient flows to that.
  template <AnyExpression X>
  [[nodiscard]] KrylovMethod from(const X& guess) const {
    static_assert(!detail::is_sparse(X::kind), "dsl: a guess must be dense");
    KrylovMethod method = *this;
    method.settings_.guess = detail::Internals::term(guess);
    return method;
  }

  /// The same, with that preconditioner in place of its own.
  [[nodiscard]] KrylovMethod with(const PreparedPreconditioner& preconditioner) const {
    KrylovMethod method = *this;
    method.settings_.prepared = detail::Internals::term(preconditioner);
    return method;
  }

 private:
  friend struct detail::Internals;

  const detail::KrylovSettings& term() const { return settings_; }

  detail::KrylovSettings settings_;
};

// Each method stops when |b - A x| <= tolerance |b| in every column, or after `max_iterations`, of
// which 0 means 10 n. `from` and `with` are those of `KrylovMethod`.

/// Conjugate gradients, for a symmetric and definite operator.
struct Cg {
  double tolerance = default_tolerance;
  Index max_iterations = 0;
  Preconditioner preconditioner = Preconditioner::none;

  KrylovMethod from(const AnyExpression auto& x0) const { return KrylovMethod(*this).from(x0); }
  KrylovMethod with(const PreparedPreconditioner& p) const { return KrylovMethod(*this).with(p); }
};

/// Stabilized biconjugate gradients, for any operator, in little memory.
struct BiCgStab {
  double tolerance = default_tolerance;
  Index max_iterations = 0;
  Preconditioner preconditioner = Preconditioner::none;

  KrylovMethod from(const AnyExpression auto& x0) const { return KrylovMethod(*this).from(x0); }
  KrylovMethod with(const PreparedPreconditioner& p) const { return KrylovMethod(*this).with(p); }
};

/// Generalized minimal residuals, for any operator. It breaks down less often than `BiCgStab`.
struct Gmres {
  double tolerance = default_tolerance;
  Index max_iterations = 0;
  Preconditioner preconditioner = Preconditioner::none;
  Index restart = 30;  ///< it keeps this many vectors

  KrylovMethod from(const AnyExpression auto& x0) const { return KrylovMethod(*this).from(x0); }
  KrylovMethod with(const PreparedPreconditioner& p) const { return KrylovMethod(*this).with(p); }
};

inline KrylovMethod::KrylovMethod(const Cg& method)
    : settings_{detail::Krylov::cg, method.tolerance, method.max_iterations,
                method.preconditioner} {}
inline KrylovMethod::KrylovMethod(const BiCgStab& method)
    : settings_{detail::Krylov::bicgstab, method.tolerance, method.max_iterations,
                method.preconditioner} {}
inline KrylovMethod::KrylovMethod(const Gmres& method)
    : settings_{detail::Krylov::gmres, method.tolerance, method.max_iterations,
                method.preconditioner, method.restart} {}

namespace detail {

template <class A, class B>
auto iterative_solution(const A& a, const B& b, const KrylovMethod& method,
                        std::shared_ptr<ConvergenceState> convergence) {
  KrylovSettings settings = Internals::term(method);
  settings.convergence = std::move(convergence);
  return Internals::wrap<typename Solution<typename A::value_type, A::kind, B>::type>(
      write_iterative_solve(Internals::term(a), Internals::term(b), std::move(settings)));
}

}  // namespace detail

/// X with `a` X = `b`, by a Krylov method. Throws `ConvergenceError` when it runs, and then changes
/// no target.
template <AnyExpression A, AnyExpression B>
auto solve(const A& a, const B& b, const KrylovMethod& method) {
  return detail::iterative_solution(a, b, method, nullptr);
}

/// The same, with the outcome reported to `convergence`.
template <AnyExpression A, AnyExpression B>
auto solve(const A& a, const B& b, const KrylovMethod& method, const Convergence& convergence) {
  return detail::iterative_solution(a, b, method, detail::Internals::term(convergence));
}

}  // namespace dsl
