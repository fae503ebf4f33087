#include "graph/sizes/distribution.hpp"

#include <boost/container/small_vector.hpp>

#include "dsl/errors.hpp"

namespace dsl::detail {
namespace {

/// A dense one, such as `Q * K.t()`, has rows and columns from other ranks. Only a mask computes
/// it.
bool is_two_sided(const Distribution& of) { return of.rows != nullptr && of.cols != nullptr; }

class DistributionRules {
 public:
  DistributionRules(const OperandCheck& check, const Shape& result)
      : check_(check), result_(result), a_(check.operands.front()) {}

  Distribution of_result() const {
    switch (check_.operation.op) {
      case WrittenOp::map:
      case WrittenOp::mask:
      case WrittenOp::mask_out: return of_elementwise(is_sparse(kind()));
      case WrittenOp::cast:
      case WrittenOp::detach: return a_.distribution;
      case WrittenOp::relabel: return kind() == Kind::scalar ? Distribution() : plain();
      case WrittenOp::dropout:
      case WrittenOp::dense:
      case WrittenOp::ones_like:
      case WrittenOp::as_written:
      case WrittenOp::tril:
      case WrittenOp::triu: return plain();
      case WrittenOp::slice:
      case WrittenOp::batch_sum: return one_sided(plain());
      case WrittenOp::transpose:
        return a_.distribution.is_diagonal ? plain() : mirrored(a_.distribution);
      case WrittenOp::diag: return {a_.distribution.rows, nullptr, true};
      case WrittenOp::diagonal: return of_diagonal();

      case WrittenOp::dot: return of_total(of_elementwise(is_any_sparse()));
      case WrittenOp::sum:
      case WrittenOp::mean:
      case WrittenOp::max:
      case WrittenOp::min:
      case WrittenOp::norm: return of_total(plain());
      case WrittenOp::row_sum: return of_row_sums(plain());
      case WrittenOp::col_sum: return mirrored(of_row_sums(mirrored(plain())));
      case WrittenOp::row_max:
      case WrittenOp::row_norm: return is_sparse(a_.kind) ? by_rows() : of_row_sums(plain());
      case WrittenOp::softmax:
      case WrittenOp::log_softmax:
      case WrittenOp::split_cols:
      case WrittenOp::concat_cols: return by_rows();
      case WrittenOp::take_cols: return is_sparse(a_.kind) ? unsupported() : of_whole_rows();
      case WrittenOp::hstack: return is_any_sparse() ? unsupported() : of_whole_rows();
      case WrittenOp::block:
      case WrittenOp::paste: return of_part();

      case WrittenOp::product: return of_product(a_, check_.operands[1]);
      case WrittenOp::iterative_solve: return of_solution();
      case WrittenOp::grad: return check_.operands.back().distribution;
      default: return unsupported();
    }
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const { throw Error(check_.describe(cause)); }

  [[noreturn]] Distribution unsupported() const {
    refuse(
        "it does not support distributed operands. Take this rank's rows with local(), or all of "
        "them with all_gather()");
  }

  Kind kind() const {
    boost::container::small_vector<Kind, 4> kinds;
    for (const Signature& operand : check_.operands) kinds.push_back(operand.kind);
    return result_kind(check_.operation, {kinds.data(), kinds.size()});
  }

  bool is_any_sparse() const {
    return std::ranges::any_of(check_.operands,
                               [](const Signature& of) { return is_sparse(of.kind); });
  }

  Distribution plain() const { return {a_.distribution.rows, a_.distribution.cols}; }

  const Partitioning* common(const Partitioning* x, const Partitioning* y) const {
    if (x != nullptr && y != nullptr && *x != *y)
      check_.misfit("they are distributed by different partitions");
    return x != nullptr ? x : y;
  }

  Distribution one_sided(const Distribution& of) const {
    if (is_two_sided(of)) {
      refuse(
          "a dense matrix whose rows and columns are both distributed can only be masked. Mask it, "
          "or multiply by its factors one at a time");
    }
    return of;
  }

  Distribution of_total(const Distribution& terms) const {
    one_sided(terms);
    return {};
  }

  Distribution by_rows() const {
    if (one_sided(plain()).cols != nullptr)
      refuse("it needs whole rows, and the columns of its operand are distributed");
    return plain();
  }

  Distribution of_elementwise(bool is_sparse_result) const {
    Distribution joined;
    bool has_sparse_rows = false, has_sparse_columns = false;
    for (const Signature& operand : check_.operands) {
      // A single row broadcasts, from whichever rank has it.
      const Distribution& own = operand.distribution;
      const bool is_total = check_.operation.op == WrittenOp::dot;
      if (is_total || operand.shape.rows == result_.rows)
        joined.rows = common(joined.rows, own.rows);
      if (is_total || operand.shape.cols == result_.cols)
        joined.cols = common(joined.cols, own.cols);
      has_sparse_rows |= is_sparse(operand.kind) && own.rows != nullptr;
      has_sparse_columns |= is_sparse(operand.kind) && own.cols != nullptr;
    }
    if (has_sparse_rows && has_sparse_columns) {
      refuse(
          "one is a distributed sparse matrix and another is the transpose of one, whose entries "
          "are on other ranks");
    }
    if (!is_sparse_result) return joined;
    return has_sparse_columns || joined.rows == nullptr ? Distribution{.cols = joined.cols}
                                                        : Distribution{.rows = joined.rows};
  }

  Distribution of_diagonal() const {
    if (a_.shape.rows != a_.shape.cols) refuse("a distributed matrix must be square");
    return {.rows = common(a_.distribution.rows, a_.distribution.cols)};
  }

  /// A square sparse matrix has its rows' partition for its columns too.
  static bool is_square_and_sparse(const Signature& of) {
    return is_sparse(of.kind) && of.shape.rows == of.shape.cols;
  }

  Distribution of_row_sums(const Distribution& of) const {
    return {.rows = one_sided(of).cols != nullptr && is_square_and_sparse(a_) ? of.cols : of.rows};
  }

  Distribution of_whole_rows() const {
    Distribution joined;
    for (const Signature& operand : check_.operands) {
      if (operand.distribution.cols != nullptr) unsupported();
      joined.rows = common(joined.rows, operand.distribution.rows);
    }
    return joined;
  }

  Distribution of_part() const {
    const Distribution whole = one_sided(plain());
    const Shape& part = check_.operation.op == WrittenOp::paste ? check_.b() : result_;
    if (is_sparse(a_.kind) || (whole.rows != nullptr && part.rows != a_.shape.rows) ||
        (whole.cols != nullptr && part.cols != a_.shape.cols))
      refuse("a part of a distributed matrix must be dense, and have all its rows; use local()");
    return whole;
  }

  Distribution of_product(const Signature& a, const Signature& b) const {
    const Distribution left = one_sided(a.distribution), right = one_sided(b.distribution);
    if (is_sparse(a.kind) && is_sparse(b.kind)) return of_scaling(a, b);
    if (!is_sparse(b.kind)) return of_product(a, left, right);
    return mirrored(of_product(b, mirrored(right), mirrored(left)));
  }

  /// The right factor is dense.
  Distribution of_product(const Signature& a, const Distribution& left,
                          const Distribution& right) const {
    if (left.rows != nullptr && (is_sparse(a.kind) || right.rows == nullptr))
      return {left.rows, right.cols};
    const Partitioning* const inner = common(left.cols, right.rows);
    if (inner == nullptr) return {nullptr, right.cols};
    if (left.rows != nullptr || right.cols != nullptr) {
      refuse(
          "each rank would need all of one distributed factor. Make the other one sparse, or "
          "replicate this one with all_gather()");
    }
    return {.rows = is_square_and_sparse(a) ? inner : nullptr};
  }

  /// Of two sparse factors.
  Distribution of_scaling(const Signature& a, const Signature& b) const {
    const Distribution &left = a.distribution, &right = b.distribution;
    if (left.is_diagonal && right.cols == nullptr) return {.rows = common(left.rows, right.rows)};
    if (left.is_diagonal) return {.cols = right.cols};
    if (right.is_diagonal) return left.any() ? plain() : Distribution{.cols = right.rows};
    refuse(
        "distributed sparse matrices are not multiplied by each other. Apply them to a dense "
        "operand one at a time, as in A * (B * X)");
  }

  Distribution of_solution() const {
    if (check_.get<Krylov>() == Krylov::gmres)
      refuse("Gmres does not support distributed operands; use Cg or BiCgStab");
    const Partitioning* const rows = common(a_.distribution.rows, a_.distribution.cols);
    const Distribution& b = check_.operands[1].distribution;
    if (rows == nullptr || b.cols != nullptr)
      refuse("in a distributed system, the rows of the operator must be distributed");
    return {.rows = common(rows, b.rows)};
  }

  const OperandCheck& check_;
  const Shape& result_;
  const Signature& a_;
};

}  // namespace

Distribution result_distribution(const OperandCheck& check, const Shape& result) {
  const auto is_distributed = [](const Signature& of) { return of.distribution.any(); };
  if (std::ranges::none_of(check.operands, is_distributed)) return {};
  return DistributionRules(check, result).of_result();
}

}  // namespace dsl::detail
