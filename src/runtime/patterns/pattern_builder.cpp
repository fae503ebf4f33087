#include "runtime/patterns/pattern_builder.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

std::string describe_result(const PatternRequest& request, Index entries) {
  return fmt::format("a {}x{} sparse result with {} entries", request.rows, request.cols, entries);
}

}  // namespace

IndexArray PatternRequest::new_offsets(Device on, Contents contents) const {
  limit.on(queue_for(on)).check(IndexArray::bytes_for(saturating_sum(rows, 1), wide), [&] {
    return fmt::format("the row offsets of a {}x{} pattern", rows, cols);
  });
  return {rows + 1, wide, on, contents};
}

void PatternRequest::check_entries(Index entries, Device on) const {
  const bool needs_wide = wide || needs_wide_indices(cols, entries);
  const Index index_bytes = IndexArray::bytes_for(entries, needs_wide);
  const auto result = [&] { return describe_result(*this, entries); };
  if (value_bytes > 0) {
    limit.on(*queue).check(saturating_sum(index_bytes, saturating_product(entries, value_bytes)),
                           result);
  }
  limit.on(queue_for(on)).check(index_bytes, result);
  if (needs_wide != wide) throw IndicesTooNarrow();
}

IndexArray PatternRequest::new_columns(Index entries, Device on) const {
  try {
    return {entries, wide, on};
  } catch (const MemoryError& error) {
    throw MemoryError(fmt::format("{}: {}", describe_result(*this, entries), error.what()));
  }
}

PatternBuilder::PatternBuilder(const PatternRequest& wanted)
    : request(wanted), offsets(request.new_offsets(cpu())) {}

Index PatternBuilder::sum_counts() const {
  // Narrow offsets may wrap here, but are not used unless the total, which cannot, fits them.
  return offsets.visit_writable([rows = request.rows]<class I>(I* counts) {
    Index total = counts[0] = 0;
    for (Index row = 1; row <= rows; ++row) {
      total = saturating_sum(total, counts[row]);
      counts[row] = static_cast<I>(total);
    }
    return total;
  });
}

Index PatternBuilder::check_counted_entries() const {
  const Index entries = sum_counts();
  request.check_entries(entries, cpu());
  return entries;
}

void PatternBuilder::allocate_entries(Index entries) {
  columns = request.new_columns(entries, cpu());
}

PatternPtr PatternBuilder::finished(std::uint64_t identity) const {
  return std::make_shared<Pattern>(request.rows, request.cols, offsets, columns, identity);
}

}  // namespace dsl::detail
