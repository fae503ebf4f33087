// What the operations of the Python package take and give.
#pragma once

#include <boost/container/small_vector.hpp>
#include <dsl/dsl.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace dsl::detail::python {

/// Python's `TypeError`, and NumPy's `AxisError`.
struct TypeError : Error {
  using Error::Error;
};
struct AxisError : Error {
  using Error::Error;
};

/// The extents of an array, as NumPy gives them.
using Dims = boost::container::small_vector<Index, 4>;

/// A term, seen as an array. One dimension is a column, and of four the first two share the batch.
struct Value {
  Index rank() const { return std::ssize(dims); }
  DType dtype() const { return term->type.dtype; }
  bool is_sparse() const { return detail::is_sparse(term->type.kind); }

  TermPtr term;
  Dims dims;
  /// It takes the element type of the other operands, as an array of bools does.
  bool is_weak = false;
};

/// An array of 32- or 64-bit integers in the host's memory, or else a list that the library made.
struct Ids {
  Index rank() const { return std::ssize(dims); }

  const std::byte* data = nullptr;
  bool wide = true;
  Dims dims, strides;
  std::shared_ptr<const void> owner = nullptr;
  /// Copies share it, so that the array is read once.
  std::shared_ptr<std::optional<Indices>> list = std::make_shared<std::optional<Indices>>();
};

struct Slice {
  std::optional<Index> start, stop, step;
};

struct Ellipsis {};

struct StoredFactor {
  std::shared_ptr<FactorState> state;
  // Of its matrix.
  DType dtype;
  Dims dims;
  bool is_sparse;
};

using None = std::monostate;
using StoredPreconditioner = std::shared_ptr<const ApproximateInverse>;

struct Item;
using Items = std::vector<Item>;

struct Item : std::variant<None, Index, double, std::string, Slice, Ellipsis, Value, Ids, Items,
                           Rng, Info, Convergence, StoredFactor, StoredPreconditioner> {
  using variant::variant;

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(static_cast<const variant*>(this));
  }
  template <class T>
  bool is() const {
    return get_if<T>() != nullptr;
  }
};

/// NumPy's name, such as "float32".
std::string_view numpy_name(DType dtype);
/// Throws `TypeError` for another name.
DType dtype_named(std::string_view name);

/// Such as "(3, 4)" or "(5,)".
std::string dims_text(const Dims& dims);
Index count_of(std::span<const Index> dims);

inline std::span<const Index> span_of(const Dims& dims) { return {dims.data(), dims.size()}; }

}  // namespace dsl::detail::python
