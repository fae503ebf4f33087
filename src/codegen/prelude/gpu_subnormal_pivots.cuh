// The vendor's routines may multiply by a pivot's reciprocal, which overflows if the pivot is
// subnormal. These kernels follow them, and do the rare matrix that has one again, by division.
#pragma once

#include "codegen/prelude/gpu_factorization.cuh"

namespace dsl::detail::prelude {

template <class T>
inline bool has_subnormal_pivot(const BuiltInOperand& factor, long k) {
  constexpr T least_normal = T(sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022);
  for (long j = 0; j < factor.cols; ++j) {
    const T size = math::abs(read<T>(factor, k, j, j));
    if (size > 0 && size < least_normal) return true;
  }
  return false;
}

// A warp factors matrix k of `from` into `to`, as far as the first pivot that is 0 or NaN.
template <class T>
inline void eliminate_by_division(const FactorizationArguments& args, long k) {
  const long n = args.to.cols;
  const auto a = [&](long i, long j) -> T& {
    return ((T*)args.to.at.data)[offset_of(args.to.at, k, i, j)];
  };
  for (long i = Warp::lane(); i < n; i += Warp::size) {
    for (long j = 0; j < n; ++j) {
      const T x = read<T>(args.from, k, i, j);
      a(i, j) = x == x ? x : T(0);  // as `load_lu` did
    }
  }
  if (Warp::leads()) args.infos[k] = 0;
  for (long column = 0; column < n; ++column) {
    Warp::sync();
    long best = column;
    for (long i = column + 1; i < n; ++i)
      best = math::abs(a(i, column)) > math::abs(a(best, column)) ? i : best;
    Warp::sync();
    if (Warp::leads() && args.pivot_bytes == 8) ((long*)args.pivots)[k * n + column] = best + 1;
    if (Warp::leads() && args.pivot_bytes == 4) ((int*)args.pivots)[k * n + column] = int(best + 1);
    for (long j = Warp::lane(); j < n; j += Warp::size) {
      const T displaced = a(column, j);
      a(column, j) = a(best, j);
      a(best, j) = displaced;
    }
    Warp::sync();
    if (!(math::abs(a(column, column)) > 0)) return;
    for (long i = column + 1 + Warp::lane(); i < n; i += Warp::size) {
      const T multiple = a(i, column) /= a(column, column);
      for (long j = column + 1; j < n; ++j) a(i, j) = math::fma(-multiple, a(column, j), a(i, j));
    }
  }
}

// Each thread looks at a matrix, and then its whole warp takes those that need it.
template <class T>
inline void redo_lu(const FactorizationArguments& args) {
  for (long first = thread_number() - Warp::lane(); first < args.to.batch;
       first += thread_count()) {
    const long own = first + Warp::lane();
    unsigned wanted =
        __ballot_sync(Warp::mask(), own < args.to.batch && has_subnormal_pivot<T>(args.to, own));
    Warp::sync();
    for (long k = first; wanted != 0; ++k, wanted /= 2) {
      if (wanted % 2 != 0) eliminate_by_division<T>(args, k);
    }
  }
}

// One column of `to`, and the factor in `lu` that it is solved with.
template <class T>
struct SolvedColumn {
  T& operator[](long i) const { return ((T*)args.to.at.data)[offset_of(args.to.at, k, i, j)]; }

  // With the lower or upper triangle of the factor as it is stored, or of its transpose.
  void substitute(bool lower, bool transposed, bool unit_diagonal) const {
    const long n = args.to.rows;
    for (long step = 0; step < n; ++step) {
      const long i = lower ? step : n - 1 - step;
      T rest = (*this)[i];
      for (long known = lower ? 0 : i + 1; known < (lower ? i : n); ++known) {
        const T t = transposed ? read<T>(args.lu, k, known, i) : read<T>(args.lu, k, i, known);
        rest = math::fma(-t, (*this)[known], rest);
      }
      (*this)[i] = unit_diagonal ? rest : rest / read<T>(args.lu, k, i, i);
    }
  }

  const FactorizationArguments& args;
  long k, j;
};

enum class Solve { triangle, transposed_triangle, lu, transposed_lu, inverse };

// A thread takes each column of `to`. The right-hand sides are in `from`.
template <class T, Solve Kind>
inline void redo_solve(const FactorizationArguments& args) {
  for (long n = thread_number(); n < args.to.batch * args.to.cols; n += thread_count()) {
    const SolvedColumn<T> x{args, n / args.to.cols, n % args.to.cols};
    if (!has_subnormal_pivot<T>(args.lu, x.k)) continue;
    for (long i = 0; i < args.to.rows; ++i) {
      const bool permutes = Kind == Solve::lu || Kind == Solve::inverse;
      const long row = permutes ? original_row<T>(args.lu, x.k, i) : i;
      x[i] = Kind == Solve::inverse ? T(row == x.j) : read<T>(args.from, x.k, row, x.j);
    }
    if constexpr (Kind == Solve::triangle || Kind == Solve::transposed_triangle) {
      x.substitute(Kind == Solve::triangle, Kind != Solve::triangle, false);
    } else {
      // An LU is stored transposed. Its L has the unit diagonal.
      constexpr bool forward = Kind != Solve::transposed_lu;
      x.substitute(true, forward, forward);
      x.substitute(false, forward, !forward);
    }
  }
}

}  // namespace dsl::detail::prelude
