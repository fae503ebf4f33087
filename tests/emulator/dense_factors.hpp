// The argument checks and the arithmetic that the emulated factorizations share. Like the
// vendor's routines at their worst, they pass NaN as success and leave garbage after a failure.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "emulator/device_memory.hpp"
#include "emulator/state.hpp"

namespace sparsefuse_test::emulator {

/// Throws a `Violation` unless the elements are aligned device memory.
template <class T>
Bytes device_array(const T* first, std::int64_t count, const char* what) {
  require(std::bit_cast<std::uintptr_t>(first) % alignof(T) == 0, "{} is misaligned", what);
  return device_bytes(static_cast<const void*>(first), count * sizeof(T), what);
}

inline void require_apart(std::initializer_list<Bytes> arrays) {
  for (const Bytes* one = arrays.begin(); one != arrays.end(); ++one) {
    for (const Bytes* other = one + 1; other != arrays.end(); ++other)
      require(!overlap(*one, *other), "two arguments overlap");
  }
}

inline void require_triangle(cublasFillMode_t triangle) {
  require(triangle == CUBLAS_FILL_MODE_LOWER || triangle == CUBLAS_FILL_MODE_UPPER,
          "uplo is not LOWER or UPPER");
}

/// A column-major matrix in device memory. Its elements need a `DeviceAccess`.
template <class T>
struct DeviceMatrix {
  DeviceMatrix(T* data, std::int64_t height, std::int64_t width, std::int64_t leading,
               const char* what)
      : first(data), rows(height), cols(width), ld(leading) {
    require(rows > 0 && cols > 0, "{} is empty, which not every routine handles", what);
    require(ld >= rows, "the leading dimension {} of {} is below its {} rows", ld, what, rows);
    bytes = device_array(first, (cols - 1) * ld + rows, what);
  }

  T& operator()(std::int64_t i, std::int64_t j) const { return first[j * ld + i]; }

  T* first;
  std::int64_t rows, cols, ld;
  Bytes bytes;
};

/// A device array of pointers to matrices.
template <class T>
class BatchPointers {
 public:
  BatchPointers(T* const* array, int count, const char* what)
      : array_(array), count_(count), what_(what) {
    require(count > 0 && count <= 65535, "a batch of {} is not safe", count);
    device_array(array, count, what);
  }

  /// Needs a `DeviceAccess`. Matrices that are written must be distinct.
  std::vector<T*> read() const {
    std::vector<T*> pointers(array_, array_ + count_);
    if constexpr (!std::is_const_v<T>) {
      std::vector<T*> sorted = pointers;
      std::ranges::sort(sorted);
      require(std::ranges::adjacent_find(sorted) == sorted.end(), "{} repeats a matrix", what_);
    }
    return pointers;
  }

 private:
  T* const* array_;
  int count_;
  const char* what_;
};

/// Returns LAPACK's info.
template <class T>
int factor_cholesky(const DeviceMatrix<T>& a, cublasFillMode_t triangle, bool destroys_other) {
  const auto l = [&](std::int64_t i, std::int64_t j) -> T& {
    return triangle == CUBLAS_FILL_MODE_LOWER ? a(i, j) : a(j, i);
  };
  int info = 0;
  for (int j = 0; j < a.rows && info == 0; ++j) {
    for (int i = j; i < a.rows; ++i) {
      T rest = l(i, j);
      for (int k = 0; k < j; ++k) rest -= l(i, k) * l(j, k);
      if (i == j && rest <= 0) info = j + 1;
      l(i, j) = i == j ? std::sqrt(rest) : rest / l(j, j);
    }
  }
  for (int j = 0; j < a.rows; ++j) {
    for (int i = j; i < a.rows; ++i) {
      if (info != 0) fill_with_garbage(&l(i, j), sizeof(T));
      if (destroys_other && i != j) fill_with_garbage(&l(j, i), sizeof(T));
    }
  }
  return info;
}

/// Returns LAPACK's info.
template <class T, class Pivot>
int factor_lu(const DeviceMatrix<T>& a, Pivot* pivots) {
  const std::int64_t n = a.rows;
  for (int j = 0; j < n; ++j) {
    int best = j;
    for (int i = j + 1; i < n; ++i) {
      if (std::abs(a(i, j)) > std::abs(a(best, j))) best = i;
    }
    if (a(best, j) == 0) {
      for (int k = 0; k < n; ++k) fill_with_garbage(&a(0, k), n * sizeof(T));
      fill_with_garbage(pivots, n * sizeof(Pivot));
      return j + 1;
    }
    pivots[j] = best + 1;
    for (int k = 0; k < n; ++k) std::swap(a(j, k), a(best, k));
    // A reciprocal differs most from a division where it overflows.
    const T pivot = a(j, j);
    for (int i = j + 1; i < n; ++i)
      a(i, j) = std::isnormal(pivot) ? a(i, j) / pivot : a(i, j) * (1 / pivot);
    for (int k = j + 1; k < n; ++k) {
      for (int i = j + 1; i < n; ++i) a(i, k) -= a(i, j) * a(j, k);
    }
  }
  return 0;
}

}  // namespace sparsefuse_test::emulator
