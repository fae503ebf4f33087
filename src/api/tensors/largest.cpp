// `row_topk`, which stores no matrix that is much larger than its result.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "api/gradients/history.hpp"
#include "api/tensors/grouped_entries.hpp"
#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "dsl/plan.hpp"
#include "runtime/cpu/loops.hpp"

namespace dsl::detail {
namespace {

/// Lists take 16 bytes for each element that they may keep. A sparse matrix's rows may have far
/// fewer than it has columns.
bool is_worth_streaming(const Term& matrix, Index count) {
  constexpr Index least_cols_for_each_kept = 4, most_kept_of_sparse = 256;
  const Type& type = matrix.type;
  return matrix.operation.op != WrittenOp::input && !type.shape.empty() && count > 0 &&
         count <= type.shape.cols / least_cols_for_each_kept &&
         (!is_sparse(type.kind) || count <= most_kept_of_sparse);
}

/// The result of `row_top`, which ranks the elements as they would be stored.
TermPtr top_lists_of(TermPtr matrix, Index count) {
  const Type type = matrix->type;
  if (is_narrow(type.dtype)) matrix = make_term({WrittenOp::cast, type.dtype}, type, {matrix});
  return evaluate(make_term({WrittenOp::row_top, attr::Kept{count}},
                            {DType::f64, Kind::matrix, {1, type.shape.rows, 2 * count}}, {matrix}));
}

TermPtr from_top_lists(const Term& lists, const Type& type) {
  const BoundOperand pairs = operand_of(lists);
  if (const DeviceTensors* gpu = tensors_on(lists.array.device))
    return sparse_tensor_of(type, gpu->from_top_lists(type.shape, type.dtype, pairs));
  const GroupedEntries<double> grouped(element_count(pairs.shape) / 2);
  std::vector<Index> offsets = {0};
  for (Index i = 0, entries = 0; i < type.shape.rows; ++i) {
    const StoredRow<double> row(pairs, 0, i);
    for (Index at = 0; at < row.count; at += 2) {
      if (std::isfinite(row[at + 1]))
        grouped.entries()[entries++] = {static_cast<Index>(row[at + 1]), row[at]};
    }
    offsets.push_back(entries);
  }
  return grouped.to_tensor(type, cpu(), offsets);
}

template <class T>
TermPtr largest_on_host(const BoundOperand& operand, const Type& type, Index count) {
  using Entry = typename GroupedEntries<T>::Entry;
  const auto ranks_before = [](const Entry& a, const Entry& b) {
    if (std::isnan(a.value) != std::isnan(b.value)) return std::isnan(a.value);
    return a.value > b.value || (!(a.value < b.value) && a.col < b.col);
  };
  std::vector<Index> offsets(type.shape.rows + 1);
  for (Index i = 0; i < type.shape.rows && !type.shape.empty(); ++i)
    offsets[i + 1] = offsets[i] + std::min(count, StoredRow<T>(operand, 0, i).count);
  const GroupedEntries<T> grouped(offsets.back());
  if (offsets.back() > 0) {
    for_each_row(type.shape, work_in(operand), [&](Index, Index i) {
      const StoredRow<T> row(operand, 0, i);
      const auto entry_at = [&](Index at) { return Entry{row.column(at), row[at]}; };
      // A heap of the best so far, whose top is the worst of them.
      const std::span best(grouped.entries() + offsets[i], grouped.entries() + offsets[i + 1]);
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
  return grouped.to_tensor(type, cpu(), offsets);
}

TermPtr largest_stored(const Term& matrix, const Type& type, Index count) {
  const BoundOperand operand = operand_of(matrix);
  if (const DeviceTensors* gpu = tensors_on(matrix.array.device))
    return sparse_tensor_of(type, gpu->largest(operand, count));
  return with_storage_type(type.dtype,
                           [&]<class T>(T) { return largest_on_host<T>(operand, type, count); });
}

}  // namespace

TermPtr sparse_from_largest(const TermPtr& matrix, Index count) {
  check_not_distributed("row_topk", *matrix);
  if (count < 0) throw ShapeError(fmt::format("row_topk: k is {}, which is negative", count));
  const Type type{matrix->type.dtype, Kind::sparse, matrix->type.shape};
  check_sparse_type(type, cpu());
  const bool streams = is_worth_streaming(*matrix, count);
  TermPtr source = matrix;
  if (matrix->operation.op != WrittenOp::input)
    source = streams ? top_lists_of(matrix, count) : evaluate(matrix);
  TermPtr largest = streams ? from_top_lists(*source, type) : largest_stored(*source, type, count);
  record_selection(*largest, *source);
  return largest;
}

}  // namespace dsl::detail
