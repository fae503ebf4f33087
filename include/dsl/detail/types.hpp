// The plain vocabulary that every layer shares: element types, kinds, shapes and layouts.
#pragma once

#include <cstdint>
#include <type_traits>

namespace dsl {

/// Extents, positions and strides.
using Index = std::int64_t;

namespace detail {

/// How elements are stored.
enum class DType : std::uint8_t {
  f32,
  f64,
  bf16,
  f16,
  i32,  ///< of a factorization's codes; no tensor has it
};

template <class T>
struct ElementCode;
template <>
struct ElementCode<float> : std::integral_constant<DType, DType::f32> {};
template <>
struct ElementCode<double> : std::integral_constant<DType, DType::f64> {};

template <class T>
inline constexpr DType dtype_of = ElementCode<T>::value;

struct ElementInfo {
  const char* name;
  Index size;
  DType computed_as;  ///< the type of arithmetic on it, and of intermediate values
};

constexpr ElementInfo info_of(DType dtype) {
  switch (dtype) {
    case DType::f32: return {"float", 4, DType::f32};
    case DType::f64: return {"double", 8, DType::f64};
    case DType::bf16: return {"bfloat16", 2, DType::f32};
    case DType::f16: return {"half", 2, DType::f32};
    case DType::i32: return {"int", 4, DType::i32};
  }
  __builtin_unreachable();
}

constexpr Index size_of(DType dtype) { return info_of(dtype).size; }
constexpr DType compute_type(DType dtype) { return info_of(dtype).computed_as; }
/// Whether it is only for storage.
constexpr bool is_narrow(DType dtype) { return compute_type(dtype) != dtype; }

/// Which tensor class holds a value. Dense kinds are ordered by what broadcasts to what.
enum class Kind : std::uint8_t { scalar, vector, matrix, batch, sparse, sparse_batch };

constexpr bool is_sparse(Kind kind) { return kind == Kind::sparse || kind == Kind::sparse_batch; }
constexpr bool is_batch(Kind kind) { return kind == Kind::batch || kind == Kind::sparse_batch; }

/// Every value is a batch of matrices; a scalar is one of 1 x 1. The planner's numbers are symbols.
template <class Number>
struct BasicShape {
  Number batch = 1;
  Number rows = 1;
  Number cols = 1;

  constexpr bool empty() const { return batch == 0 || rows == 0 || cols == 0; }
  constexpr bool single() const { return batch == 1 && rows == 1 && cols == 1; }
  bool operator==(const BasicShape&) const = default;

  template <class Other>
  constexpr operator BasicShape<Other>() const {
    return {batch, rows, cols};
  }
};
using Shape = BasicShape<Index>;

/// Element (k, i, j) is at `offset + k * batch + i * row + j * col`, counted in elements.
/// The values of a sparse matrix are laid out as one column, with a row for each entry.
template <class Number>
struct BasicLayout {
  Number offset = 0;
  Number batch = 0;
  Number row = 0;
  Number col = 0;

  constexpr Number at(Number k, Number i, Number j) const {
    return offset + k * batch + i * row + j * col;
  }
  bool operator==(const BasicLayout&) const = default;

  template <class Other>
  constexpr operator BasicLayout<Other>() const {
    return {offset, batch, row, col};
  }
};
using Layout = BasicLayout<Index>;

struct Type {
  DType dtype = DType::f32;
  Kind kind = Kind::scalar;
  Shape shape;
};

}  // namespace detail
}  // namespace dsl
