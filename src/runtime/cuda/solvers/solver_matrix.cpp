#include "runtime/cuda/solvers/solver_matrix.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

/// Calls `visit(row, column, source)`, with the columns of each row in order.
template <class Visit>
void for_selected_entries(const Pattern& pattern, Selection selection, const Visit& visit) {
  using Part = Selection::Part;
  using Place = Selection::Place;
  const IndexArray& columns = pattern.columns();
  for (Index i = 0; i < pattern.rows(); ++i) {
    const auto take = [&](Index first, Index last) {
      for (Index entry = first; entry < last; ++entry) {
        if (selection.place != Place::transposed) visit(i, columns[entry], entry);
        if (selection.place != Place::same) visit(columns[entry], i, entry);
      }
    };
    const Index middle = pattern.lower_bound(i, i);
    const bool has_diagonal = middle < pattern.end(i) && columns[middle] == i;
    if (selection.part != Part::upper) take(pattern.begin(i), middle);
    visit(i, i, has_diagonal ? middle : -1);
    if (selection.part != Part::lower) take(middle + Index{has_diagonal}, pattern.end(i));
  }
}

}  // namespace

SolverMatrix::SolverMatrix(const GpuQueue& queue, const Pattern& pattern, Selection selection,
                           DType type, Index matrices, Indices indices)
    : dtype(type), batch(matrices), rows(pattern.rows()), wide_sources(pattern.wide()) {
  std::vector<Index> counts(static_cast<std::size_t>(rows + 1));
  Index* const next = counts.data();
  for_selected_entries(pattern, selection, [&](Index i, Index, Index) { ++next[i + 1]; });
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  entries = next[rows];

  const Index blocks = indices == Indices::block_diagonal ? batch : 1;
  const Index value_bytes = saturating_product(saturating_product(batch, entries), size_of(dtype));
  const std::shared_ptr<void> identity = allocate_host(value_bytes, Contents::zeros);
  wide = needs_wide_indices(blocks * rows, blocks * entries);
  const IndexArray host_offsets(blocks * rows + 1, wide), host_columns(blocks * entries, wide);
  const IndexArray host_sources(entries, wide_sources);
  for (Index row = 0; row <= blocks * rows; ++row)
    host_offsets.set(row, row / rows * entries + next[row % rows]);
  with_compute_type(dtype, [&]<class T>(T) {
    for_selected_entries(pattern, selection, [&](Index i, Index j, Index source) {
      const Index entry = next[i]++;
      host_sources.set(entry, source);
      for (Index k = 0; k < blocks; ++k) host_columns.set(k * entries + entry, k * rows + j);
      for (Index k = 0; k < batch && i == j; ++k)
        static_cast<T*>(identity.get())[k * entries + entry] = 1;
    });
  });

  const auto upload = [&](const void* data, Index size) {
    bytes += size;
    return queue.memory.upload(data, size);
  };
  offsets = upload(host_offsets.data(), host_offsets.bytes());
  columns = upload(host_columns.data(), host_columns.bytes());
  sources = upload(host_sources.data(), host_sources.bytes());
  values = upload(identity.get(), value_bytes);
}

}  // namespace dsl::detail
