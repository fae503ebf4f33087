// The operands and the mask of a tile step, as its kernel takes them.
#pragma once

#include <functional>
#include <vector>

#include "codegen/prelude/tiles/tile_abi.hpp"
#include "runtime/backend.hpp"
#include "runtime/patterns/tile_map.hpp"

namespace dsl::detail {

/// Where the device reads a pattern's arrays.
struct IndexAddresses {
  std::function<const void*(const Pattern&)> offsets, columns;
  std::function<const void*(const IndexArray&)> of;
  Device device = cpu();
};

class TileOperands {
 public:
  TileOperands(std::span<const BoundOperand> bound, TileSize size, const IndexAddresses& addresses);

  prelude::TileDomain domain = {};
  std::vector<prelude::TileOperand> operands;

 private:
  std::shared_ptr<const TileMap> map_;
  std::vector<std::shared_ptr<const IndexArray>> first_columns_;
};

}  // namespace dsl::detail
