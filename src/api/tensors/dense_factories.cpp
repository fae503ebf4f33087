// New dense tensors, and views of the user's memory.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "api/tensors/tensors.hpp"
#include "codegen/prelude/math.hpp"
#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// Tensors are filled on the host, but only once it is known that their device can be used.
TermPtr new_host_tensor(const Type& type, Device destination, Contents contents) {
  backend_for(destination);
  return new_tensor(type, cpu(), contents);
}

/// A new tensor whose element number `index` is `element(T{}, index)`.
template <class Element>
TermPtr tabulated(const Type& type, Device device, Element element) {
  TermPtr tensor = new_host_tensor(type, device, Contents::any);
  const Index count = element_count(type.shape);
  with_storage_type(type.dtype, [&]<class T>(T zero) {
    T* data = operand_of(*tensor).as<T>();
    parallel_for_each(count, static_cast<double>(count),
                      [&](Index index) { data[index] = element(zero, index); });
  });
  return moved_to(tensor, device);
}

/// The elements between a view's lowest and highest address, saturated.
Index reach_of(const Shape& shape, const Layout& layout) {
  const auto reach = [](Index extent, Index stride) {
    return saturating_product(extent - 1, std::abs(std::max(stride, -max_index)));
  };
  return saturating_sum(
      saturating_sum(reach(shape.batch, layout.batch), reach(shape.rows, layout.row)),
      reach(shape.cols, layout.col));
}

}  // namespace

TermPtr default_tensor(DType dtype, Kind kind) {
  const Index rows = kind == Kind::scalar ? 1 : 0, cols = kind <= Kind::vector ? 1 : 0;
  return new_tensor({dtype, kind, {is_batch(kind) ? 0 : 1, rows, cols}}, cpu(), Contents::zeros,
                    is_sparse(kind) ? identity_pattern(0, 0, false, MemoryLimit()) : nullptr);
}

TermPtr dense_filled(const Type& type, double value, Device device) {
  if (value == 0 && !std::signbit(value)) return new_tensor(type, device, Contents::zeros);
  return tabulated(type, device, [&]<class T>(T, Index) { return static_cast<T>(value); });
}

TermPtr dense_random(const Type& type, std::uint64_t seed, Device device) {
  using prelude::math::random_bits;
  const std::uint64_t key = random_bits(seed, std::numeric_limits<std::uint64_t>::max() / 3);
  return tabulated(type, device, [&]<class T>(T, Index index) {
    using Computed = decltype(+T{});
    constexpr int digits = std::numeric_limits<Computed>::digits;
    constexpr Computed unit = Computed{2} / static_cast<Computed>(Index{1} << digits);
    const auto steps = static_cast<Index>(random_bits(key, index) >> (64 - digits));
    T element(static_cast<Computed>(steps) * unit - 1);
    // Rounding to 16 bits must not reach 1.
    if constexpr (is_narrow(dtype_of<T>)) element.bits -= element == 1 ? 1 : 0;
    return element;
  });
}

TermPtr dense_normal(const Type& type, std::uint64_t seed, Device device) {
  namespace math = prelude::math;
  const std::uint64_t key = math::random_bits(seed, std::numeric_limits<std::uint64_t>::max() / 5);
  const auto in_open_unit_interval = [key](Index position) {
    return (static_cast<double>(math::random_bits(key, position) >> 12) + 0.5) * 0x1p-52;
  };
  // The transform of Box and Muller (1958).
  return tabulated(type, device, [&]<class T>(T, Index index) {
    const double radius = std::sqrt(-2 * std::log(in_open_unit_interval(2 * index)));
    return static_cast<T>(radius *
                          std::cos(std::numbers::pi * in_open_unit_interval(2 * index + 1)));
  });
}

TermPtr dense_identity(const Type& type, Device device) {
  TermPtr tensor = new_host_tensor(type, device, Contents::zeros);
  const Index n = type.shape.rows;
  with_storage_type(type.dtype, [&]<class T>(T) {
    for (Index i = 0; i < n; ++i) operand_of(*tensor).as<T>()[i * n + i] = 1;
  });
  return moved_to(tensor, device);
}

TermPtr dense_from_rows(const Type& type, const std::vector<Values>& rows) {
  TermPtr tensor = new_tensor(type, cpu(), Contents::any);
  std::byte* next = tensor->array.data;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].size != rows[0].size) {
      throw ShapeError(fmt::format(
          "the rows of a matrix must be equally long: row 0 has {} elements and row {} has {}",
          rows[0].size, i, rows[i].size));
    }
    next = std::copy_n(static_cast<const std::byte*>(rows[i].data),
                       rows[i].size * size_of(type.dtype), next);
  }
  return tensor;
}

TermPtr dense_view(const Type& type, const void* data, const Layout& layout, bool read_only,
                   Device device) {
  check_extents(type);
  backend_for(device);
  if (!type.shape.empty()) {
    check_pointer("view", data, size_of(type.dtype), device);
    if (reach_of(type.shape, layout) > max_index / 64 || element_count(type.shape) == max_index) {
      throw ShapeError(fmt::format("view: {} with those strides is larger than any memory",
                                   shape_text(type.shape, is_batch(type.kind))));
    }
  }
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(data));
  return make_tensor(type, {nullptr, bytes, layout, nullptr, device, read_only});
}

}  // namespace dsl::detail
