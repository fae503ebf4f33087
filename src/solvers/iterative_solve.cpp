// Writing an iterative solve, and the steps that it becomes.
#include <fmt/format.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cmath>
#include <iterator>

#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "graph/function_table.hpp"
#include "graph/ops/iterative_solves.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/solvers/solver.hpp"
#include "runtime/transfers.hpp"
#include "solvers/krylov/renumbering.hpp"
#include "solvers/linear_operator.hpp"
#include "solvers/preconditioners/approximate_inverse.hpp"

namespace dsl::detail {
namespace {

Kind kind_of(const BoundOperand& operand) {
  return matrix_kind(operand.pattern != nullptr, operand.shape.batch != 1);
}

/// A small system that is solved once does not repay a compile.
Lowering lowering_of_iterations(const StepContext& context, bool is_one_part) {
  constexpr Index compiling_pays_from_values = 1 << 15;
  const auto& call = context.form<SolverCall>();
  if (call.lowering != Lowering::automatic || !call.runs_once) return call.lowering;
  // The planner decides for a formula, whose work may be far more than its parts.
  if (!is_one_part) return Lowering::automatic;
  Index values = 0;
  for (const BoundOperand& operand : context.operands)
    values = saturating_sum(values, element_count(stored_shape(operand)));
  return values < compiling_pays_from_values ? Lowering::library : Lowering::automatic;
}

/// Its operands are a sparse matrix, the solver that asks for it, and itself.
class Preconditioning final : public BoundStep, public Solver {
 public:
  Preconditioning(const StepContext& context, Preconditioner kind)
      : matrix_(operand_as_tensor(context, 0, kind_of(context.operands[0]))),
        kind_(kind),
        limit_(context.limit) {
    context.operands[2].solver() = this;
  }

  void run() override {
    const TransferPurpose purpose("the preconditioner, which the host builds");
    inverse = approximate_inverse(matrix_, kind_);
    if (limit_.is_chosen()) limit_.check(inverse->bytes(), [] { return "the preconditioner"; });
  }
  bool can_be_recorded() const override { return false; }
  Index workspace_bytes() const override { return inverse ? inverse->bytes() : 0; }
  std::vector<std::string> details() const override {
    if (!inverse) return {};
    return {inverse->summary()};
  }

  std::shared_ptr<const ApproximateInverse> inverse;  ///< of the latest run

 private:
  Untyped matrix_;
  Preconditioner kind_;
  MemoryLimit limit_;
};

class Iterating final : public DistributedIteration {
 public:
  Iterating(const StepContext& context, const KrylovSettings& settings,
            const LinearOperator& matrix)
      : settings_(settings),
        options_{.lowering = lowering_of_iterations(context, matrix.is_one_part()),
                 .memory_limit = context.limit.chosen()} {
    const auto tensor = [&](std::size_t place) {
      return operand_as_tensor(context, place, kind_of(context.operands[place]));
    };
    std::vector<Untyped> parts;
    for (const TermPtr& part : matrix.parts()) {
      parts.push_back(operand_as_tensor(context, IterationOperands::first_part + parts.size(),
                                        part->type.kind));
    }
    system_ = {.matrix = matrix.with_parts(parts),
               .transposed = context.form<SolverCall>().transposed,
               .b = tensor(IterationOperands::right_side),
               .guess = tensor(IterationOperands::guess),
               .x = tensor(context.operands.size() - 1)};

    if (settings.prepared) {
      precondition_with(settings.prepared);
    } else if (needs_entries(settings.preconditioner)) {
      preconditioning_ = &dynamic_cast<const Preconditioning&>(
          *context.operands[IterationOperands::preconditioner].solver());
      return;
    } else if (settings.preconditioner == Preconditioner::jacobi) {
      system_.scales = tensor(IterationOperands::preconditioner);
    }
    if (!context.form<SolverCall>().runs_once) renumbered_ = RenumberedSystem::of(system_);
    if (renumbered_) system_ = renumbered_->system();
    bind();
  }

  Iterating(const DistributedSystem& given, const KrylovSettings& settings,
            const LinearOperator& matrix)
      : settings_(settings), options_(given.options) {
    std::vector<Untyped> parts;
    for (const TermPtr& part : std::span(given.operands).subspan(IterationOperands::first_part))
      parts.push_back({part});
    system_ = {.matrix = matrix.with_parts(parts),
               .transposed = given.transposed,
               .b = {given.operands[IterationOperands::right_side]},
               .guess = {given.operands[IterationOperands::guess]},
               .x = {given.x},
               .pretended = given.pretended};
    if (settings.prepared) {
      precondition_with(settings.prepared);
    } else if (settings.preconditioner == Preconditioner::jacobi) {
      system_.scales = {given.operands[IterationOperands::preconditioner]};
    }
    bind();
  }

  void run() override {
    // A hierarchy's patterns depend on the values, so the plans are bound again to each new one.
    if (preconditioning_ != nullptr) {
      precondition_with(preconditioning_->inverse);
      bind();
    }
    if (renumbered_) renumbered_->load();
    solve_->run();
    if (renumbered_) renumbered_->store();
  }

  bool can_be_recorded() const override { return false; }

  Index workspace_bytes() const override {
    return (solve_ ? solve_->bytes() : 0) + (renumbered_ ? renumbered_->bytes() : 0);
  }

  std::vector<std::string> details() const override {
    std::vector<std::string> lines;
    if (settings_.prepared) lines.push_back("with " + settings_.prepared->summary());
    if (renumbered_)
      lines.emplace_back("on unknowns that are renumbered, to keep neighbours close");
    if (solve_) std::ranges::copy(solve_->details(), std::back_inserter(lines));
    return lines;
  }

  std::vector<SolvePhase> phases() const override { return solve_->phases(); }

 private:
  void precondition_with(const std::shared_ptr<const ApproximateInverse>& inverse) {
    system_.preconditioner = [inverse, transposed = system_.transposed](const Untyped& r) {
      return inverse->times(r, transposed);
    };
  }

  void bind() {
    solve_.reset();
    solve_ = std::make_unique<KrylovSolve>(settings_, system_, options_);
  }

  const KrylovSettings& settings_;
  Options options_;
  LinearSystem system_;
  const Preconditioning* preconditioning_ = nullptr;
  std::unique_ptr<RenumberedSystem> renumbered_;
  std::unique_ptr<KrylovSolve> solve_;
};

class KrylovSolver final : public IterativeSolver {
 public:
  KrylovSolver(KrylovSettings settings, LinearOperator matrix, bool has_unknowns)
      : settings_(std::move(settings)), matrix_(std::move(matrix)), has_unknowns_(has_unknowns) {}

  void start_run() const override {
    if (!settings_.convergence) return;
    *settings_.convergence =
        has_unknowns_ ? ConvergenceState() : ConvergenceState{.converged = true, .residual = 0};
  }

  std::unique_ptr<BoundStep> bind_preconditioning(const StepContext& context) const override {
    return std::make_unique<Preconditioning>(context, settings_.preconditioner);
  }
  std::unique_ptr<BoundStep> bind_iteration(const StepContext& context) const override {
    return std::make_unique<Iterating>(context, settings_, matrix_);
  }
  std::size_t fingerprint() const override {
    return boost::hash_value(
        std::tuple(settings_.method, settings_.tolerance, settings_.max_iterations));
  }
  std::unique_ptr<DistributedIteration> bind_iteration(
      const DistributedSystem& system) const override {
    return std::make_unique<Iterating>(system, settings_, matrix_);
  }

 private:
  KrylovSettings settings_;
  LinearOperator matrix_;
  bool has_unknowns_;  ///< or else no step runs
};

void check_settings(const KrylovSettings& settings) {
  const auto check = [](bool holds, std::string_view name, auto value, std::string_view bound) {
    if (!holds) throw Error(fmt::format("solve: {} is {}, and must be {}", name, value, bound));
  };
  check(settings.tolerance >= 0, "tolerance", settings.tolerance, "at least 0");
  check(settings.max_iterations >= 0, "max_iterations", settings.max_iterations, "at least 0");
  check(settings.restart >= 1, "restart", settings.restart, "at least 1");
}

/// `type` is that of a guess or of a preconditioner, and should have so many columns.
void check_fits(std::string_view what, const Type& type, Index cols, const Type& solution) {
  if (type.dtype != solution.dtype) {
    throw Error(fmt::format("solve: the {} is of {}, and the system of {}; types do not mix", what,
                            name_of(type.dtype), name_of(solution.dtype)));
  }
  const Shape& shape = type.shape;
  if (shape.rows != solution.shape.rows || shape.cols != cols ||
      (shape.batch != 1 && shape.batch != solution.shape.batch)) {
    throw ShapeError(fmt::format("solve: the {} is {}, which does not fit a solution of {}", what,
                                 shape_text(shape), shape_text(solution.shape)));
  }
}

}  // namespace

TermPtr write_iterative_solve(const TermPtr& matrix, const TermPtr& b, KrylovSettings settings) {
  const WrittenOperation operation{WrittenOp::iterative_solve, settings.method};
  const Type solution{
      matrix->type.dtype, Kind::batch,
      result_dimensions(operation, std::array{signature_of(*matrix), signature_of(*b)}).shape};
  const Shape& shape = solution.shape;
  check_settings(settings);
  if (settings.guess) check_fits("guess", settings.guess->type, shape.cols, solution);
  if (settings.prepared) {
    check_fits("preconditioner", settings.prepared->type, shape.rows, solution);
    settings.preconditioner = Preconditioner::none;
  }
  const Preconditioner preconditioner = settings.preconditioner;
  check_preconditioner("solve", *matrix, preconditioner);
  if (settings.tolerance == default_tolerance)
    settings.tolerance = solution.dtype == DType::f64 ? 1e-8 : 1e-5;
  if (settings.max_iterations == 0) settings.max_iterations = saturating_product(shape.rows, 10);

  LinearOperator cut(matrix, needs_entries(preconditioner) ? LinearOperator::Cut::nowhere
                                                           : LinearOperator::Cut::where_it_saves);
  const Untyped a{cut.matrix()};
  const Untyped scales =
      preconditioner == Preconditioner::jacobi ? jacobi_scales(cut.diagonal()) : a.number(1);
  std::vector<TermPtr> operands = {a.term, b, nullptr,
                                   settings.guess ? settings.guess : a.number(0).term, nullptr};
  operands.insert(operands.end(), cut.parts().begin(), cut.parts().end());
  const Untyped solver{
      make_argument(solution.dtype, {.identity = new_identity(),
                                     .solver = std::make_shared<KrylovSolver>(
                                         std::move(settings), std::move(cut), !shape.empty())})};
  operands[1 + IterationOperands::solver] = solver.term;
  operands[1 + IterationOperands::preconditioner] =
      needs_entries(preconditioner) ? a.op(WrittenOp::precondition, solver).term : scales.term;
  return apply(operation, std::move(operands));
}

}  // namespace dsl::detail
