#include "solvers/preconditioners/approximate_inverse.hpp"

#include <fmt/format.h>

#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "dsl/ops/shapes.hpp"
#include "solvers/linear_operator.hpp"
#include "solvers/preconditioners/host_matrix.hpp"
#include "solvers/tensors.hpp"

namespace dsl::detail {
namespace {

class NoPreconditioner final : public ApproximateInverse {
 public:
  using ApproximateInverse::ApproximateInverse;

  Untyped times(const Untyped& r, bool /*transposed*/) const override { return r; }
  Index bytes() const override { return 0; }
  std::string summary() const override { return "no preconditioner"; }
};

class Jacobi final : public ApproximateInverse {
 public:
  explicit Jacobi(const Untyped& matrix)
      : ApproximateInverse(matrix.type()),
        scales_(stored(jacobi_scales(LinearOperator(matrix.term).diagonal()))) {}

  Untyped times(const Untyped& r, bool /*transposed*/) const override {
    return hadamard(scales_, r);
  }
  Index bytes() const override { return bytes_of(scales_); }
  std::string summary() const override { return "Jacobi's preconditioner"; }

 private:
  Untyped scales_;
};

Untyped reshaped_to(const Untyped& a, const Shape& shape) {
  return a.op({WrittenOp::reshape, attr::Reshaping{shape, shape.batch != 1 ? 1 : 0}});
}

/// That of a batch, as the blocks on the diagonal of one matrix.
class OfBlocks final : public ApproximateInverse {
 public:
  OfBlocks(const Type& of_batch, std::shared_ptr<const ApproximateInverse> whole)
      : ApproximateInverse(of_batch), whole_(std::move(whole)) {}

  Untyped times(const Untyped& r, bool transposed) const override {
    const auto& [batch, rows, cols] = r.shape();
    return reshaped_to(whole_->times(reshaped_to(r, {1, batch * rows, cols}), transposed),
                       r.shape());
  }
  Index bytes() const override { return whole_->bytes(); }
  std::string summary() const override { return whole_->summary(); }

 private:
  std::shared_ptr<const ApproximateInverse> whole_;
};

/// Of a sparse batch that is in memory.
Untyped as_diagonal_blocks(const Untyped& batch) {
  const Index members = batch.shape().batch, entries = batch.term->array.pattern->entries();
  const TermPtr identity = sparse_identity(
      {batch.type().dtype, Kind::sparse, {1, members, members}}, batch.term->array.device);
  const Untyped pattern{write_kron(identity, batch.op({WrittenOp::slice, attr::Member{0}}).term)};
  return reshaped_to(batch.op({WrittenOp::values, attr::Entries{entries}}),
                     {1, members * entries, 1})
      .op({WrittenOp::relabel, Kind::vector})
      .op({WrittenOp::with_values, attr::Entries{members * entries}}, pattern);
}

}  // namespace

void check_preconditioner(std::string_view call, const Term& matrix, Preconditioner kind) {
  if (!needs_entries(kind)) return;
  if (matrix.distribution.any()) {
    throw Error(fmt::format("{}: a distributed operator takes only Jacobi's preconditioner", call));
  }
  if (is_sparse(matrix.type.kind)) return;
  throw Error(fmt::format(
      "{}: the {} preconditioner needs a sparse operator, and {} is dense; use jacobi, or "
      "`.with(precondition(S, kind))` for a sparse S that is near it",
      call, kind == Preconditioner::incomplete ? "incomplete" : "multigrid",
      name_or(matrix, "this one")));
}

Untyped jacobi_scales(const Untyped& diagonal) {
  const Untyped scales = (diagonal.number(1) / diagonal).map(Function::finite_part);
  return where(scales, scales, 1.0);
}

std::shared_ptr<const ApproximateInverse> approximate_inverse(const Untyped& matrix,
                                                              Preconditioner kind) {
  if (kind == Preconditioner::none || matrix.shape().empty())
    return std::make_shared<NoPreconditioner>(matrix.type());
  if (kind == Preconditioner::jacobi) return std::make_shared<Jacobi>(matrix);
  const Untyped a = stored(matrix);
  if (a.type().kind == Kind::sparse_batch && a.shape().batch == 1)
    return approximate_inverse(a.op({WrittenOp::slice, attr::Member{0}}), kind);
  if (is_batch(a.type().kind))
    return std::make_shared<OfBlocks>(
        a.type(), approximate_inverse(stored(as_diagonal_blocks(a), without_compiling), kind));
  const Home home{a.type(), a.term->array.device};
  const HostMatrix on_host(a);
  return kind == Preconditioner::incomplete ? incomplete_factors(on_host, home)
                                            : multigrid(on_host, home);
}

std::shared_ptr<const ApproximateInverse> prepare_preconditioner(const TermPtr& matrix,
                                                                 Preconditioner kind) {
  const Shape& shape = matrix->type.shape;
  if (shape.rows != shape.cols) {
    throw ShapeError(fmt::format("precondition: {} is {}x{}; the matrix must be square",
                                 name_or(*matrix, "the operand"), shape.rows, shape.cols));
  }
  check_preconditioner("precondition", *matrix, kind);
  return approximate_inverse({matrix}, kind);
}

}  // namespace dsl::detail
