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

void PatternBuilder::allocate_counted_entries() {
  // Narrow offsets may wrap here, but are not used unless the total, which cannot, fits them.
  Index entries = 0;
  offsets.set(0, 0);
  for (Index row = 1; row <= request.rows; ++row) {
    entries = saturating_sum(entries, offsets[row]);
    offsets.set(row, entries);
  }
  const bool wide = request.wide || needs_wide_indices(request.cols, entries);
  const Index index_bytes = IndexArray::bytes_for(entries, wide);
  const auto describe = [&] {
    return fmt::format("a {}x{} sparse result with {} entries", request.rows, request.cols,
                       entries);
  };
  if (request.value_bytes > 0) {
    request.limit.on(*request.queue)
        .check(saturating_sum(index_bytes, saturating_product(entries, request.value_bytes)),
               describe);
  }
  request.limit.check(index_bytes, describe);
  if (wide != request.wide) throw IndicesTooNarrow();
  try {
    columns = IndexArray(entries, wide);
  } catch (const MemoryError& error) {
    throw MemoryError(fmt::format("{}: {}", describe(), error.what()));
  }
}

PatternPtr PatternBuilder::finished() const {
  return std::make_shared<Pattern>(request.rows, request.cols, offsets, columns);
}

}  // namespace dsl::detail
