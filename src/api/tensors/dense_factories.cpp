// New dense tensors, and views of the user's memory.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "api/tensors/tensors.hpp"
#include "codegen/prelude/tensors/factory_elements.hpp"
#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

template <class Element>
void fill_on_host(const Term& tensor, const Elements& elements, const Element& element) {
  with_storage_type(tensor.type.dtype, [&]<class T>(T zero) {
    T* const data = reinterpret_cast<T*>(tensor.array.data);
    parallel_for(elements.count, static_cast<double>(elements.count),
                 [=, stride = elements.stride](Index first, Index last) {
                   for (Index index = first; index < last; ++index)
                     data[index * stride] = element(zero, index);
                 });
  });
}

TermPtr random_tensor(const Type& type, prelude::Filling filling, std::uint64_t key,
                      Device device) {
  TermPtr tensor = new_tensor(type, device, Contents::any);
  fill_elements(*tensor, {.count = element_count(type.shape), .filling = filling, .key = key});
  return tensor;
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

void fill_elements(const Term& tensor, const Elements& elements) {
  if (const DeviceTensors* gpu = tensors_on(tensor.array.device))
    return gpu->fill(tensor.array.data, tensor.type.dtype, elements);
  switch (const std::uint64_t key = elements.key; elements.filling) {
    case prelude::Filling::constant:
      return fill_on_host(tensor, elements, [value = elements.constant]<class T>(T, Index) {
        return static_cast<T>(value);
      });
    case prelude::Filling::uniform:
      return fill_on_host(tensor, elements, [key]<class T>(T, Index index) {
        return prelude::uniform_element<T>(key, index);
      });
    case prelude::Filling::normal:
      return fill_on_host(tensor, elements, [key]<class T>(T, Index index) {
        return static_cast<T>(prelude::normal_element(key, index));
      });
  }
}

TermPtr default_tensor(DType dtype, Kind kind) {
  const Index rows = kind == Kind::scalar ? 1 : 0, cols = kind <= Kind::vector ? 1 : 0;
  return new_tensor({dtype, kind, {is_batch(kind) ? 0 : 1, rows, cols}}, cpu(), Contents::zeros,
                    is_sparse(kind) ? identity_pattern(0, 0, false, MemoryLimit()) : nullptr);
}

TermPtr dense_filled(const Type& type, double value, Device device) {
  if (value == 0 && !std::signbit(value)) return new_tensor(type, device, Contents::zeros);
  TermPtr tensor = new_tensor(type, device, Contents::any);
  fill_elements(*tensor, {.count = element_count(type.shape), .constant = value});
  return tensor;
}

TermPtr dense_random(const Type& type, std::uint64_t seed, Device device) {
  constexpr std::uint64_t stream = std::numeric_limits<std::uint64_t>::max() / 3;
  return random_tensor(type, prelude::Filling::uniform, prelude::math::random_bits(seed, stream),
                       device);
}

TermPtr dense_normal(const Type& type, std::uint64_t seed, Device device) {
  constexpr std::uint64_t stream = std::numeric_limits<std::uint64_t>::max() / 5;
  return random_tensor(type, prelude::Filling::normal, prelude::math::random_bits(seed, stream),
                       device);
}

TermPtr dense_identity(const Type& type, Device device) {
  TermPtr tensor = new_tensor(type, device, Contents::zeros);
  const Index n = type.shape.rows;
  fill_elements(*tensor, {.count = n, .stride = n + 1, .constant = 1});
  return tensor;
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
