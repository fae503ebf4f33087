// Lanczos's method on blocks of vectors, with full reorthogonalization and thick restarts (Wu and
// Simon, 2000). A block of p vectors finds an eigenvalue that is repeated up to p times.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "dsl/dense.hpp"

namespace dsl::detail {

/// Finds the largest eigenvalues of a symmetric operator, whose norm must be within 1e100 of 1.
class BlockLanczos {
 public:
  using Block = Matrix<double>;
  using Operator = std::function<Block(const Block&)>;

  /// How many vectors it keeps for blocks of this width. The operator's order must be at least
  /// twice as large.
  static Index capacity_for(Index width);

  /// It starts from the columns of `start`, which need not be orthogonal.
  BlockLanczos(Operator apply, const Block& start);

  /// Applies the operator to one block.
  void step();
  /// Whether the next step will restart.
  bool is_full() const { return size_ + 2 * width_ > basis_.rows(); }

  /// The eigenpairs of the operator's projection, largest first.
  struct Ritz {
    std::vector<double> values;
    std::vector<double> residuals;  ///< the length of each
    Matrix<double> coordinates;     ///< on the host, as columns
  };
  Ritz ritz() const;

  /// The vectors of the first `width` pairs.
  Block vectors(const Ritz& ritz) const;
  /// The same after one more step of the power method, which needs no product. They are not quite
  /// orthonormal.
  Block powered_vectors(const Ritz& ritz) const;

 private:
  Matrix<double> rows(Index first, Index count) const {
    return basis_.block(first, 0, count, basis_.cols());
  }
  /// Adds a block to the basis, and returns the coordinates of `w` in it.
  Matrix<double> append(Block w, Index first_coupled);
  double normalize(Block& w, Matrix<double>& coordinates, double scale, bool is_first,
                   double taken);
  void restart();

  Operator apply_;
  Index width_;
  Matrix<double> basis_;       ///< as rows: `size_` of them, and then `latest_`
  Block latest_;               ///< the block that the operator has not been applied to
  Matrix<double> projection_;  ///< on the host: its lower triangle, and the rows of `latest_`
  Index size_ = 0;
  Index first_coupled_ = 0;  ///< the product of `latest_` lies along no earlier row
  std::uint64_t seed_ = 0;
};

}  // namespace dsl::detail
