#include "io/assemble.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "api/tensors/tensors.hpp"
#include "codegen/prelude/tensors/duplicate_sum.hpp"
#include "runtime/cpu/loops.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "support/parallel.hpp"

namespace dsl::detail::io {
namespace {

/// Sorts the entries of one row by column, keeping the order of those that share one.
template <class I, class T>
class RowSorter {
 public:
  void sort(I* columns, T* values, Index length) {
    entries_.resize(length);
    if (length <= longest_ranked) {
      place_by_rank(columns, values, static_cast<int>(length));
    } else {
      for (Index at = 0; at < length; ++at) entries_[at] = {columns[at], values[at]};
      std::stable_sort(entries_.begin(), entries_.end(),
                       [](const auto& a, const auto& b) { return a.first < b.first; });
    }
    for (Index at = 0; at < length; ++at) std::tie(columns[at], values[at]) = entries_[at];
  }

 private:
  static constexpr Index longest_ranked = 128;

  /// Quadratic, but quicker on short rows, since it has no branch to mispredict.
  void place_by_rank(const I* columns, const T* values, int length) {
    for (int at = 0; at < length; ++at) {
      int rank = 0;
      for (int other = 0; other < length; ++other) {
        const I bound = columns[at] + (other < at ? 1 : 0);  // earlier equals go first too
        rank += columns[other] < bound ? 1 : 0;
      }
      entries_[rank] = {columns[at], values[at]};
    }
  }

  std::vector<std::pair<I, T>> entries_;
};

/// Builds CSR arrays with indices of type `I`, on all threads. Duplicates are summed in the file's
/// order, so the thread count changes nothing.
template <class I, class T>
class CsrAssembly {
 public:
  template <class Entries>
  CsrAssembly(const Shape& shape, const Entries& entries, bool is_boolean)
      : shape_(shape),
        offsets_(shape.rows + 1, wide),
        columns_(entries.size(), wide),
        values_(entries.size()) {
    group_by_row(entries);
    if (!sort_rows()) sum_duplicates(is_boolean);
  }

  TermPtr tensor() const {
    return tensor_over(values_, {dtype_of<T>, Kind::sparse, shape_},
                       std::make_shared<Pattern>(shape_.rows, shape_.cols, offsets_, columns_));
  }

 private:
  static constexpr bool wide = sizeof(I) == 8;

  I* offsets() const { return static_cast<I*>(offsets_.writable_data()); }
  I* columns() const { return static_cast<I*>(columns_.writable_data()); }
  double work() const { return static_cast<double>(values_.size()); }

  /// A counting sort, in which each share of the entries has its own place within each row.
  template <class Entries>
  void group_by_row(const Entries& entries) {
    const Index rows = shape_.rows, count = entries.size();
    const Index shares = std::clamp<Index>(count / (rows + 1), 1, workers_for(work()));
    const auto share_of_entries = [&](Index share) {
      return std::span(entries.data() + count * share / shares,
                       entries.data() + count * (share + 1) / shares);
    };
    const Buffer<I> places(shares * rows);
    parallel_for_each(shares, work(), [&](Index share) {
      I* const counts = &places[share * rows];
      std::fill_n(counts, rows, 0);
      for (const auto& entry : share_of_entries(share)) ++counts[entry.row];
    });

    I next = 0;
    for (Index row = 0; row < rows; ++row) {
      offsets()[row] = next;
      for (Index share = 0; share < shares; ++share) {
        next += std::exchange(places[share * rows + row], next);
      }
    }
    offsets()[rows] = next;
    parallel_for_each(shares, work(), [&](Index share) {
      scatter(share_of_entries(share), &places[share * rows]);
    });
  }

  /// Unless the file is sorted by row, every access here misses the cache, so it looks ahead.
  template <class Entries>
  void scatter(Entries entries, I* places) const {
    constexpr std::size_t ahead = 16;
    I* const cols = columns();
    T* const values = values_.data();
    for (std::size_t at = 0; at < entries.size(); ++at) {
      if (at + 2 * ahead < entries.size()) {
        __builtin_prefetch(places + entries[at + 2 * ahead].row);
        __builtin_prefetch(cols + places[entries[at + ahead].row]);
        __builtin_prefetch(values + places[entries[at + ahead].row]);
      }
      const I place = places[entries[at].row]++;
      cols[place] = static_cast<I>(entries[at].col);
      values[place] = entries[at].value;
    }
  }

  /// False if some row has a column twice.
  bool sort_rows() {
    std::atomic<bool> distinct = true;
    parallel_for(shape_.rows, work(), [&](Index first_row, Index last_row) {
      RowSorter<I, T> sorter;
      for (Index row = first_row; row < last_row; ++row) {
        I *const first = columns() + offsets()[row], *const last = columns() + offsets()[row + 1];
        if (std::adjacent_find(first, last, std::greater_equal<>()) == last) continue;
        sorter.sort(first, &values_[offsets()[row]], last - first);
        if (distinct && std::adjacent_find(first, last) != last) distinct = false;
      }
    });
    return distinct;
  }

  void sum_duplicates(bool is_boolean) {
    I kept = 0;
    for (Index row = 0; row < shape_.rows; ++row) {
      const I last = offsets()[row + 1];
      for (I entry = std::exchange(offsets()[row], kept); entry < last; ++kept) {
        const I col = columns()[kept] = columns()[entry];
        values_[kept] = values_[entry++];
        if (entry == last || columns()[entry] != col) continue;
        prelude::DuplicateSum sum(values_[kept]);
        while (entry < last && columns()[entry] == col) sum.add(values_[entry++]);
        values_[kept] = static_cast<T>(is_boolean ? std::min(sum.total(), 1.0) : sum.total());
      }
    }
    offsets()[shape_.rows] = kept;

    const IndexArray fewer_columns(kept, wide);
    std::copy_n(columns(), kept, static_cast<I*>(fewer_columns.writable_data()));
    columns_ = fewer_columns;
    const Buffer<T> fewer_values(kept);
    std::copy_n(values_.data(), kept, fewer_values.data());
    values_ = fewer_values;
  }

  Shape shape_;
  IndexArray offsets_, columns_;
  Buffer<T> values_;
};

/// Checks that the offsets, as many places for sorting, and the entries fit in memory together.
void check_room_for_csr(const Shape& shape, Index entries, Index value_bytes) {
  const bool wide = needs_wide_indices(shape.cols, entries);
  const Index indices = saturating_sum(saturating_product(shape.rows, 2), entries + 1);
  MemoryLimit().check(
      saturating_sum(IndexArray::bytes_for(indices, wide), entries * value_bytes), [&] {
        return fmt::format("a {} sparse matrix with {} entries", shape_text(shape), entries);
      });
}

template <class T>
TermPtr with_full_pattern(const Shape& shape, const Buffer<T>& elements) {
  check_room_for_csr(shape, elements.size(), 0);
  const bool wide = needs_wide_indices(shape.cols, elements.size());
  const IndexArray offsets(shape.rows + 1, wide), columns(elements.size(), wide);
  for (Index row = 0; row <= shape.rows; ++row) offsets.set(row, row * shape.cols);
  for (Index entry = 0; entry < elements.size(); ++entry) columns.set(entry, entry % shape.cols);
  return tensor_over(elements, {dtype_of<T>, Kind::sparse, shape},
                     std::make_shared<Pattern>(shape.rows, shape.cols, offsets, columns));
}

}  // namespace

template <class T>
TermPtr assemble_sparse(const FileMatrix<T>& matrix) {
  const Shape& shape = matrix.shape;
  if (const auto* elements = std::get_if<Buffer<T>>(&matrix.data)) {
    return with_full_pattern(shape, *elements);
  }
  const auto assemble = [&](const auto& entries) {
    check_room_for_csr(shape, entries.size(), sizeof(T));
    return needs_wide_indices(shape.cols, entries.size())
               ? CsrAssembly<std::int64_t, T>(shape, entries, matrix.is_boolean).tensor()
               : CsrAssembly<std::int32_t, T>(shape, entries, matrix.is_boolean).tensor();
  };
  return std::visit(assemble, std::get<EntryList<T>>(matrix.data));
}

template <class T>
TermPtr assemble_dense(const FileMatrix<T>& matrix, Kind kind) {
  const Type type{dtype_of<T>, kind, matrix.shape};
  if (const auto* elements = std::get_if<Buffer<T>>(&matrix.data)) {
    return tensor_over(*elements, type);
  }
  TermPtr dense = new_tensor(type, cpu(), Contents::zeros);
  T* const data = operand_of(*dense).template as<T>();
  const auto place_if_distinct = [&](const auto& entries) {
    for (const auto& [row, col, value] : entries) {
      if (std::exchange(data[row * type.shape.cols + col], value) != 0) return false;
    }
    return true;
  };
  if (std::visit(place_if_distinct, std::get<EntryList<T>>(matrix.data))) return dense;

  // Duplicates are added up accurately only once they are side by side.
  const TermPtr summed = assemble_sparse(matrix);
  for (Index i = 0; i < type.shape.rows; ++i) {
    const StoredRow<T> row(operand_of(*summed), 0, i);
    for (Index at = 0; at < row.count; ++at) data[i * type.shape.cols + row.column(at)] = row[at];
  }
  return dense;
}

template TermPtr assemble_sparse(const FileMatrix<float>&);
template TermPtr assemble_sparse(const FileMatrix<double>&);
template TermPtr assemble_dense(const FileMatrix<float>&, Kind);
template TermPtr assemble_dense(const FileMatrix<double>&, Kind);

}  // namespace dsl::detail::io
