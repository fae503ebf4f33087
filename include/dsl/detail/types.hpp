// The plain vocabulary that every layer shares: element types, kinds, shapes and layouts.
#pragma once

#include <cstdint>
#include <type_traits>

namespace dsl {

/// Extents, positions and strides.
using Index = std::int64_t;

namespace detail {

enum class DType : std::uint8_t { f32, f64 };

template <class T>
inline constexpr DType dtype_of = std::is_same_v<T, float> ? DType::f32 : DType::f64;

constexpr Index size_of(DType dtype) { return dtype == DType::f32 ? 4 : 8; }

/// Which tensor class holds a value. Dense kinds are ordered by what broadcasts to what.
enum class Kind : std::uint8_t { scalar, vector, matrix, batch, sparse, sparse_batch };

constexpr bool is_sparse(Kind kind) { return kind == Kind::sparse || kind == Kind::sparse_batch; }
constexpr bool is_batch(Kind kind) { return kind == Kind::batch || kind == Kind::sparse_batch; }

/// Every value is a batch of matrices; a scalar is one of 1 x 1.
struct Shape {
  Index batch = 1;
  Index rows = 1;
  Index cols = 1;

  constexpr bool empty() const { return batch == 0 || rows == 0 || cols == 0; }
  constexpr bool single() const { return batch == 1 && rows == 1 && cols == 1; }
  constexpr bool operator==(const Shape&) const = default;
};

/// Element (k, i, j) is at `offset + k * batch + i * row + j * col`, counted in elements.
/// The values of a sparse matrix are laid out as one column, with a row for each entry.
struct Layout {
  Index offset = 0;
  Index batch = 0;
  Index row = 0;
  Index col = 0;

  constexpr Index at(Index k, Index i, Index j) const {
    return offset + k * batch + i * row + j * col;
  }
  constexpr bool operator==(const Layout&) const = default;
};

struct Type {
  DType dtype = DType::f32;
  Kind kind = Kind::scalar;
  Shape shape;
};

}  // namespace detail
}  // namespace dsl
