// Storage, parts and elements of tensors.
#include "api/tensors/tensors.hpp"

#include <fmt/format.h>

#include <cmath>

#include "api/gradients/history.hpp"
#include "dsl/errors.hpp"
#include "graph/function_table.hpp"
#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/cpu/loops.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {
namespace {

void check_position(const Term& tensor, Index k, Index i, Index j) {
  const Shape& shape = tensor.type.shape;
  if (k >= 0 && k < shape.batch && i >= 0 && i < shape.rows && j >= 0 && j < shape.cols) return;
  const bool batched = is_batch(tensor.type.kind);
  const std::string position = batched ? fmt::format("{}, {}, {}", k, i, j)
                               : tensor.type.kind == Kind::vector ? fmt::format("{}", i)
                                                                  : fmt::format("{}, {}", i, j);
  throw IndexError(fmt::format("element ({}) is out of range: {} is {}", position,
                               name_or(tensor, "the tensor"), shape_text(shape, batched)));
}

/// The position of a part's first element.
Shape corner_of(const WrittenOperation& part) {
  if (part.op == WrittenOp::slice) return {part.get<attr::Member>().index, 0, 0};
  if (part.op != WrittenOp::block) return {0, 0, 0};
  return {0, part.get<attr::Block>().row, part.get<attr::Block>().col};
}

Origin origin_of_part(const Term& tensor, const WrittenOperation& part) {
  Origin origin = tensor.array.origin;
  if (!origin.whole) origin.whole = std::make_shared<Term>(tensor);
  origin.values |= part.op == WrittenOp::values;
  const auto [k, i, j] = corner_of(part);
  origin.first = {origin.first.batch + k, origin.first.rows + i, origin.first.cols + j};
  return origin;
}

TermPtr copied_to(const TermPtr& tensor, Device device) {
  const Device home = tensor->array.device;
  const PatternPtr& pattern = tensor->array.pattern;
  TermPtr copy = new_tensor(tensor->type, device, Contents::any,
                            pattern ? owning(pattern_on(device, pattern)) : nullptr);
  const Shape stored = stored_shape(operand_of(*tensor));
  const bool contiguous = stored.empty() || is_row_major(stored, tensor->array.layout);
  const TermPtr source = contiguous ? tensor : evaluate(tensor);
  const Index bytes = element_count(stored) * size_of(tensor->type.dtype);
  if (device.is_cpu()) {
    queue_for(home).copy_to_host(copy->array.data, source->array.data, bytes);
  } else if (home.is_cpu()) {
    queue_for(device).copy_from_host(copy->array.data, source->array.data, bytes);
  } else {
    queue_for(device).copy_on_device({copy->array.data, source->array.data, bytes},
                                     queue_for(home));
  }
  return copy;
}

}  // namespace

TermPtr make_tensor(const Type& type, Array array) {
  auto term = std::make_shared<Term>();
  term->type = type;
  term->array = std::move(array);
  if (const auto& shard = term->array.shard) {
    term->distribution = shard->distribution();
    term->ranks = shard->partitioning->ranks().get();
  }
  if (Origin& origin = term->array.origin; origin.identity == 0) {
    origin.identity = new_identity();
    origin.history = std::make_shared<History>();
  }
  return term;
}

TermPtr new_tensor(const Type& type, Device device, Contents contents, PatternPtr pattern) {
  check_extents(type);
  const Queue& queue = queue_for(device);
  const Shape stored = pattern ? Shape{type.shape.batch, pattern->entries(), 1} : type.shape;
  const Index bytes = saturating_product(element_count(stored), size_of(type.dtype));
  // The host's untouched zeros take no memory, so only the machine's size limits them.
  const bool untouched = contents == Contents::zeros && device.is_cpu();
  MemoryLimit(untouched ? std::optional(machine_memory()) : std::nullopt)
      .on(queue)
      .check(bytes, [&] {
        return fmt::format("a {} tensor of {}", name_of(type.dtype),
                           shape_text(type.shape, is_batch(type.kind)));
      });
  std::shared_ptr<void> owner = queue.allocate(bytes, contents);
  auto* data = static_cast<std::byte*>(owner.get());
  return make_tensor(type, {std::move(owner), data, row_major(stored), std::move(pattern), device});
}

TermPtr new_tensor_like(const Term& like, DType dtype, Contents contents) {
  if (like.array.shard)
    return distributed_like(like, *new_tensor_like(*own_elements(like), dtype, contents));
  return new_tensor({dtype, like.type.kind, like.type.shape}, like.array.device, contents,
                    like.array.pattern);
}

TermPtr sparse_tensor_of(const Type& type, SparseArrays arrays) {
  const Device device = arrays.pattern->device();
  const Layout layout = row_major(Shape{1, arrays.pattern->entries(), 1});
  auto* data = static_cast<std::byte*>(arrays.values.get());
  return make_tensor(type,
                     {std::move(arrays.values), data, layout, std::move(arrays.pattern), device});
}

BoundOperand operand_of(const Term& tensor) {
  check_not_distributed("this call", tensor);
  const Array& array = tensor.array;
  if (array.pattern && array.device.is_cpu()) array.pattern->columns();
  return {array.data, tensor.type.dtype, tensor.type.shape, array.layout, array.pattern.get()};
}

void check_pointer(std::string_view call, const void* data, Index element_size, Device device) {
  if (data == nullptr) throw Error(fmt::format("{}: a pointer is null", call));
  if (reinterpret_cast<std::uintptr_t>(data) % element_size != 0) {
    throw Error(
        fmt::format("{}: the pointer {} is not aligned to {} bytes", call, data, element_size));
  }
  backend_for(device).check_address(call, data);
}

TermPtr reordered_view(const WrittenOperation& operation, const Type& type, const TermPtr& tensor) {
  auto view = std::make_shared<Term>(*make_term(operation, type, {tensor}));
  view->array.read_only = true;
  return view;
}

TermPtr in_memory(const TermPtr& tensor) {
  return is_reordered_view(*tensor) ? with_name(*evaluate(tensor), tensor->name) : tensor;
}

void check_in_memory(std::string_view call, const Term& tensor) {
  check_not_distributed(call, tensor);
  if (!is_reordered_view(tensor)) return;
  throw Error(fmt::format(
      "{}: {} is a read-only view of a column-major sparse matrix, so its values do not "
      "lie in rows; view that matrix's transpose, or use .clone()",
      call, name_or(tensor, "the tensor")));
}

void check_writable(const Term& tensor) {
  if (!tensor.array.shard) check_in_memory("writing", tensor);
  if (!tensor.array.read_only) return;
  throw Error(fmt::format("{} is a read-only view of const memory{}, and cannot be written",
                          name_or(tensor, "the target"),
                          tensor.array.owner ? ", or of a matrix that had to be copied" : ""));
}

TermPtr part_of(const Term& tensor, const WrittenOperation& operation, Kind kind) {
  const Signature whole = signature_of(tensor);
  const auto [shape, distribution] = result_dimensions(operation, {&whole, 1});
  if (tensor.array.shard && !distribution.any())
    return evaluate(apply(operation, {std::make_shared<Term>(tensor)}));
  if (is_reordered_view(tensor))
    return reordered_view(operation, {tensor.type.dtype, kind, shape},
                          std::make_shared<Term>(tensor));
  Array array = tensor.array;
  const auto [k, i, j] = corner_of(operation);
  if (!shape.empty() && array.data != nullptr)
    array.data += array.layout.at(k, i, j) * size_of(tensor.type.dtype);
  if (!is_sparse(kind)) array.pattern = nullptr;
  array.origin = origin_of_part(tensor, operation);
  return make_tensor({tensor.type.dtype, kind, shape}, std::move(array));
}

TermPtr cloned(const TermPtr& tensor) {
  TermPtr copy = tensor->array.shard ? distributed_like(*tensor, *evaluate(own_elements(*tensor)))
                                     : evaluate(tensor);
  record_constant(*copy);
  return copy;
}

TermPtr converted(const TermPtr& tensor, DType dtype) {
  return evaluate(apply({WrittenOp::cast, dtype}, {tensor}));
}

TermPtr moved_to(const TermPtr& tensor, Device device) {
  if (tensor->array.device == device) return tensor;
  if (is_reordered_view(*tensor)) return moved_to(in_memory(tensor), device);
  const TermPtr copy = tensor->array.shard
                           ? distributed_like(*tensor, *copied_to(own_elements(*tensor), device))
                           : copied_to(tensor, device);
  record_copy(*copy, *tensor);
  return with_name(*copy, tensor->name);
}

TermPtr on_host(const Term& tensor) {
  check_not_distributed("reading elements", tensor);
  return moved_to(in_memory(std::make_shared<Term>(tensor)), cpu());
}

double stored_element(const Term& tensor, Index k, Index i, Index j) {
  return with_storage_type(tensor.type.dtype, [&]<class T>(T value) -> double {
    const T* address = operand_of(tensor).as<T>() + tensor.array.layout.at(k, i, j);
    queue_for(tensor.array.device).copy_to_host(&value, address, sizeof(T));
    return value;
  });
}

double scalar_value(const Term& scalar) {
  if (is_reordered_view(scalar)) return scalar_value(*on_host(scalar));
  return stored_element(scalar, 0, 0, 0);
}

void set_scalar(const Term& scalar, double value) {
  check_writable(scalar);
  with_storage_type(scalar.type.dtype, [&]<class T>(T) {
    const auto rounded = static_cast<T>(value);
    queue_for(scalar.array.device).copy_from_host(scalar.array.data, &rounded, sizeof(T));
  });
  record_constant(scalar);
}

void* element_address(const Term& tensor, Index k, Index i, Index j) {
  check_position(tensor, k, i, j);
  check_in_memory("a reference to an element", tensor);
  if (!tensor.array.device.is_cpu()) {
    throw DeviceError(
        fmt::format("{} is on {}, so its elements have no references; use .to(dsl::cpu())",
                    name_or(tensor, "the tensor"), to_string(tensor.array.device)));
  }
  return tensor.array.data + tensor.array.layout.at(k, i, j) * size_of(tensor.type.dtype);
}

double sparse_element(const Term& tensor, Index k, Index i, Index j) {
  check_position(tensor, k, i, j);
  check_not_distributed("reading an element", tensor);
  if (is_reordered_view(tensor)) return sparse_element(*tensor.operands.front(), k, j, i);
  const Index entry = tensor.array.pattern->find(i, j);
  return entry < 0 ? 0 : stored_element(tensor, k, entry, 0);
}

void copy_entries(const Term& tensor, Index* rows, Index* cols, void* values) {
  const TermPtr readable = on_host(tensor);
  with_storage_type(tensor.type.dtype, [&]<class T>(T) {
    for (Index i = 0; i < tensor.type.shape.rows; ++i) {
      const StoredRow<T> row(operand_of(*readable), 0, i);
      for (Index at = 0, entry = row.first_entry; at < row.count; ++at, ++entry) {
        rows[entry] = i;
        cols[entry] = row.column(at);
        static_cast<T*>(values)[entry] = row[at];
      }
    }
  });
}

std::vector<Index> argmax_of_rows(const Term& tensor) {
  check_not_distributed("row_argmax", tensor);
  const Shape& shape = tensor.type.shape;
  MemoryLimit().check(saturating_product(shape.rows, sizeof(Index)), [] { return "row_argmax"; });
  std::vector<Index> columns(shape.rows, -1);
  if (shape.empty()) return columns;
  const BoundOperand operand = operand_of(tensor);
  if (const DeviceTensors* gpu = tensors_on(tensor.array.device)) {
    gpu->argmax_of_rows(operand, columns);
    return columns;
  }
  with_storage_type(tensor.type.dtype, [&]<class T>(T) {
    for_each_row(shape, work_in(operand), [&](Index, Index i) {
      const StoredRow<T> row(operand, 0, i);
      Index best = 0;
      for (Index at = 1; at < row.count && !std::isnan(row[best]); ++at) {
        if (!(row[at] <= row[best])) best = at;
      }
      if (row.count > 0) columns[i] = row.column(best);
    });
  });
  return columns;
}

}  // namespace dsl::detail
