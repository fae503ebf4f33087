#include "dsl/ops/masks.hpp"

#include <algorithm>

#include "api/indices.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl::detail {

TermPtr write_band(DType dtype, Index rows, Index cols, Index below, Index above) {
  check_extents({dtype, Kind::sparse, {1, rows, cols}});
  const Band band{rows, cols, -std::clamp(below, -cols, rows), std::clamp(above, -rows, cols)};
  return pattern_term(WrittenOp::pattern, dtype, implicit_pattern(band));
}

TermPtr write_block_diagonal(DType dtype, const Indices& lengths) {
  const PatternMemo::Key key{PatternMemo::Key::Kind::block_diagonal,
                             {Internals::list(lengths).get()}};
  PatternPtr pattern = PatternMemo::get<Pattern>(key, [&] {
    std::vector<Index> corners = {0};
    for (const Index length : lengths.to_vector())
      corners.push_back(saturating_sum(corners.back(), length));
    Band band{corners.back(), corners.back()};
    band.blocks = std::make_shared<const DiagonalBlocks>(std::move(corners));
    return implicit_pattern(band);
  });
  return pattern_term(WrittenOp::pattern, dtype, std::move(pattern), lengths.device());
}

}  // namespace dsl::detail
