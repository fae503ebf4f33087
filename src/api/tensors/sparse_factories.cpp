// New sparse tensors, and views of the user's CSR arrays.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "api/gradients/history.hpp"
#include "api/tensors/duplicate_sum.hpp"
#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/cpu/loops.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {
namespace {

IndexArray indices_of(const IndexList& list) { return IndexArray::borrowed(list.data, list.wide); }

/// The host checks a view's indices, so those on a GPU are copied.
IndexArray readable_indices(const void* data, Index size, bool wide, Device device) {
  if (device.is_cpu()) return IndexArray::borrowed(data, wide);
  MemoryLimit().check(IndexArray::bytes_for(size, wide),
                      [] { return "the host's copy of a view's indices"; });
  IndexArray copy(size, wide);
  backend_for(device).wait_for_all_streams();  // one of which may still be writing them
  queue_for(device).copy_to_host(copy.writable_data(), data, copy.bytes());
  return copy;
}

/// Checks the shape and the device, and that the row offsets will fit.
void check_sparse_type(const Type& type, Device device) {
  check_extents(type);
  backend_for(device);
  MemoryLimit().check(IndexArray::bytes_for(saturating_sum(type.shape.rows, 1), true), [&] {
    return fmt::format("indexing the rows of a {} sparse matrix", shape_text(type.shape));
  });
}

void check_position(std::string_view call, const Shape& shape, Index entry, Index i, Index j) {
  if (i < 0 || i >= shape.rows || j < 0 || j >= shape.cols) {
    throw IndexError(fmt::format("{}: entry {} is at ({}, {}), out of range for {}", call, entry, i,
                                 j, shape_text(shape)));
  }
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

/// Entries that are grouped by row, in any order within it.
template <class T>
struct GroupedEntries {
  struct Entry {
    Index col;
    T value;
  };

  /// Sorts each row and sums its duplicates, in the order that they were given.
  TermPtr to_tensor(const Type& type, Device device) {
    const Index rows = type.shape.rows;
    Index kept = 0;
    for (Index i = 0; i < rows; ++i) {
      const std::span row(entries.begin() + offsets[i], entries.begin() + offsets[i + 1]);
      if (!std::ranges::is_sorted(row, {}, &Entry::col))
        std::ranges::stable_sort(row, {}, &Entry::col);
      offsets[i] = kept;
      for (auto entry = row.begin(); entry != row.end();) {
        Entry& first = entries[kept++] = *entry++;
        if (entry == row.end() || entry->col != first.col) continue;
        DuplicateSum sum(first.value);
        for (; entry != row.end() && entry->col == first.col; ++entry) sum.add(entry->value);
        first.value = static_cast<T>(sum.total());
      }
    }
    offsets[rows] = kept;

    const bool wide = needs_wide_indices(type.shape.cols, kept);
    const IndexArray row_offsets(rows + 1, wide), columns(kept, wide);
    for (Index i = 0; i <= rows; ++i) row_offsets.set(i, offsets[i]);
    for (Index entry = 0; entry < kept; ++entry) columns.set(entry, entries[entry].col);
    TermPtr tensor =
        new_tensor(type, cpu(), Contents::any,
                   std::make_shared<Pattern>(rows, type.shape.cols, row_offsets, columns));
    with_storage_type(type.dtype, [&]<class To>(To) {
      To* const values = operand_of(*tensor).as<To>();
      for (Index entry = 0; entry < kept; ++entry)
        values[entry] = static_cast<To>(entries[entry].value);
    });
    return moved_to(tensor, device);
  }

  std::vector<Index> offsets;
  std::vector<Entry> entries;
};

}  // namespace

TermPtr sparse_from_coo(const Type& type, IndexList rows, IndexList cols, TypedValues values,
                        Device device) {
  check_sparse_type(type, device);
  if (rows.size != values.size || cols.size != values.size) {
    throw ShapeError(fmt::format(
        "from_coo: there are {} rows, {} columns and {} values; the counts must be equal",
        rows.size, cols.size, values.size));
  }
  const IndexArray row_of = indices_of(rows), col_of = indices_of(cols);
  const auto count = static_cast<Index>(values.size);
  return with_storage_type(values.dtype, [&]<class T>(T) {
    // Counted two places on, so that placing the entries leaves each row's start where it belongs.
    GroupedEntries<T> grouped;
    grouped.offsets.resize(type.shape.rows + 2);
    for (Index entry = 0; entry < count; ++entry) {
      check_position("from_coo", type.shape, entry, row_of[entry], col_of[entry]);
      ++grouped.offsets[row_of[entry] + 2];
    }
    std::partial_sum(grouped.offsets.begin(), grouped.offsets.end(), grouped.offsets.begin());
    grouped.entries.resize(count);
    for (Index entry = 0; entry < count; ++entry) {
      grouped.entries[grouped.offsets[row_of[entry] + 1]++] = {
          col_of[entry], static_cast<const T*>(values.data)[entry]};
    }
    return grouped.to_tensor(type, device);
  });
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
    GroupedEntries<T> grouped{{0}, {}};
    grouped.entries.reserve(values.size);
    for (Index i = 0; i < rows; ++i) {
      for (Index entry = offset_of[i]; entry < offset_of[i + 1]; ++entry) {
        check_position("from_csr", type.shape, entry, i, col_of[entry]);
        grouped.entries.push_back({col_of[entry], static_cast<const T*>(values.data)[entry]});
      }
      grouped.offsets.push_back(offset_of[i + 1]);
    }
    return grouped.to_tensor(type, device);
  });
}

TermPtr sparse_view(const Type& type, const void* offsets, const void* cols, bool wide,
                    const void* values, bool read_only, Device device) {
  check_sparse_type(type, device);
  const Index rows = type.shape.rows, index_size = IndexArray::bytes_for(1, wide);
  const auto viewed = [&](const void* data, Index size) {
    if (size > 0) check_pointer("view_csr", data, index_size, device);
    return readable_indices(data, size, wide, device);
  };
  const IndexArray offset_of = viewed(offsets, rows + 1);
  check_offsets("view_csr", offset_of, rows);
  const IndexArray col_of = viewed(cols, offset_of[rows]);
  if (offset_of[rows] > 0) check_pointer("view_csr", values, size_of(type.dtype), device);
  for (Index i = 0; i < rows; ++i) {
    for (Index entry = offset_of[i]; entry < offset_of[i + 1]; ++entry) {
      check_position("view_csr", type.shape, entry, i, col_of[entry]);
      if (entry > offset_of[i] && col_of[entry] <= col_of[entry - 1]) {
        throw IndexError(
            fmt::format("view_csr: row {} has column {} after {}; a view must be sorted and free "
                        "of duplicates (from_csr sorts and sums)",
                        i, col_of[entry], col_of[entry - 1]));
      }
    }
  }
  Pattern::Storage columns = col_of;
  if (const Index entries = offset_of[rows]; !device.is_cpu() && entries > 0) {
    columns = GpuIndices{device.ordinal(), offsets, cols,
                         [=] { return readable_indices(cols, entries, wide, device); }};
  }
  return make_tensor(type, {nullptr,
                            static_cast<std::byte*>(const_cast<void*>(values)),
                            {0, offset_of[rows], 1, 1},
                            std::make_shared<Pattern>(rows, type.shape.cols, offset_of, columns),
                            device,
                            read_only});
}

TermPtr sparse_identity(const Type& type, Device device) {
  check_sparse_type(type, device);
  const Index n = type.shape.rows;
  TermPtr tensor = new_tensor(type, cpu(), Contents::any,
                              identity_pattern(n, n, needs_wide_indices(n, n), MemoryLimit()));
  with_storage_type(type.dtype,
                    [&]<class T>(T) { std::fill_n(operand_of(*tensor).as<T>(), n, T{1}); });
  return moved_to(tensor, device);
}

TermPtr sparse_from_nonzeros(const Term& matrix, Device device) {
  const Type type{matrix.type.dtype, Kind::sparse, matrix.type.shape};
  check_sparse_type(type, device);
  const TermPtr readable = on_host(matrix);
  return with_storage_type(type.dtype, [&]<class T>(T) {
    GroupedEntries<T> grouped;
    grouped.offsets.resize(type.shape.rows + 1);
    for (Index i = 0; i < type.shape.rows && !type.shape.empty(); ++i) {
      const StoredRow<T> row(operand_of(*readable), 0, i);
      for (Index at = 0; at < row.count; ++at) {
        if (row[at] != 0) grouped.entries.push_back({row.column(at), row[at]});
      }
      grouped.offsets[i + 1] = std::ssize(grouped.entries);
    }
    TermPtr nonzeros = grouped.to_tensor(type, device);
    record_copy(*nonzeros, matrix);
    return nonzeros;
  });
}

TermPtr sparse_from_largest(const Term& matrix, Index count) {
  if (count < 0) throw ShapeError(fmt::format("row_topk: k is {}, which is negative", count));
  const Type type{matrix.type.dtype, Kind::sparse, matrix.type.shape};
  check_sparse_type(type, matrix.array.device);
  const TermPtr readable = on_host(matrix);
  const BoundOperand operand = operand_of(*readable);
  return with_storage_type(type.dtype, [&]<class T>(T) {
    using Entry = typename GroupedEntries<T>::Entry;
    const auto ranks_before = [](const Entry& a, const Entry& b) {
      if (std::isnan(a.value) != std::isnan(b.value)) return std::isnan(a.value);
      return a.value > b.value || (!(a.value < b.value) && a.col < b.col);
    };
    GroupedEntries<T> grouped;
    grouped.offsets.resize(type.shape.rows + 1);
    for (Index i = 0; i < type.shape.rows && !type.shape.empty(); ++i)
      grouped.offsets[i + 1] =
          grouped.offsets[i] + std::min(count, StoredRow<T>(operand, 0, i).count);
    grouped.entries.resize(grouped.offsets.back());
    if (!grouped.entries.empty()) {
      for_each_row(type.shape, work_in(operand), [&](Index, Index i) {
        const StoredRow<T> row(operand, 0, i);
        const auto entry_at = [&](Index at) { return Entry{row.column(at), row[at]}; };
        // A heap of the best so far, whose top is the worst of them.
        const std::span best(grouped.entries.begin() + grouped.offsets[i],
                             grouped.entries.begin() + grouped.offsets[i + 1]);
        for (Index at = 0; at < std::ssize(best); ++at) best[at] = entry_at(at);
        std::ranges::make_heap(best, ranks_before);
        for (Index at = std::ssize(best); at < row.count; ++at) {
          if (!ranks_before(entry_at(at), best.front())) continue;
          std::ranges::pop_heap(best, ranks_before);
          best.back() = entry_at(at);
          std::ranges::push_heap(best, ranks_before);
        }
      });
    }
    TermPtr largest = grouped.to_tensor(type, matrix.array.device);
    record_selection(*largest, matrix);
    return largest;
  });
}

}  // namespace dsl::detail
