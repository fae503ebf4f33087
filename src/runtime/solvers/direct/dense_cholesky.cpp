// The partial Cholesky factorization of one front.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>

#include "runtime/cpu/blas/blas_calls.hpp"
#include "runtime/cpu/blas/blas_threads.hpp"
#include "runtime/solvers/direct/dense_front.hpp"
#include "support/parallel.hpp"

template <class T>
using SyrkCall = void(const char*, const char*, const int*, const int*, const T*, const T*,
                      const int*, const T*, T*, const int*, std::size_t, std::size_t);

extern "C" {
SyrkCall<float> ssyrk_;
SyrkCall<double> dsyrk_;
}

namespace dsl::detail::direct {
namespace {

template <class T>
class CholeskyFront {
  using W = Wide<T>;

 public:
  explicit CholeskyFront(DenseFront<T> front) : front_(front) {}

  /// Factors columns [first, last), which all earlier ones have updated. Returns where it stopped.
  Index factor(Index first, Index last) const {
    if (last - first <= narrow_panel)
      return with_wide_vectors([&] { return factor_panel(first, last); });
    const Index middle = first + ceil_div((last - first) / 2, narrow_panel) * narrow_panel;
    if (const Index stop = factor(first, middle); stop < middle) return stop;
    update(first, middle, last);
    return factor(middle, last);
  }

  /// Subtracts the products of columns [first, middle) from columns [middle, last).
  void update(Index first, Index middle, Index last) const {
    const Index rows = front_.order - middle, cols = last - middle, terms = middle - first;
    const Index down = ceil_div(rows, front_tile), across = ceil_div(cols, front_tile);
    const double work = static_cast<double>(rows * cols) * static_cast<double>(terms);
    parallel_for_workers(
        down * across, workers_for(work / terms_per_operation), Dealing::uneven,
        [&](int /*worker*/, Index tile, Index end) {
          for (; tile < end; ++tile) {
            const Index top = middle + tile % down * front_tile,
                        left = middle + tile / down * front_tile;
            if (top < left) continue;
            update_tile(product(top, std::min(front_tile, front_.order - top), left,
                                std::min(front_tile, last - left), first, terms));
          }
        });
  }

 private:
  static constexpr Index narrow_panel = 32;

  [[gnu::always_inline]] FrontProduct<T> product(Index top, Index rows, Index left, Index cols,
                                                 Index first, Index terms) const {
    return {front_.at(top, left),
            front_.at(top, first),
            front_.at(left, first),
            rows,
            cols,
            terms,
            front_.leading,
            front_.leading,
            1};
  }

  [[gnu::always_inline]] Index factor_panel(Index first, Index last) const {
    const Index order = front_.order;
    for (Index left = first; left < last; left += 4) {
      const Index right = std::min(left + 4, last), top = left / W::lanes * W::lanes;
      if (left > first)
        product(top, order - top, left, right - left, first, left - first).subtract();
      for (Index col = left; col < right; ++col) {
        T* const column = front_.at(0, col);
        T pivot = column[col];
        for (Index k = left; k < col; ++k) pivot -= *front_.at(col, k) * *front_.at(col, k);
        if (!(pivot > 0 && pivot <= std::numeric_limits<T>::max())) return col;
        const T root = std::sqrt(pivot);
        for (Index row = top; row < order; row += W::lanes) {
          typename W::Vector rest = W::at(column + row);
          for (Index k = left; k < col; ++k) rest -= W::at(front_.at(row, k)) * *front_.at(col, k);
          W::at(column + row) = rest / root;
        }
      }
    }
    return last;
  }

  static void update_tile(const FrontProduct<T>& tile) {
    const bool on_diagonal = tile.a == tile.b;
    if (tile.suits_blas()) return update_by_blas(tile, on_diagonal);
    with_wide_vectors([&] {
      for (Index col = 0; col < tile.cols; col += 4) {
        const Index skipped = on_diagonal ? col / W::lanes * W::lanes : 0;
        FrontProduct<T> strip = tile;
        strip.c += skipped + col * tile.leading;
        strip.a += skipped;
        strip.b += col;
        strip.rows -= skipped;
        strip.cols = std::min<Index>(4, tile.cols - col);
        strip.subtract();
      }
    });
  }

  static void update_by_blas(const FrontProduct<T>& tile, bool on_diagonal) {
    const int cols = static_cast<int>(tile.cols), terms = static_cast<int>(tile.terms);
    const int leading = static_cast<int>(tile.leading), square = on_diagonal ? cols : 0;
    const int below = static_cast<int>(tile.rows) - square;
    const T one = 1, minus_one = -1;
    const BlasThreads alone(1);
    if (on_diagonal) {
      routine_for<T>(ssyrk_, dsyrk_)("L", "N", &cols, &terms, &minus_one, tile.a, &leading, &one,
                                     tile.c, &leading, 1, 1);
    }
    if (below == 0) return;
    routine_for<T>(sgemm_, dgemm_)("N", "T", &below, &cols, &terms, &minus_one, tile.a + square,
                                   &leading, tile.b, &leading, &one, tile.c + square, &leading, 1,
                                   1);
  }

  DenseFront<T> front_;
};

}  // namespace

template <class T>
Index eliminate_cholesky(DenseFront<T> front, Index pivots) {
  const CholeskyFront<T> cholesky(front);
  const Index done = cholesky.factor(0, pivots);
  if (done == pivots) cholesky.update(0, pivots, front.order);
  return done;
}

template Index eliminate_cholesky(DenseFront<float>, Index);
template Index eliminate_cholesky(DenseFront<double>, Index);

}  // namespace dsl::detail::direct
