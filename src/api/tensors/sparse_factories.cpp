// New sparse tensors, and views of the user's CSR arrays.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "api/gradients/history.hpp"
#include "api/tensors/grouped_entries.hpp"
#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "dsl/indices.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/cpu/loops.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/counting_sort.hpp"
#include "runtime/patterns/device_patterns.hpp"
#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {
namespace {

IndexArray indices_of(const IndexList& list) { return IndexArray::borrowed(list.data, list.wide); }

IndexArray readable_indices(const void* data, Index size, bool wide, Device device) {
  if (size > 0) check_pointer("view_csr", data, IndexArray::bytes_for(1, wide), device);
  return device.is_cpu() ? IndexArray::borrowed(data, wide)
                         : IndexArray::borrowed(data, size, wide, device).sent_to(cpu(), size);
}

bool contains(const Shape& shape, Index i, Index j) {
  return i >= 0 && i < shape.rows && j >= 0 && j < shape.cols;
}

[[noreturn]] void refuse_position(std::string_view call, const Shape& shape, Index entry, Index i,
                                  Index j) {
  throw IndexError(fmt::format("{}: entry {} is at ({}, {}), out of range for {}", call, entry, i,
                               j, shape_text(shape)));
}

void check_position(std::string_view call, const Shape& shape, Index entry, Index i, Index j) {
  if (!contains(shape, i, j)) refuse_position(call, shape, entry, i, j);
}

void check_offsets(std::string_view call, const IndexArray& offsets, Index rows) {
  if (offsets[0] != 0)
    throw IndexError(fmt::format("{}: the first offset is {}, not 0", call, offsets[0]));
  for (Index i = 0; i < rows; ++i) {
    if (offsets[i + 1] < offsets[i]) {
      throw IndexError(fmt::format("{}: the offsets of row {} decrease, from {} to {}", call, i,
                                   offsets[i], offsets[i + 1]));
    }
  }
}

/// The caller's CSR arrays.
struct ViewedIndices {
  /// Arrays on a GPU are downloaded for it.
  PatternPtr checked_on_host() const {
    const IndexArray offset_of = readable_indices(offsets, shape.rows + 1, wide, device);
    check_offsets("view_csr", offset_of, shape.rows);
    const IndexArray col_of = readable_indices(columns, offset_of[shape.rows], wide, device);
    for (Index i = 0; i < shape.rows; ++i) {
      for (Index entry = offset_of[i]; entry < offset_of[i + 1]; ++entry) {
        check_position("view_csr", shape, entry, i, col_of[entry]);
        if (entry > offset_of[i] && col_of[entry] <= col_of[entry - 1]) {
          throw IndexError(
              fmt::format("view_csr: row {} has column {} after {}; a view must be sorted and free "
                          "of duplicates (from_csr sorts and sums)",
                          i, col_of[entry], col_of[entry - 1]));
        }
      }
    }
    return std::make_shared<Pattern>(shape.rows, shape.cols, offset_of, col_of);
  }

  /// If a GPU objects, the host says why.
  PatternPtr checked() const {
    const DevicePatterns* const gpu = patterns_on(device);
    if (gpu == nullptr) return checked_on_host();
    const auto found = gpu->check_csr(shape.rows, shape.cols, offsets, columns, wide);
    const PatternMeasures measures = found ? *found : checked_on_host()->measures();
    return std::make_shared<Pattern>(
        shape.rows, shape.cols, IndexArray::borrowed(offsets, shape.rows + 1, wide, device),
        measures.entries > 0 ? IndexArray::borrowed(columns, measures.entries, wide, device)
                             : IndexArray(0, wide, device),
        measures);
  }

  Shape shape;
  const void *offsets, *columns;
  bool wide;
  Device device;
};

template <class T, class Row, class Col>
TermPtr from_triplets(const Type& type, const Row* rows, const Col* cols, const T* values,
                      Index count, Device device) {
  const auto first_of = [count](Index part, Index parts) {
    return part == parts ? count : count / parts * part;
  };
  const auto check_all = [&] {
    for (Index entry = 0; entry < count; ++entry)
      check_position("from_coo", type.shape, entry, rows[entry], cols[entry]);
  };
  CountingSort<Index> sort(
      count, type.shape.rows, [&, shape = type.shape](Index part, Index parts, Index* counts) {
        for (Index entry = first_of(part, parts), end = first_of(part + 1, parts); entry < end;
             ++entry) {
          // Whichever part meets one, the error names the first entry that is out of range.
          if (!contains(shape, rows[entry], cols[entry])) check_all();
          ++counts[rows[entry]];
        }
      });
  const GroupedEntries<T> grouped(count);
  sort.place_items([&, to = grouped.entries()](Index part, Index parts, Index* next) {
    for (Index entry = first_of(part, parts), end = first_of(part + 1, parts); entry < end; ++entry)
      to[next[rows[entry]]++] = {cols[entry], values[entry]};
  });
  std::vector<Index> offsets(type.shape.rows + 1);
  for (Index i = 0; i < type.shape.rows; ++i) offsets[i + 1] = sort.end_of_bucket(i);
  return grouped.to_tensor(type, device, offsets);
}

void check_triplet_counts(Index rows, Index cols, Index values) {
  if (rows == values && cols == values) return;
  throw ShapeError(
      fmt::format("from_coo: there are {} rows, {} columns and {} values; the counts must be equal",
                  rows, cols, values));
}

PatternPtr list_for_values(const Indices& ids, Device device) {
  if (ids.device().is_cuda() && ids.device() != device) {
    throw DeviceError(fmt::format("from_coo: the indices are on {} and the values on {}",
                                  to_string(ids.device()), to_string(device)));
  }
  return Internals::list(ids);
}

TermPtr sorted_on_host(const Type& type, const IndexArray& rows, const IndexArray& cols,
                       TypedValues values, Device device) {
  return with_storage_type(values.dtype, [&]<class T>(T) {
    return rows.visit([&](const auto* row_of) {
      return cols.visit([&](const auto* col_of) {
        return from_triplets(type, row_of, col_of, static_cast<const T*>(values.data),
                             static_cast<Index>(values.size), device);
      });
    });
  });
}

TermPtr sorted_on_gpu(const Type& type, const IndexArray& rows, const IndexArray& cols,
                      const Term& values) {
  const auto refuse = [&](Index entry, Index i, Index j) {
    refuse_position("from_coo", type.shape, entry, i, j);
  };
  return sparse_tensor_of(
      type, tensors_on(values.array.device)
                ->from_triplets(type.shape, type.dtype, {rows, cols, operand_of(values), refuse}));
}

/// Whether each row's columns are in range and strictly increasing, as most CSR arrays' are.
bool is_canonical(const Shape& shape, const IndexArray& offsets, const IndexArray& columns) {
  return columns.visit([&](const auto* all) {
    for (Index i = 0; i < shape.rows; ++i) {
      const std::span row(all + offsets[i], all + offsets[i + 1]);
      if (row.empty()) continue;
      if (row.front() < 0 || row.back() >= shape.cols ||
          std::ranges::adjacent_find(row, std::greater_equal()) != row.end())
        return false;
    }
    return true;
  });
}

template <class T>
TermPtr from_canonical(const Type& type, const IndexArray& offsets, const IndexArray& columns,
                       const T* values, Device device) {
  const Index rows = type.shape.rows, entries = offsets[rows];
  const bool wide = needs_wide_indices(type.shape.cols, entries);
  const TermPtr tensor =
      new_tensor(type, cpu(), Contents::any,
                 std::make_shared<Pattern>(rows, type.shape.cols, offsets.copy(rows + 1, wide),
                                           columns.copy(entries, wide)));
  with_storage_type(type.dtype, [&]<class To>(To) {
    std::transform(values, values + entries, operand_of(*tensor).as<To>(),
                   [](T value) { return static_cast<To>(value); });
  });
  return moved_to(tensor, device);
}

/// Neither pass branches on a value, as that would often be mispredicted.
template <class T>
TermPtr nonzeros_of(const Type& type, const BoundOperand& operand) {
  const auto& [batch, rows, cols] = type.shape;
  const IndexArray counts(rows + 1, true);
  auto* const offsets = counts.writable<Index>();
  offsets[0] = 0;
  parallel_for_each(rows, work_in(operand), [&](Index i) {
    const StoredRow<T> row(operand, 0, i);
    Index count = 0;
    for (Index at = 0; at < row.count; ++at) count += static_cast<Index>(row[at] != 0);
    offsets[i + 1] = count;
  });
  std::partial_sum(offsets, offsets + rows + 1, offsets);

  const bool wide = needs_wide_indices(cols, offsets[rows]);
  MemoryLimit().check(IndexArray::bytes_for(offsets[rows], wide),
                      [] { return "the columns of a sparse matrix"; });
  const IndexArray columns(offsets[rows], wide);
  TermPtr tensor =
      new_tensor(type, cpu(), Contents::any,
                 std::make_shared<Pattern>(rows, cols, counts.copy(rows + 1, wide), columns));
  columns.visit_writable([&, values = operand_of(*tensor).as<T>()]<class I>(I* listed) {
    parallel_for_each(type.shape.rows, work_in(operand), [&](Index i) {
      const StoredRow<T> row(operand, 0, i);
      for (Index at = 0, entry = offsets[i], end = offsets[i + 1]; entry < end; ++at) {
        const T value = row[at];
        listed[entry] = static_cast<I>(row.column(at));
        values[entry] = value;
        entry += static_cast<Index>(value != 0);
      }
    });
  });
  return tensor;
}

}  // namespace

void check_sparse_type(const Type& type, Device device) {
  check_extents(type);
  backend_for(device);
  MemoryLimit().check(IndexArray::bytes_for(saturating_sum(type.shape.rows, 1), true), [&] {
    return fmt::format("indexing the rows of a {} sparse matrix", shape_text(type.shape));
  });
}

TermPtr sparse_from_coo(const Type& type, IndexList rows, IndexList cols, TypedValues values,
                        Device device) {
  // The host sorts fewer in less time than a GPU takes to start its kernels and be waited for.
  constexpr Index fewest_for_a_gpu = 4096;
  const auto count = static_cast<Index>(values.size);
  check_sparse_type(type, device);
  check_triplet_counts(static_cast<Index>(rows.size), static_cast<Index>(cols.size), count);
  if (device.is_cpu() || count < fewest_for_a_gpu)
    return sorted_on_host(type, indices_of(rows), indices_of(cols), values, device);
  const TermPtr given =
      new_tensor({values.dtype, Kind::vector, {1, count, 1}}, device, Contents::any);
  queue_for(device).copy_from_host(given->array.data, values.data, count * size_of(values.dtype));
  return sorted_on_gpu(type, indices_of(rows).sent_to(device, count),
                       indices_of(cols).sent_to(device, count), *given);
}

TermPtr sparse_from_coo(const Type& type, const Indices& rows, const Indices& cols,
                        const TermPtr& values) {
  check_not_distributed("from_coo", *values);
  const TermPtr stored = in_memory(values);
  const Device device = stored->array.device;
  const Index count = stored->type.shape.rows;
  check_sparse_type(type, device);
  check_triplet_counts(rows.size(), cols.size(), count);
  const PatternPtr row_list = list_for_values(rows, device),
                   col_list = list_for_values(cols, device);
  TermPtr matrix;
  if (device.is_cuda()) {
    matrix = sorted_on_gpu(type, row_list->stored_columns(), col_list->stored_columns(), *stored);
  } else {
    const TermPtr packed = stored->array.layout.row == 1 ? stored : evaluate(stored);
    matrix =
        sorted_on_host(type, row_list->columns(), col_list->columns(),
                       {{packed->array.data, static_cast<std::size_t>(count)}, type.dtype}, device);
  }
  record_selection(*matrix, *stored);
  return matrix;
}

TermPtr sparse_from_csr(const Type& type, IndexList offsets, IndexList cols, TypedValues values,
                        Device device) {
  check_sparse_type(type, device);
  const Index rows = type.shape.rows;
  if (std::cmp_not_equal(offsets.size, rows + 1) || cols.size != values.size) {
    throw ShapeError(
        fmt::format("from_csr: there are {} offsets, {} columns and {} values; {} rows need {} "
                    "offsets, and each column a value",
                    offsets.size, cols.size, values.size, rows, rows + 1));
  }
  const IndexArray offset_of = indices_of(offsets), col_of = indices_of(cols);
  check_offsets("from_csr", offset_of, rows);
  if (std::cmp_not_equal(offset_of[rows], values.size)) {
    throw IndexError(fmt::format("from_csr: the last offset is {}, but there are {} values",
                                 offset_of[rows], values.size));
  }
  return with_storage_type(values.dtype, [&]<class T>(T) {
    const auto* const given = static_cast<const T*>(values.data);
    if (is_canonical(type.shape, offset_of, col_of))
      return from_canonical(type, offset_of, col_of, given, device);
    const GroupedEntries<T> grouped(offset_of[rows]);
    std::vector<Index> starts(rows + 1);
    for (Index i = 0; i < rows; ++i) {
      starts[i + 1] = offset_of[i + 1];
      for (Index entry = starts[i]; entry < starts[i + 1]; ++entry) {
        check_position("from_csr", type.shape, entry, i, col_of[entry]);
        grouped.entries()[entry] = {col_of[entry], given[entry]};
      }
    }
    return grouped.to_tensor(type, device, starts);
  });
}

TermPtr sparse_view(const Type& type, const void* offsets, const void* cols, bool wide,
                    const void* values, bool read_only, Device device) {
  check_sparse_type(type, device);
  backend_for(device).order_with_other_libraries();  // which may still be writing them
  const PatternPtr pattern = ViewedIndices{type.shape, offsets, cols, wide, device}.checked();
  if (pattern->entries() > 0) check_pointer("view_csr", values, size_of(type.dtype), device);
  return make_tensor(type, {nullptr,
                            static_cast<std::byte*>(const_cast<void*>(values)),
                            {0, pattern->entries(), 1, 1},
                            pattern,
                            device,
                            read_only});
}

TermPtr sparse_identity(const Type& type, Device device) {
  check_sparse_type(type, device);
  const Index n = type.shape.rows;
  TermPtr tensor = new_tensor(type, device, Contents::any,
                              identity_pattern(n, n, needs_wide_indices(n, n), MemoryLimit()));
  fill_elements(*tensor, {.count = n, .constant = 1});
  return tensor;
}

TermPtr sparse_from_nonzeros(const Term& matrix, Device device) {
  check_not_distributed("from_dense", matrix);
  const Type type{matrix.type.dtype, Kind::sparse, matrix.type.shape};
  check_sparse_type(type, device);
  const TermPtr stored = in_memory(std::make_shared<Term>(matrix));
  const BoundOperand operand = operand_of(*stored);
  const DeviceTensors* const gpu = tensors_on(stored->array.device);
  TermPtr nonzeros = moved_to(
      gpu != nullptr ? sparse_tensor_of(type, gpu->nonzeros(operand))
                     : with_storage_type(type.dtype,
                                         [&]<class T>(T) { return nonzeros_of<T>(type, operand); }),
      device);
  record_copy(*nonzeros, matrix);
  return nonzeros;
}

}  // namespace dsl::detail
