#include "solvers/eigenpairs/block_lanczos.hpp"

#include <algorithm>
#include <cmath>
#include <dsl/dsl.hpp>
#include <limits>

#include "api/tensors/tensors.hpp"
#include "solvers/tensors.hpp"

namespace dsl::detail {
namespace {

constexpr double rounding = std::numeric_limits<double>::epsilon();

/// The shapes change with each step, so a kernel would seldom be used twice.
template <class... Expressions>
auto evaluated(const Expressions&... expressions) {
  return eval(without_compiling, expressions...);
}

template <class Target, class Value>
void overwrite(const Target& target, const Value& value) {
  run(without_compiling, assign(target, value));
}

}  // namespace

Index BlockLanczos::capacity_for(Index width) {
  return std::max(5 * width, std::min<Index>(24 * width, 96 + width));
}

BlockLanczos::BlockLanczos(Operator apply, const Block& start)
    : apply_(std::move(apply)),
      width_(start.cols()),
      basis_(Internals::wrap<Matrix<double>>(
          new_tensor({DType::f64, Kind::matrix, {1, capacity_for(width_), start.rows()}},
                     start.device(), Contents::any))),
      projection_(Matrix<double>::zeros(basis_.rows(), basis_.rows())) {
  append(start.clone(), 0);
}

void BlockLanczos::step() {
  if (is_full()) restart();
  const Index own = std::exchange(size_, size_ + width_);
  const Matrix<double> coordinates = append(apply_(latest_), std::exchange(first_coupled_, own));
  overwrite(projection_.block(own, 0, width_, size_), coordinates.block(0, 0, size_, width_).t());
  overwrite(projection_.block(size_, own, width_, width_),
            coordinates.block(size_, 0, width_, width_));
}

// Each pass takes the basis out of `w` and makes the rest orthonormal, while `coordinates` keeps
// the given block equal to [basis, w] times it. One pass does, unless it cancels much.
Matrix<double> BlockLanczos::append(Block w, Index first_coupled) {
  constexpr int most_passes = 8;
  constexpr double most_cancellation = 1e3;  // in squares
  const auto coordinates = Matrix<double>::zeros(size_ + width_, width_);
  Matrix<double> own = coordinates.block(size_, 0, width_, width_);
  overwrite(own, Matrix<double>::identity(width_));
  const auto take_out_rows_from = [&](Index first) {
    const Matrix<double> earlier = rows(first, size_ - first), shares = evaluated(earlier * w);
    overwrite(w, w - earlier.t() * shares);
    const Matrix<double> along = coordinates.block(first, 0, size_ - first, width_);
    overwrite(along, along + shares.to(cpu()) * own);
    return evaluated(sum(square(shares))).value();
  };
  take_out_rows_from(first_coupled);
  for (int pass = 0; pass < most_passes; ++pass) {
    const double taken = take_out_rows_from(0);
    const double scale = evaluated(norm(coordinates.block(0, 0, size_, width_))).value();
    if (normalize(w, own, scale, pass == 0, taken) < most_cancellation) break;
  }
  overwrite(rows(size_, width_), w.t());
  latest_ = w;
  return coordinates;
}

// By the eigenvectors of the Gram matrix, and returns how far the least of its eigenvalues is below
// the largest, or below `taken`. A direction in which `w` holds nothing but rounding gets a random
// vector, which is how the basis leaves an invariant space.
double BlockLanczos::normalize(Block& w, Matrix<double>& coordinates, double scale, bool is_first,
                               double taken) {
  const auto [lazy_squares, lazy_turn] = eigh(evaluated(w.t() * w).to(cpu()));
  const auto [squares, turn] = evaluated(lazy_squares, lazy_turn);
  const auto [turned, weights] =
      evaluated(turn.t() * coordinates, row_norm(turn.t() * coordinates));
  const Vector<double> lengths(squares.clone()), stretches = lengths.clone(),
                                                 fresh = lengths.clone();
  bool needs_fresh = false;
  for (Index i = 0; i < width_; ++i) {
    const double length = std::sqrt(std::max(lengths(i), rounding * lengths(width_ - 1)));
    const bool is_lost = (is_first || length < 0.01) && length * weights(i) <= 8 * rounding * scale;
    stretches(i) = is_lost ? 0 : 1 / length;
    fresh(i) = is_lost ? 1 / std::sqrt(static_cast<double>(w.rows())) : 0;
    needs_fresh = needs_fresh || is_lost;
  }
  w = evaluated(w * evaluated(hadamard(turn, stretches.t())).to(w.device()));
  if (needs_fresh) {
    const auto noise = Block::randn(w.rows(), width_, ++seed_, w.device());
    overwrite(w, w + hadamard(noise, fresh.to(w.device()).t()));
  }
  overwrite(coordinates, where(stretches, turned / stretches, 0));
  if (needs_fresh || lengths(0) <= 0) return std::numeric_limits<double>::infinity();
  return std::max(lengths(width_ - 1), taken) / lengths(0);
}

BlockLanczos::Ritz BlockLanczos::ritz() const {
  const auto [negated, turn] = eigh(-projection_.block(0, 0, size_, size_));
  const auto [values, coordinates, residuals] =
      evaluated(-negated, turn, row_norm((projection_.block(size_, 0, width_, size_) * turn).t()));
  return {{values.data(), values.data() + size_},
          {residuals.data(), residuals.data() + size_},
          coordinates};
}

BlockLanczos::Block BlockLanczos::vectors(const Ritz& ritz) const {
  return evaluated(rows(0, size_).t() *
                   ritz.coordinates.block(0, 0, size_, width_).to(basis_.device()));
}

BlockLanczos::Block BlockLanczos::powered_vectors(const Ritz& ritz) const {
  const Matrix<double> y = ritz.coordinates.block(0, 0, size_, width_);
  const auto values = Vector<double>::view(ritz.values.data(), width_);
  const auto outward = projection_.block(size_, 0, width_, size_) * y / values.t();
  return evaluated(rows(0, size_ + width_).t() * evaluated(vstack(y, outward)).to(basis_.device()));
}

// The best Ritz vectors become the basis. The latest block is coupled to each of them.
void BlockLanczos::restart() {
  const Ritz best = ritz();
  const Index kept = std::max(2 * width_, size_ / 3);
  const Matrix<double> y = best.coordinates.block(0, 0, size_, kept);
  overwrite(rows(0, kept), y.to(basis_.device()).t() * rows(0, size_));
  overwrite(rows(kept, width_), latest_.t());
  projection_ = Matrix<double>::zeros(basis_.rows(), basis_.rows());
  for (Index i = 0; i < kept; ++i) projection_(i, i) = best.values[i];
  size_ = kept;
  first_coupled_ = 0;
}

}  // namespace dsl::detail
