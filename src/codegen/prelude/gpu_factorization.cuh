// What comes before and after the vendor's routines, so that they compute what
// graph/factorizations.hpp asks for. The routines never see a NaN of the input, as they may pass it
// as success or lose it.
#pragma once

#include "codegen/prelude/gpu_built_in.cuh"
#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

template <class T>
inline T failed_value() {
  return T(__builtin_bit_cast(double, 0x7ff8ULL << 48));
}

// Calls `body(k)` for each matrix, a thread to each.
template <class Body>
inline void for_matrices(const BuiltInOperand& like, Body body) {
  for (long k = thread_number(); k < like.batch; k += thread_count()) body(k);
}

// Sets each element of `to` to `value(k, i, j)`.
template <class T, class Value>
inline void fill_with(const BuiltInOperand& to, Value value) {
  for_elements(to, [&](long k, long i, long j) { write<T>(to, k, i, j, value(k, i, j)); });
}

template <class T>
inline void copy_matrices(const FactorizationArguments& args) {
  fill_with<T>(args.to, [&](long k, long i, long j) { return read<T>(args.from, k, i, j); });
}

// A row's pivot fails if the row holds NaN, or an infinity off the diagonal.
template <class T>
inline void load_cholesky(const FactorizationArguments& args) {
  fill_with<T>(args.to, [&](long k, long i, long j) {
    if (j > i) return T(0);
    const T x = read<T>(args.from, k, i, j);
    if (i == j ? x == x : x - x == 0) return x;
    args.doomed[k * args.to.cols + i] = 1;
    return T(0);
  });
}

template <class T>
inline void load_lu(const FactorizationArguments& args) {
  fill_with<T>(args.to, [&](long k, long i, long j) {
    const T x = read<T>(args.from, k, i, j);
    if (x == x) return x;
    args.doomed[k * args.to.cols + j] = 1;
    return T(0);
  });
}

struct FailedPivot {
  long code;  // 0 if none failed
  bool involves_nan;
};

// The factor in `from` is read only if the vendor accepted it: otherwise it may hold anything.
template <class T>
inline FailedPivot first_failed_pivot(const FactorizationArguments& args, long k) {
  const long n = args.from.cols, info = args.infos[k];
  FailedPivot failed = {info > 0 ? info : 0, false};
  for (long j = 0; j < n && failed.code == 0; ++j) {
    const T pivot = read<T>(args.from, k, j, j);
    if (pivot == 0 || pivot != pivot) failed = {j + 1, pivot != pivot};
  }
  for (long j = 0; j < n; ++j) {
    if (args.doomed[k * n + j])
      return {failed.code != 0 && failed.code <= j ? failed.code : j + 1, true};
  }
  return failed;
}

template <class T>
inline void judge_cholesky(const FactorizationArguments& args) {
  for_matrices(args.from,
               [&](long k) { args.codes[k] = int(first_failed_pivot<T>(args, k).code); });
}

// `from` may be the transpose of `to` in the same memory, so one thread writes both mirror images.
template <class T>
inline void store_cholesky(const FactorizationArguments& args) {
  for_elements(args.to, [&](long k, long i, long j) {
    if (j > i) return;
    const bool failed = args.codes[k] != 0;
    const T x = failed ? failed_value<T>() : read<T>(args.from, k, i, j);
    write<T>(args.to, k, j, i, failed ? x : T(0));
    write<T>(args.to, k, i, j, x);
  });
}

// The last row of an LU factor.
template <class T>
inline T* row_order(const BuiltInOperand& lu, long k) {
  return (T*)lu.at.data + k * lu.at.batch + lu.cols * lu.cols;
}

template <class T>
inline bool lu_failed(const BuiltInOperand& lu, long k) {
  return !(row_order<T>(lu, k)[0] >= 0);
}

// The vendor's pivots are successive swaps, counted from 1.
template <class T>
inline void judge_lu(const FactorizationArguments& args) {
  for_matrices(args.from, [&](long k) {
    const long n = args.from.cols;
    const FailedPivot failed = first_failed_pivot<T>(args, k);
    args.codes[k] = int(failed.code);
    T* order = row_order<T>(args.lu, k);
    for (long i = 0; i < n; ++i) order[i] = T(i);
    if (failed.code != 0) {
      order[0] = failed.involves_nan ? failed_value<T>() : -math::infinity<T>();
      return;
    }
    for (long i = 0; i < n; ++i) {
      const long other = index_at(args.pivots, args.pivot_bytes == 8, k * n + i) - 1;
      const T displaced = order[i];
      order[i] = order[other];
      order[other] = displaced;
    }
  });
}

// The row of A that is row `i` of P A. A failed matrix has no permutation.
template <class T>
inline long original_row(const BuiltInOperand& lu, long k, long i) {
  return lu_failed<T>(lu, k) ? i : long(row_order<T>(lu, k)[i]);
}

template <class T>
inline void load_permuted(const FactorizationArguments& args) {
  fill_with<T>(args.to, [&](long k, long i, long j) {
    return read<T>(args.from, k, original_row<T>(args.lu, k, i), j);
  });
}

template <class T>
inline void load_permutation(const FactorizationArguments& args) {
  fill_with<T>(args.to,
               [&](long k, long i, long j) { return T(original_row<T>(args.lu, k, i) == j); });
}

// With `Unpermute`, `from` and `to` must not be the same memory.
template <class T, bool Unpermute>
inline void store_solution(const FactorizationArguments& args) {
  for_elements(args.to, [&](long k, long i, long j) {
    const T x = lu_failed<T>(args.lu, k) ? failed_value<T>() : read<T>(args.from, k, i, j);
    write<T>(args.to, k, Unpermute ? original_row<T>(args.lu, k, i) : i, j, x);
  });
}

template <class T>
inline void sum_log_pivots(const FactorizationArguments& args) {
  fill_with<T>(args.to, [&](long k, long, long) {
    if (lu_failed<T>(args.lu, k)) return row_order<T>(args.lu, k)[0];
    double sum = 0;
    for (long j = 0; j < args.lu.cols; ++j) {
      const double pivot = read<T>(args.lu, k, j, j);
      sum += math::log<double>(pivot < 0 ? -pivot : pivot);
    }
    return T(sum);
  });
}

}  // namespace dsl::detail::prelude
