// The kernels that are not generated for a plan: those that are built in, and vendors' routines.
// Each takes its operands, and then its results.
#pragma once

#include <optional>
#include <variant>

#include "dsl/options.hpp"
#include "graph/operation.hpp"
#include "graph/row_program.hpp"
#include "graph/semiring.hpp"
#include "graph/sizes/extent.hpp"

namespace dsl::detail {

/// The primitives that a sweep is made of, each as a kernel for any shapes and strides.
namespace built_in {

struct Map {
  Function function = Function::copy;
};
struct Convert {};
struct Sample {};
struct Realign {};
struct Densify {};

/// Combines each entry of a sparse part into the entry of the result that its index map names.
struct Paste {
  Function function = Function::copy;
};

/// Copies a sparse part into the block of the result that has this corner.
struct PlaceEntries {
  Extent row, col;
};

/// Its first operand has a pattern with at most one entry (e, i) in each row. Row i is copied to
/// row e, or the other way if it `puts`. The two may be stored in different types.
struct CopyRows {
  bool puts = false;
  bool adds = false;  ///< to what the row holds
};

/// Its operands are positions, and for noise a key.
struct Generate {
  bool is_noise = false;
};

struct Total {
  Monoid monoid = Monoid::sum;
};
struct AlongRows {
  RowProgram program;
};

/// Its result has a `prelude::TopList` for each row.
struct RowTop {};

/// Down the columns or across the batch, where neighbouring results read neighbouring elements.
struct SumAcross {
  Axis axis = Axis::column;
};

/// Dense or sparse times dense, at the positions that the result stores.
struct Product {};
/// `a * b.t()`, both dense, at the result's pattern.
struct SampledDots {};

/// A product over a semiring, at the positions that the result stores. If it `chooses`, it is an
/// ordinary product of some terms, and three keys follow its factors.
struct SemiringProduct {
  Choice choice;
  bool chooses = false;
  bool empty_is_zero = false;  ///< in place of the monoid's identity
};

/// Word `word` of `words`, of `a * b` less a third operand.
struct Residual {
  int word = 0, words = 1;
};

}  // namespace built_in

using BuiltIn =
    std::variant<built_in::Map, built_in::Convert, built_in::Sample, built_in::Realign,
                 built_in::Densify, built_in::Paste, built_in::PlaceEntries, built_in::CopyRows,
                 built_in::Generate, built_in::Total, built_in::AlongRows, built_in::RowTop,
                 built_in::SumAcross, built_in::Product, built_in::SampledDots,
                 built_in::SemiringProduct, built_in::Residual>;

/// A dense product, through BLAS or cuBLAS.
struct BlasCall {
  bool by_vector = false;
};

/// `s.t() * x` on the CPU, without the transposed pattern: each row of `s` is added into the
/// result.
struct ScatteredProduct {
  SemiringTerms terms;
};

enum class CusparseCall : std::uint8_t { sddmm, spmm, spmv };

struct SparseBySparse {
  enum class Method : std::uint8_t {
    by_rows,
    by_dots,      ///< of the rows of `a` and `b`, at the result's pattern
    summed_dots,  ///< the sum of those at a third operand's pattern, weighted by its values
  };

  Method method = Method::by_rows;
  bool all_terms = false;    ///< the result's pattern has a place for every term
  bool by_cusparse = false;  ///< and by rows if that fails
  std::optional<built_in::SemiringProduct> semiring = {};  ///< only by rows
};

/// One of the operations of graph/ops/decompositions.hpp, through LAPACK or cuSOLVER.
struct Decomposition {
  enum class Routine : std::uint8_t { qr, eigh, svd, det };

  Routine routine = Routine::qr;
  bool vectors = false;
};

/// One of the operations of graph/factorizations.hpp, through LAPACK, or cuSOLVER and cuBLAS.
struct Factorization {
  enum class Routine : std::uint8_t { cholesky, lu, substitute, lu_solve, lu_inverse, lu_logdet };

  bool has_codes() const { return routine == Routine::cholesky || routine == Routine::lu; }
  bool has_right_side() const {
    return routine == Routine::substitute || routine == Routine::lu_solve;
  }

  Routine routine = Routine::cholesky;
  bool transposed = false;
};

/// A step that makes a `Solver`, or has one do its work.
struct SolverCall {
  enum class Routine : std::uint8_t { cholesky, lu, solve, logdet, precondition, iterate };

  /// It iterates, or finds out only as it runs how much memory it needs.
  bool may_throw() const { return routine != Routine::solve && routine != Routine::logdet; }

  Routine routine = Routine::solve;
  bool transposed = false;
  Lowering lowering = Lowering::automatic;  ///< of the plans that it runs
  bool runs_once = false;
};

}  // namespace dsl::detail
