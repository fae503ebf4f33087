#include "runtime/patterns/joins/stacks.hpp"

#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/device_patterns.hpp"

namespace dsl::detail {
namespace {

/// The rows of a part that are among some rows of the stack.
template <class Body>
void for_rows_among(const PlacedPattern& part, Index first, Index last, const Body& body) {
  visit_csr(*part.pattern, [&](const auto csr) {
    const Index end = std::min(last, part.row + csr.rows);
    for (Index i = std::max(first, part.row); i < end; ++i) body(i, csr.row(i - part.row));
  });
}

}  // namespace

PatternPtr stacked_pattern(const PatternRequest& request, std::span<const PlacedPattern> parts) {
  if (const DevicePatterns* gpu = patterns_on(request.device()))
    return gpu->stacked(request, parts);
  PatternBuilder builder(request);
  double work = 0;
  for (const PlacedPattern& part : parts) {
    part.pattern->columns();
    work += static_cast<double>(part.pattern->rows() + part.pattern->entries());
  }
  builder.offsets.visit_writable([&]<class I>(I* offsets) {
    std::fill_n(offsets, request.rows + 1, 0);
    for (const PlacedPattern& part : parts) {
      for_rows_among(part, 0, request.rows,
                     [&](Index i, auto row) { offsets[i + 1] += static_cast<I>(row.size()); });
    }
    builder.allocate_counted_entries();

    I* const columns = builder.columns.writable<I>();
    parallel_for(request.rows, work, [&](Index first, Index last) {
      std::vector<I> next(offsets + first, offsets + last);
      for (const PlacedPattern& part : parts) {
        for_rows_among(part, first, last, [&, left = part.col](Index i, auto row) {
          I* to = columns + next[i - first];
          for (const auto col : row) *to++ = static_cast<I>(col + left);
          next[i - first] = static_cast<I>(to - columns);
        });
      }
    });
  });
  return builder.finished();
}

}  // namespace dsl::detail
