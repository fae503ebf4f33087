#include "runtime/tile_operands.hpp"

namespace dsl::detail {

TileOperands::TileOperands(std::span<const BoundOperand> bound, TileSize size,
                           const IndexAddresses& addresses) {
  const auto [batch, rows, cols] = bound.front().shape;
  domain = {batch, rows, cols, nullptr, nullptr, nullptr};
  if (const Pattern* mask = bound.front().pattern) {
    map_ = tile_map_of(*mask, size);
    domain.strips = static_cast<const long*>(addresses.of(map_->strips));
    domain.runs = static_cast<const prelude::TileRun*>(addresses.of(map_->runs));
    domain.words = static_cast<const unsigned long long*>(addresses.of(map_->words));
  }
  for (const BoundOperand& operand : bound) {
    prelude::TileOperand& made = operands.emplace_back();
    made.data = operand.data;
    if (operand.data == nullptr) made.offset = operand.layout.offset;
    made.batch = operand.layout.batch;
    made.row = operand.layout.row;
    made.col = operand.layout.col;
    made.repeats = batch / operand.shape.batch;
    made.cols = operand.shape.cols;
    const Pattern* pattern = operand.pattern;
    if (pattern == nullptr) continue;
    made.wide = pattern->wide() ? 1 : 0;
    made.implicit = pattern->band() != nullptr ? 1 : 0;
    made.offsets = addresses.offsets(*pattern);
    made.columns = pattern->band() != nullptr ? addresses.of(*first_columns_.emplace_back(
                                                    first_columns_of(*pattern, addresses.device)))
                                              : addresses.columns(*pattern);
  }
}

}  // namespace dsl::detail
