#include "runtime/patterns/joins/kronecker.hpp"

#include <fmt/format.h>

#include "runtime/patterns/device_patterns.hpp"
#include "runtime/patterns/lists.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl::detail {
namespace {

/// Where a row's stored elements start. That of the row past the last is their number.
Index start_of_row(const KroneckerFactor& factor, Index row) {
  return factor.pattern != nullptr ? factor.pattern->begin(row)
                                   : saturating_product(row, factor.cols);
}

Index column_of(const KroneckerFactor& factor, Index element) {
  return factor.pattern != nullptr ? factor.pattern->column(element) : element % factor.cols;
}

Index stored_elements(const KroneckerFactor& factor) {
  return factor.pattern != nullptr ? factor.pattern->entries() : start_of_row(factor, factor.rows);
}

Device device_of(const KroneckerFactor& factor) {
  return factor.pattern != nullptr ? factor.pattern->device() : cpu();
}

PatternPtr list_kronecker(const PatternRequest& request, const KroneckerFactor& a,
                          const KroneckerFactor& b, const IndexArray& from_a,
                          const IndexArray& from_b) {
  if (const DevicePatterns* gpu = patterns_on(request.device()))
    return gpu->kronecker(request, a, b, from_a, from_b);
  const Index rows = request.rows, entries = from_a.size(), of_b = stored_elements(b);
  PatternBuilder builder(request);
  builder.allocate_entries(entries);
  builder.offsets.set(rows, entries);
  for (const KroneckerFactor* factor : {&a, &b}) {
    if (factor->pattern != nullptr) factor->pattern->columns();
  }
  parallel_for_each(rows, 4 * static_cast<double>(rows + entries), [&](Index row) {
    const Index a_first = start_of_row(a, row / b.rows), a_last = start_of_row(a, row / b.rows + 1);
    const Index b_first = start_of_row(b, row % b.rows), b_last = start_of_row(b, row % b.rows + 1);
    Index entry = a_first * of_b + (a_last - a_first) * b_first;
    builder.offsets.set(row, entry);
    for (Index x = a_first; x < a_last && b_first < b_last; ++x) {
      const Index left = column_of(a, x) * b.cols;
      for (Index y = b_first; y < b_last; ++y, ++entry) {
        builder.columns.set(entry, left + column_of(b, y));
        from_a.set(entry, x);
        from_b.set(entry, y);
      }
    }
  });
  return builder.finished();
}

KroneckerPattern find_kronecker(const KroneckerFactor& a, const KroneckerFactor& b, Device device) {
  const Index of_a = stored_elements(a), of_b = stored_elements(b);
  const Index rows = a.rows * b.rows, cols = a.cols * b.cols;
  const Index entries = saturating_product(of_a, of_b);
  const PatternRequest request{rows, cols, needs_wide_indices(cols, entries), MemoryLimit(),
                               &queue_for(device)};
  constexpr Index arrays = 5;  // the columns, and two lists with their offsets
  request.limit.on(*request.queue)
      .check(IndexArray::bytes_for(saturating_product(entries, arrays), request.wide), [&] {
        return fmt::format("kron: a {}x{} sparse result with {} entries", rows, cols, entries);
      });
  const IndexArray from_a(entries, needs_wide_indices(of_a, entries), device);
  const IndexArray from_b(entries, needs_wide_indices(of_b, entries), device);
  return {list_kronecker(request, a, b, from_a, from_b),
          {new_list(from_a, entries, of_a), new_list(from_b, entries, of_b)}};
}

}  // namespace

Index KroneckerPattern::bytes() const {
  return pattern->bytes() + elements[0]->bytes() + elements[1]->bytes();
}

std::shared_ptr<const KroneckerPattern> kronecker_pattern(const KroneckerFactor& a,
                                                          const KroneckerFactor& b) {
  const PatternMemo::Key key{PatternMemo::Key::Kind::kronecker,
                             {a.pattern, b.pattern},
                             {a.rows, a.cols, b.rows, b.cols},
                             gpu_among(device_of(a), device_of(b))};
  return PatternMemo::get<KroneckerPattern>(key, [&] {
    return std::make_shared<const KroneckerPattern>(find_kronecker(a, b, key.device));
  });
}

}  // namespace dsl::detail
