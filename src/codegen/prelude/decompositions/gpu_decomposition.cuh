// What comes before and after the vendor's routines, so that they compute what
// graph/ops/decompositions.hpp asks for. The routines see only finite numbers, scaled by powers of
// two to where their squares are safe.
#pragma once

#include "codegen/prelude/decompositions/decomposition_codes.hpp"
#include "codegen/prelude/decompositions/wide_product.hpp"
#include "codegen/prelude/gpu_factorization.cuh"

namespace dsl::detail::prelude {

// For each row, its largest magnitude, or NaN if it is not finite.
template <class T>
inline T* row_sizes(const DecompositionArguments& args, long k) {
  return (T*)args.row_sizes + k * args.a.rows;
}

template <class T>
inline T unit_of_matrix(const DecompositionArguments& args, long k) {
  return ((const T*)args.units)[k];
}

template <class T>
inline void measure_rows(const DecompositionArguments& args) {
  for_rows(args.a, [&](long k, long i) {
    T largest = 0;
    for (long j = Warp::lane(); j < (args.is_symmetric ? i + 1 : args.a.cols); j += 32) {
      const T x = read<T>(args.a, k, i, j);
      largest = math::maximum(largest, math::abs(x) + x * 0);
    }
    largest = Warp::reduce<Max>(largest);
    if (Warp::leads()) row_sizes<T>(args, k)[i] = largest;
  });
}

// A warp to each matrix.
template <class T>
inline void measure_matrices(const DecompositionArguments& args) {
  for (long k = thread_number() / 32; k < args.a.batch; k += thread_count() / 32) {
    T largest = 0;
    for (long i = Warp::lane(); i < args.a.rows; i += 32)
      largest = math::maximum(largest, row_sizes<T>(args, k)[i]);
    largest = Warp::reduce<Max>(largest);
    if (!Warp::leads()) continue;
    ((T*)args.units)[k] = math::binade(largest);
    args.codes[k] = largest == largest ? 0 : not_finite;
  }
}

template <class T>
inline void load_scaled(const DecompositionArguments& args) {
  fill_with<T>(args.to, [&](long k, long i, long j) {
    if (args.codes[k] != 0) return T(0);
    const bool mirrors = args.is_symmetric && j > i;
    return read<T>(args.a, k, mirrors ? j : i, mirrors ? i : j) / unit_of_matrix<T>(args, k);
  });
}

template <class T>
inline T* column_exponents(const DecompositionArguments& args, long k) {
  return (T*)args.column_exponents + k * args.a.cols;
}

// Of a square matrix, so that there is a warp to each column.
template <class T>
inline void measure_columns(const DecompositionArguments& args) {
  for_rows(args.a, [&](long k, long j) {
    T least = most_column_exponent<T>();
    for (long i = Warp::lane(); i < args.a.rows; i += 32) {
      const T of_row = row_exponent(row_sizes<T>(args, k)[i]);
      least = math::minimum(least, column_exponent_allowed_by(read<T>(args.a, k, i, j), of_row));
    }
    least = Warp::reduce<Min>(least);
    if (Warp::leads()) column_exponents<T>(args, k)[j] = least;
  });
}

template <class T>
inline void load_equilibrated(const DecompositionArguments& args) {
  fill_with<T>(args.to, [&](long k, long i, long j) {
    if (args.codes[k] != 0) return T(0);
    const T exponent = row_exponent(row_sizes<T>(args, k)[i]) + column_exponents<T>(args, k)[j];
    return times_power_of_two(read<T>(args.a, k, i, j), exponent);
  });
}

template <class T>
inline void judge_convergence(const DecompositionArguments& args) {
  for_matrices(args.a, [&](long k) {
    if (args.codes[k] == 0 && args.infos[k] != 0) args.codes[k] = not_converged;
  });
}

// Sets `to` to `value(k, i, j)`, or to NaN for a matrix that failed.
template <class T, class Value>
inline void store_result(const DecompositionArguments& args, Value value) {
  fill_with<T>(args.to, [&](long k, long i, long j) {
    return args.codes[k] != 0 ? failed_value<T>() : value(k, i, j);
  });
}

template <class T>
inline void store_values(const DecompositionArguments& args) {
  store_result<T>(args, [&](long k, long i, long j) {
    return read<T>(args.from, k, i, j) * unit_of_matrix<T>(args, k);
  });
}

template <class T>
inline void store_vectors(const DecompositionArguments& args) {
  store_result<T>(args, [&](long k, long i, long j) { return read<T>(args.from, k, i, j); });
}

// The signs of R's diagonal take the place of the rows' sizes, and outlast R.
template <class T>
inline void store_r(const DecompositionArguments& args) {
  store_result<T>(args, [&](long k, long i, long j) {
    if (j < i) return T(0);
    const T sign = math::with_sign_of(read<T>(args.from, k, i, i), T(1));
    if (j == i) row_sizes<T>(args, k)[i] = sign;
    return read<T>(args.from, k, i, j) * sign * unit_of_matrix<T>(args, k);
  });
}

template <class T>
inline void store_q(const DecompositionArguments& args) {
  store_result<T>(args, [&](long k, long i, long j) {
    return read<T>(args.from, k, i, j) * row_sizes<T>(args, k)[j];
  });
}

// The vendor's pivots are successive swaps, counted from 1.
template <class T>
inline void store_determinant(const DecompositionArguments& args) {
  store_result<T>(args, [&](long k, long, long) {
    if (args.infos[k] > 0) return T(0);
    const long n = args.a.rows;
    WideProduct<T> product;
    for (long i = 0; i < n; ++i) {
      const T pivot = read<T>(args.from, k, i, i);
      const bool swaps = index_at(args.pivots, args.pivot_bytes == 8, k * n + i) != i + 1;
      product.multiply(swaps ? -pivot : pivot);
      product.exponent -= row_exponent(row_sizes<T>(args, k)[i]) + column_exponents<T>(args, k)[i];
    }
    return product.value();
  });
}

}  // namespace dsl::detail::prelude
