// Arrays that come from Python, and results that go there.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <dsl/detail/interop_calls.hpp>

#include "api/tensors/tensors.hpp"
#include "ids.hpp"
#include "interpreter.hpp"
#include "known_contents.hpp"
#include "values.hpp"
#include "views.hpp"

namespace dsl::detail::python {
namespace {

/// The buffer protocol's view of an object.
class Buffer {
 public:
  explicit Buffer(nb::handle object)
      : is_open_(PyObject_GetBuffer(object.ptr(), &view_, PyBUF_RECORDS_RO) == 0) {
    if (!is_open_) PyErr_Clear();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (is_open_) PyBuffer_Release(&view_);
  }

  /// Nothing for another element type or byte order, or for strides that are not whole elements.
  std::optional<StridedArray> array() const {
    if (!is_open_ || dtype().empty()) return {};
    StridedArray array{view_.buf, dtype(), {view_.shape, view_.shape + view_.ndim}, {}};
    for (const Py_ssize_t bytes : std::span(view_.strides, view_.ndim)) {
      if (bytes % view_.itemsize != 0) return {};
      array.strides.push_back(bytes / view_.itemsize);
    }
    return array;
  }

 private:
  std::string_view dtype() const {
    const std::string_view format = view_.format;
    if (format == "f") return "float32";
    if (format == "d") return "float64";
    if (format == "e") return "float16";
    if (format == "i") return "int32";
    return format == "l" || format == "q" ? "int64" : "";
  }

  Py_buffer view_ = {};
  bool is_open_;
};

std::optional<Handle> handle_for(std::optional<Item> view, nb::handle owner) {
  if (!view) return {};
  return Handle{std::move(*view), nb::borrow(owner)};
}

std::optional<Handle> view_buffer(nb::handle object) {
  const std::optional<StridedArray> array = Buffer(object).array();
  return array ? handle_for(view_of(*array), object) : std::nullopt;
}

std::optional<Handle> view_address(nb::handle owner, std::uintptr_t address, std::string_view dtype,
                                   const std::vector<Index>& dims,
                                   const std::vector<Index>& strides, std::optional<int> gpu) {
  return handle_for(view_of({std::bit_cast<const void*>(address),
                             dtype,
                             {dims.begin(), dims.end()},
                             {strides.begin(), strides.end()},
                             gpu ? cuda(*gpu) : cpu()}),
                    owner);
}

template <class T>
const T& content_of(const Handle& handle) {
  const T* content = handle.item.get_if<T>();
  if (content == nullptr)
    throw TypeError("a sparse array has integer indices and floating-point values");
  return *content;
}

template <class Make>
Handle sparse_handle(const Handle& first, const Handle& second, const Handle& values,
                     const Make& make) {
  return {make(content_of<Ids>(first), content_of<Ids>(second), content_of<Value>(values)),
          nb::make_tuple(first.viewed, second.viewed, values.viewed)};
}

template <class Owner>
nb::capsule capsule_of(Owner owner) {
  return {new Owner(std::move(owner)),
          [](void* held) noexcept { delete static_cast<Owner*>(held); }};
}

/// NumPy has no bfloat16, so there it goes as its bits.
nb::dlpack::dtype dlpack_type(DType dtype, bool for_numpy) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype != DType::bf16 ? Code::Float : for_numpy ? Code::Int : Code::Bfloat;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

/// Of a new result: its elements, or a row of stored values for each matrix. It shares their
/// memory.
template <class Framework>
nb::ndarray<Framework> exported(const Value& result, const Array& array) {
  Dims dims = result.dims;
  if (result.is_sparse()) {
    dims = leading_dims(result);
    dims.push_back(array.pattern->entries());
  }
  const boost::container::small_vector<std::size_t, 4> shape(dims.begin(), dims.end());
  const bool on_cpu = array.device.is_cpu();
  // With no elements there may be no address, which NumPy would take as a request to allocate.
  static double nowhere = 0;
  return {array.data != nullptr || !on_cpu ? static_cast<void*>(array.data) : &nowhere,
          shape.size(),
          shape.data(),
          capsule_of(array.owner),
          nullptr,
          dlpack_type(result.dtype(), std::is_same_v<Framework, nb::numpy>),
          on_cpu ? nb::device::cpu::value : nb::device::cuda::value,
          array.device.ordinal()};
}

template <class I>
nb::object numpy_array(std::vector<I> elements, const Dims& dims) {
  const std::vector<std::size_t> shape(dims.begin(), dims.end());
  elements.reserve(1);
  I* const data = elements.data();
  return nb::ndarray<nb::numpy, I>(data, shape.size(), shape.data(),
                                   capsule_of(std::move(elements)))
      .cast();
}

nb::object to_numpy(const Handle& handle) {
  if (const auto* ids = handle.item.get_if<Ids>()) return numpy_array(elements_of(*ids), ids->dims);
  const auto& result = content_of<Value>(handle);
  const TermPtr readable = moved_to(result.term, cpu());
  return exported<nb::numpy>(result, readable->array).cast();
}

/// Copies, as their receiver may change them, and patterns are shared.
std::pair<nb::object, nb::object> csr_indices_of(const Handle& handle) {
  const Pattern& pattern = *content_of<Value>(handle).term->array.pattern;
  const auto copy = [](const IndexArray& indices, Index count) {
    return indices.visit(
        [&](const auto* first) { return numpy_array(std::vector(first, first + count), {count}); });
  };
  return {copy(pattern.offsets(), pattern.rows() + 1), copy(pattern.columns(), pattern.entries())};
}

std::optional<int> gpu_of(const Handle& handle) {
  const auto* value = handle.item.get_if<Value>();
  if (value == nullptr || value->term->array.device.is_cpu()) return {};
  return value->term->array.device.ordinal();
}

nb::object shape_of(const Handle& handle) {
  const auto* ids = handle.item.get_if<Ids>();
  const Dims& dims = ids != nullptr ? ids->dims : content_of<Value>(handle).dims;
  return nb::tuple(nb::cast(std::vector<Index>(dims.begin(), dims.end())));
}

std::string_view kind_of(const Handle& handle) {
  const Item& item = handle.item;
  if (const auto* value = item.get_if<Value>()) return value->is_sparse() ? "sparse" : "dense";
  if (item.is<Ids>()) return "indices";
  if (item.is<StoredFactor>()) return "factor";
  return item.is<StoredPreconditioner>() ? "preconditioner" : "other";
}

}  // namespace

void bind_arrays(nb::module_& module, nb::class_<Handle>& handle) {
  using namespace nb::literals;
  handle.def_prop_ro("kind", kind_of)
      .def_prop_ro("shape", shape_of)
      .def_prop_ro("gpu", gpu_of)
      .def_prop_ro("dtype",
                   [](const Handle& of) {
                     const auto* value = of.item.get_if<Value>();
                     return value != nullptr ? numpy_name(value->dtype()) : "int64";
                   })
      .def("weaken",
           [](Handle& of) {
             Value value = content_of<Value>(of);
             value.is_weak = true;
             of.item = std::move(value);
           })
      .def("to_numpy", to_numpy)
      .def("to_torch",
           [](const Handle& of) {
             const auto& result = content_of<Value>(of);
             return exported<nb::pytorch>(result, lend(*result.term)).cast();
           })
      .def("csr_indices", csr_indices_of);

  module.def("view", view_buffer);
  module.def("view_at", view_address, "owner"_a, "address"_a, "dtype"_a, "shape"_a, "strides"_a,
             "gpu"_a.none());
  module.def("csr", [](Index rows, Index cols, const Handle& offsets, const Handle& columns,
                       const Handle& values, Index stamp) {
    return sparse_handle(offsets, columns, values, [&](const auto&... arrays) {
      return csr_view(rows, cols, arrays..., stamp);
    });
  });
  module.def("coo", [](Index rows, Index cols, const Handle& at_rows, const Handle& at_cols,
                       const Handle& values) {
    return sparse_handle(at_rows, at_cols, values,
                         [&](const auto&... arrays) { return coo_copy(rows, cols, arrays...); });
  });
  module.def("fingerprint", [](const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& array) {
    const auto [first, second] = fingerprint_of(array.data(), static_cast<Index>(array.nbytes()));
    return std::pair(first, second);
  });
}

}  // namespace dsl::detail::python
