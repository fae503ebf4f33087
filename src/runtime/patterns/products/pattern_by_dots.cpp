// A position of the mask stays if its two rows share a column.
#include <algorithm>

#include "runtime/patterns/device_patterns.hpp"
#include "runtime/patterns/products/product_pattern.hpp"
#include "runtime/patterns/products/row_pairs.hpp"

namespace dsl::detail {

PatternPtr product_by_dots(const PatternRequest& request, const Pattern& a, const Pattern& x,
                           const ProductFilter& filter) {
  if (const DevicePatterns* gpu = patterns_on(request.device()))
    return gpu->product_by_dots(request, a, x, filter);
  const Pattern& mask = *filter.keep;
  std::vector<char> stays(mask.entries());
  RowPairs pairs(a, x, mask);
  pairs.sum([&](const RowPairs::Pair& pair, const auto& probing) {
    const bool meet = std::ranges::any_of(probing.row(pair.probing_row),
                                          [&](Index col) { return pair.held.has(col); });
    if (meet) stays[pairs.mask_entry(pair)] = 1;
    return 0;
  });

  ProductFilter rest = filter;
  rest.keep = nullptr;
  return PatternBuilder(request).from_rows(
      static_cast<double>(mask.entries()), [&](Index i, PatternBuilder::Columns& out) {
        for (Index entry = mask.begin(i); entry < mask.end(i); ++entry) {
          const Index j = mask.column(entry);
          if (stays[entry] != 0 && (rest.admitted(i, word_of(j)) & bit_of(j)) != 0)
            out.push_back(j);
        }
      });
}

}  // namespace dsl::detail
