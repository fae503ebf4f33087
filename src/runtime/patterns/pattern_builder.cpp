#include "runtime/patterns/pattern_builder.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {

PatternBuilder::PatternBuilder(const PatternRequest& wanted) : request(wanted) {
  request.limit.check(IndexArray::bytes_for(saturating_sum(request.rows, 1), request.wide), [&] {
    return fmt::format("the row offsets of a {}x{} pattern", request.rows, request.cols);
  });
  offsets = IndexArray(request.rows + 1, request.wide);
}

std::string PatternBuilder::describe(Index entries) const {
  return fmt::format("a {}x{} sparse result with {} entries", request.rows, request.cols, entries);
}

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
  const bool wide = request.wide || needs_wide_indices(request.cols, entries);
  const Index index_bytes = IndexArray::bytes_for(entries, wide);
  const auto result = [&] { return describe(entries); };
  if (request.value_bytes > 0) {
    request.limit.on(*request.queue)
        .check(saturating_sum(index_bytes, saturating_product(entries, request.value_bytes)),
               result);
  }
  request.limit.check(index_bytes, result);
  if (wide != request.wide) throw IndicesTooNarrow();
  return entries;
}

void PatternBuilder::allocate_entries(Index entries) {
  try {
    columns = IndexArray(entries, request.wide);
  } catch (const MemoryError& error) {
    throw MemoryError(fmt::format("{}: {}", describe(entries), error.what()));
  }
}

PatternPtr PatternBuilder::finished(std::uint64_t identity) const {
  return std::make_shared<Pattern>(request.rows, request.cols, offsets, columns, identity);
}

}  // namespace dsl::detail
