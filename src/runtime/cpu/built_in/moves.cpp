// Built-in kernels that move whole rows: by a list, or into a sparse stack.
#include "ir/element_types.hpp"
#include "runtime/cpu/built_in/built_in.hpp"
#include "runtime/cpu/built_in/sparse_products.hpp"
#include "runtime/cpu/loops.hpp"
#include "runtime/patterns/csr.hpp"

namespace dsl::detail {
namespace {

/// Listed rows lie anywhere, so each is asked for this many ahead.
constexpr Index listed_row_lead = 16;

/// A line that is to be written is taken from the other cores at once.
void prefetch_line(const std::byte* line, bool is_written) {
#if defined(__x86_64__)
  if (is_written) {
    asm volatile("prefetchw %0" : : "m"(*line));  // compilers emit it only for newer targets
    return;
  }
#endif
  __builtin_prefetch(line);
}

template <class From, class To>
[[gnu::always_inline]] inline void move_row(bool adds, const From* from, Index from_stride, To* to,
                                            Index to_stride, Index count) {
  if constexpr (std::is_floating_point_v<From>) {
    if (adds) {
#pragma omp simd
      for (Index j = 0; j < count; ++j) to[j * to_stride] += from[j * from_stride];
      return;
    }
  }
#pragma omp simd
  for (Index j = 0; j < count; ++j) to[j * to_stride] = static_cast<To>(from[j * from_stride]);
}

/// Rows of one element, which would each take far longer to set up than to move.
template <class From, class To>
void copy_listed_elements(const built_in::CopyRows& kernel, Operands operands) {
  const Pattern& list = *operands[0].pattern;
  const BoundOperand &from = operands[1], &to = operands[2];
  for (Index k = 0; k < to.shape.batch; ++k) {
    const From* const source = from.as<From>() + from.layout.at(k, 0, 0);
    To* const target = to.as<To>() + to.layout.at(k, 0, 0);
    parallel_for(list.rows(), 2 * static_cast<double>(list.rows()), [&](Index first, Index last) {
      list.columns().visit([&, kernel, from_stride = from.layout.row,
                            to_stride = to.layout.row](const auto* indices) {
        for (Index e = first; e < last; ++e) {
          const Index i = indices[e];
          move_row(kernel.adds, source + (kernel.puts ? e : i) * from_stride, 1,
                   target + (kernel.puts ? i : e) * to_stride, 1, 1);
        }
      });
    });
  }
}

template <class From, class To>
void copy_listed_rows(const built_in::CopyRows& kernel, Operands operands) {
  const bool puts = kernel.puts;
  const Pattern& list = *operands[0].pattern;
  if (operands[2].shape.cols == 1 && list.is_list())
    return copy_listed_elements<From, To>(kernel, operands);
  const BoundOperand &from = operands[1], &to = operands[2], &table = puts ? to : from;
  const Index cols = to.shape.cols, from_stride = from.layout.col, to_stride = to.layout.col;
  const Index size = size_of(table.dtype);
  const Index bytes_ahead =
      table.layout.col == 1 ? std::min<Index>(cols * size, 8 * cache_line) : 1;
  const Shape rows{to.shape.batch, list.rows(), 1};
  for_each_row(rows, 2 * work_in(puts ? from : to), [&](Index k, Index e) {
    const Index entry = list.begin(e);
    if (entry == list.end(e)) return;
    if (entry + listed_row_lead < list.entries()) {
      const std::byte* later =
          table.data + table.layout.at(k, list.column(entry + listed_row_lead), 0) * size;
      for (Index at = 0; at < bytes_ahead; at += cache_line) prefetch_line(later + at, puts);
    }
    const Index i = list.column(entry);
    const From* source = from.as<From>() + from.layout.at(k, puts ? e : i, 0);
    To* target = to.as<To>() + to.layout.at(k, puts ? i : e, 0);
    if (from_stride == 1 && to_stride == 1)
      return move_row(kernel.adds, source, 1, target, 1, cols);
    move_row(kernel.adds, source, from_stride, target, to_stride, cols);
  });
}

template <class T, class I, class J>
void place_rows(const Csr<I> part, const Csr<J> whole, Index top, Index left, EntryValues<T> from,
                EntryValues<T> to, Index first, Index last) {
  for (Index i = first; i < last; ++i) {
    const Index source = part.offsets[i], count = part.length(i);
    if (count == 0) continue;
    // The first and the last part of a row need no search.
    const std::span<const J> row = whole.row(top + i);
    const J* start = row.data() + row.size() - count;
    if (const Index col = part.columns[source] + left; left == 0) {
      start = row.data();
    } else if (*start != col) {
      start = std::lower_bound(row.data(), start, col);
    }
    const Index place = start - whole.columns;
    for (Index at = 0; at < count; ++at) to[place + at] = from[source + at];
  }
}

template <class T>
void place_entries(const built_in::PlaceEntries& corner, const BoundOperand& part,
                   const BoundOperand& out) {
  const Index rows = part.shape.rows;
  for (Index k = 0; k < out.shape.batch; ++k) {
    parallel_for(
        rows, static_cast<double>(rows + part.pattern->entries()), [&](Index first, Index last) {
          visit_csr(*part.pattern, [&](const auto& own) {
            visit_csr(*out.pattern, [&](const auto& whole) {
              place_rows<T>(own, whole, corner.row, corner.col, {part, k}, {out, k}, first, last);
            });
          });
        });
  }
}

}  // namespace

void run_built_in(const built_in::CopyRows& kernel, Operands operands) {
  with_storage_type(operands[1].dtype, [&]<class From>(From) {
    if (operands[2].dtype == operands[1].dtype)
      return copy_listed_rows<From, From>(kernel, operands);
    if constexpr (is_narrow(dtype_of<From>)) copy_listed_rows<From, float>(kernel, operands);
  });
}

void run_built_in(const built_in::PlaceEntries& kernel, Operands operands) {
  with_compute_type(operands[1].dtype,
                    [&]<class T>(T) { place_entries<T>(kernel, operands[0], operands[1]); });
}

}  // namespace dsl::detail
