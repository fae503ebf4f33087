// The partial LU factorization of one front, with threshold pivoting.
#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "runtime/cpu/blas/blas_calls.hpp"
#include "runtime/cpu/blas/blas_threads.hpp"
#include "runtime/cpu/blas/lapack_calls.hpp"
#include "runtime/solvers/direct/dense_front.hpp"
#include "support/parallel.hpp"

namespace dsl::detail::direct {
namespace {

template <class T>
class LuFront {
  using W = Wide<T>;

 public:
  LuFront(DenseFront<T> front, Index candidates, Node* row_names, Node* col_names)
      : front_(front), candidates_(candidates), row_names_(row_names), col_names_(col_names) {}

  /// Factors what it can of columns [first, last), which all earlier pivots have updated. Returns
  /// where the columns that it refused start. They are up to date too.
  Index factor(Index first, Index last) const {
    if (last - first <= narrow_panel)
      return with_wide_vectors([&] { return factor_panel(first, last); });
    const Index width = last - first > 128 ? 96 : last - first > 32 ? 24 : narrow_panel;
    Index done = first;
    for (Index untried_end = last; done < untried_end;) {
      const Index right = std::min(done + width, untried_end), stop = factor(done, right);
      update(done, stop, right, last);
      for (Index refused = right - 1; refused >= stop; --refused)
        swap_columns(refused, --untried_end);
      done = stop;
    }
    return done;
  }

  /// It takes one pivot at a time, since a row must be up to date to be judged.
  Index factor_by_rook() const {
    Index done = 0;
    for (Index tried = 0; done + tried < candidates_;) {
      swap_columns(done, done + tried);
      if (!find_pivot(done) || !is_large_for_row(done)) {
        ++tried;
        continue;
      }
      with_wide_vectors([&] { eliminate(done, front_.order); });
      ++done;
      tried = 0;
    }
    return done;
  }

  /// Applies the pivots [first, last) to columns [left, right).
  void update(Index first, Index last, Index left, Index right) const {
    if (first == last) return;
    constexpr Index width = front_tile / 2;
    const double work = static_cast<double>((front_.order - first) * (right - left)) *
                        static_cast<double>(last - first);
    parallel_for_workers(ceil_div(right - left, width), workers_for(work / terms_per_operation),
                         Dealing::uneven, [&](int /*worker*/, Index strip, Index end) {
                           for (; strip < end; ++strip) {
                             const Index col = left + strip * width;
                             update_strip(first, last, col, std::min(width, right - col));
                           }
                         });
  }

 private:
  static constexpr Index narrow_panel = 4;
  /// How small a pivot may be, beside the border's entries in its column.
  static constexpr T threshold = std::is_same_v<T, float> ? T{1} / 16 : T{1} / 64;

  [[gnu::always_inline]] FrontProduct<T> product(Index first, Index last, Index bottom, Index left,
                                                 Index cols) const {
    return {front_.at(last, left),
            front_.at(last, first),
            front_.at(first, left),
            bottom - last,
            cols,
            last - first,
            front_.leading,
            1,
            front_.leading};
  }

  void swap_columns(Index one, Index other) const {
    if (one == other) return;
    std::swap_ranges(front_.at(0, one), front_.at(front_.order, one), front_.at(0, other));
    std::swap(col_names_[one], col_names_[other]);
  }

  void swap_rows(Index one, Index other) const {
    for (Index col = 0; col < front_.order; ++col)
      std::swap(*front_.at(one, col), *front_.at(other, col));
    std::swap(row_names_[one], row_names_[other]);
  }

  /// Brings the column's largest candidate to the diagonal, if it is large enough.
  [[gnu::always_inline]] bool find_pivot(Index col) const {
    const T* const column = front_.at(0, col);
    typename W::Vector sizes = {};
    for (Index row = col; row < front_.order; row += W::lanes) {
      const typename W::Vector value = W::at(column + row), size = value < 0 ? -value : value;
      sizes = size > sizes ? size : sizes;
    }
    T largest = 0;
    for (int lane = 0; lane < W::lanes; ++lane) largest = std::max<T>(largest, +sizes[lane]);
    Index best = col;
    T size = std::abs(column[col]);
    for (Index row = col + 1; row < candidates_ && size < largest; ++row) {
      if (std::abs(column[row]) > size) size = std::abs(column[best = row]);
    }
    if (!(size > 0 && size >= threshold * largest)) return false;
    if (best != col) swap_rows(col, best);
    return true;
  }

  bool is_large_for_row(Index pivot) const {
    const T most = std::abs(*front_.at(pivot, pivot)) / threshold;
    for (Index col = pivot + 1; col < front_.order; ++col) {
      if (std::abs(*front_.at(pivot, col)) > most) return false;
    }
    return true;
  }

  /// Applies one pivot to the columns before `last`.
  [[gnu::always_inline]] void eliminate(Index col, Index last) const {
    const Index order = front_.order;
    T* const column = front_.at(0, col);
    const T pivot = column[col];
    for (Index row = col + 1; row < order; row += W::lanes) W::at(column + row) /= pivot;
    for (Index later = col + 1; later < last; ++later) {
      T* const target = front_.at(0, later);
      const T weight = target[col];
      for (Index row = col + 1; row < order; row += W::lanes)
        W::at(target + row) -= W::at(column + row) * weight;
    }
  }

  [[gnu::always_inline]] Index factor_panel(Index first, Index last) const {
    Index col = first;
    for (Index untried_end = last; col < untried_end;) {
      if (find_pivot(col)) {
        eliminate(col++, last);
      } else {
        swap_columns(col, --untried_end);
      }
    }
    return col;
  }

  void update_strip(Index first, Index last, Index left, Index cols) const {
    const FrontProduct<T> whole = product(first, last, front_.order, left, cols);
    if (whole.suits_blas()) return update_by_blas(whole, first, left);
    with_wide_vectors([&] {
      constexpr Index step = 8;
      for (Index top = first; top < last; top += step) {
        const Index bottom = std::min(top + step, last);
        for (Index row = top + 1; row < bottom; ++row) {
          for (Index col = left; col < left + cols; ++col) {
            T rest = *front_.at(row, col);
            for (Index k = top; k < row; ++k) rest -= *front_.at(row, k) * *front_.at(k, col);
            *front_.at(row, col) = rest;
          }
        }
        product(top, bottom, front_.order, left, cols).subtract();
      }
    });
  }

  void update_by_blas(const FrontProduct<T>& strip, Index first, Index left) const {
    const int rows = static_cast<int>(strip.rows), cols = static_cast<int>(strip.cols);
    const int terms = static_cast<int>(strip.terms), leading = static_cast<int>(strip.leading);
    const T one = 1, minus_one = -1;
    const BlasThreads alone(1);
    routine_for<T>(strsm_, dtrsm_)("L", "L", "N", "U", &terms, &cols, &one, front_.at(first, first),
                                   &leading, front_.at(first, left), &leading, 1, 1, 1, 1);
    routine_for<T>(sgemm_, dgemm_)("N", "N", &rows, &cols, &terms, &minus_one, strip.a, &leading,
                                   strip.b, &leading, &one, strip.c, &leading, 1, 1);
  }

  DenseFront<T> front_;
  Index candidates_;
  Node *row_names_, *col_names_;
};

}  // namespace

template <class T>
Index eliminate_lu(DenseFront<T> front, Index candidates, Pivoting pivoting, Node* row_names,
                   Node* col_names) {
  const LuFront<T> lu(front, candidates, row_names, col_names);
  if (pivoting == Pivoting::rook) return lu.factor_by_rook();
  Index done = lu.factor(0, candidates);
  // Later pivots may have filled in a column that was refused.
  if (done > 0 && done < candidates) done = lu.factor(done, candidates);
  lu.update(0, done, candidates, front.order);
  return done;
}

template Index eliminate_lu(DenseFront<float>, Index, Pivoting, Node*, Node*);
template Index eliminate_lu(DenseFront<double>, Index, Pivoting, Node*, Node*);

}  // namespace dsl::detail::direct
