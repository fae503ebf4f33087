#include "runtime/patterns/band.hpp"

#include <atomic>
#include <iterator>

namespace dsl::detail {
namespace {

constinit std::atomic<Index> last_blocks_identity = 0;

std::shared_ptr<const DiagonalBlocks> common_blocks(const Band& a, const Band& b) {
  if (!a.blocks) return b.blocks;
  if (!b.blocks || a.blocks == b.blocks) return a.blocks;
  std::vector<Index> corners;
  std::ranges::set_union(a.blocks->corners, b.blocks->corners, std::back_inserter(corners));
  return std::make_shared<const DiagonalBlocks>(std::move(corners));
}

std::optional<Band> block_of(const Band& a, const PatternFormula& formula) {
  const Index rows = formula.rows, cols = formula.cols, top = formula.arguments[0],
              left = formula.arguments[1];
  if (a.blocks || top < 0 || left < 0 || top > a.rows - rows || left > a.cols - cols) return {};
  const auto moved = [&](Index diagonal) {
    return std::clamp(saturating_sum(diagonal, top - left), -rows, cols);
  };
  return Band{rows, cols, moved(a.lowest), moved(a.highest)};
}

}  // namespace

DiagonalBlocks::DiagonalBlocks(std::vector<Index> given)
    : corners(std::move(given)), identity(++last_blocks_identity) {}

Index Band::longest_column_bound() const {
  Index widest = blocks ? 0 : rows;
  for (std::size_t at = 1; blocks && at < blocks->corners.size(); ++at)
    widest = std::max(widest, blocks->corners[at] - blocks->corners[at - 1]);
  return std::clamp<Index>(saturating_sum(highest, 1 - lowest), 0, widest);
}

std::optional<Band> band_of(const PatternFormula& formula, const Band* a, const Band* b) {
  const Index rows = formula.rows, cols = formula.cols, diagonal = formula.arguments[0];
  if (formula.op == PatternOp::full) return Band{rows, cols};
  if (formula.op == PatternOp::identity) return Band{rows, cols, 0, 0};
  if (a == nullptr) return {};
  if (formula.op == PatternOp::transpose)
    return Band{rows, cols, -a->highest, -a->lowest, a->blocks};
  if (formula.op == PatternOp::tril)
    return Band{rows, cols, a->lowest, std::min(a->highest, diagonal), a->blocks};
  if (formula.op == PatternOp::triu)
    return Band{rows, cols, std::max(a->lowest, diagonal), a->highest, a->blocks};
  if (formula.op == PatternOp::block) return block_of(*a, formula);
  if (formula.op != PatternOp::intersect || b == nullptr) return {};
  return Band{rows, cols, std::max(a->lowest, b->lowest), std::min(a->highest, b->highest),
              common_blocks(*a, *b)};
}

}  // namespace dsl::detail
