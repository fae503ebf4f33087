// How a GPU does a tile kernel. It depends on the sizes' classes alone, as the kernel's text does.
#pragma once

#include <span>
#include <vector>

#include "ir/tile_kernel.hpp"

namespace dsl::detail {

struct GpuDots {
  bool on_tensor_cores = false;
  Index depth = 0;    ///< the columns of its operands that pass through shared memory together
  bool held = false;  ///< the strip's rows stay in registers from tile to tile
};

struct GpuProduct {
  bool on_tensor_cores = false;
  Index width = 0;       ///< the columns that one block sums
  bool in_runs = false;  ///< it may have too many terms to add in one run
};

class GpuTiles {
 public:
  GpuTiles(const TileKernel& kernel, std::span<const Operand> operands);

  GpuDots dots(const TileValue& dot) const;
  GpuProduct product(const TileResult& result) const;

  bool rounds_weights() const;
  /// Whether that value is an exponential that is only summed and rounded. One that anything else
  /// reads may be compared with the same from another kernel.
  bool has_rough_exponential(int id) const;
  bool uses_tensor_cores() const;
  int tile_cols() const;
  /// How many blocks should fit in the registers of a multiprocessor.
  int resident_blocks() const;
  /// The most columns of a product that one block sums. Further blocks make the tiles again.
  Index most_product_cols() const;

 private:
  bool suits_tensor_cores(int input, DType computed) const;
  bool on_tensor_cores(const TileValue& value) const;
  bool on_tensor_cores(const TileResult& result) const;

  const TileKernel& kernel_;
  const TileProgram& program_;
  std::span<const Operand> operands_;
};

}  // namespace dsl::detail
