// A tile program as a step. Its operands are the program's inputs, and then its results.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "graph/tile_program.hpp"
#include "ir/operand.hpp"

namespace dsl::detail {

struct TileKernel {
  TileProgram program;
  bool has_tensor_cores = false;
  /// Whether weights may be rounded to 16 bits for them. All that it feeds must be.
  bool may_round_weights = false;
};

/// What one pass over a strip's tiles works out.
struct TilePhase {
  std::vector<int> shifts;      ///< the values that its sums and products are relative to
  std::vector<int> maxima;      ///< which those come from, and so go first in each tile
  std::vector<int> reductions;  ///< the others
  std::vector<int> results;     ///< places in the program's list; not those for each row
};

std::vector<TilePhase> phases_of(const TileProgram& program);

/// The values that vary along the row and that `roots` need, in order. Those that are `given`
/// are among them, and need nothing.
std::vector<int> values_along_row(const TileProgram& program, std::span<const int> roots,
                                  std::span<const int> given = {});

/// What the maxima of a phase are taken of, and what the rest of it sums, multiplies and stores.
std::vector<int> roots_of_maxima(const TileProgram& program, const TilePhase& phase);
std::vector<int> roots_of_sums(const TileProgram& program, const TilePhase& phase);

DType widest_type(const TileProgram& program);

/// Whether a CPU that can takes the terms of a dot two at a time. It goes by the types alone, since
/// a gradient compares the elements that two kernels make.
inline bool has_paired_dots(const TileValue& dot, std::span<const Operand> operands) {
  return std::ranges::all_of(dot.inputs,
                             [&](int input) { return operands[input].dtype == DType::bf16; });
}

/// On the CPU, the strips of each matrix are dealt out to this many parts, each with its own sums
/// for a transposed product. It does not depend on the threads, so neither do the results.
inline Index column_sum_parts(double batch) {
  constexpr double least_tasks = 8;
  return static_cast<Index>(std::max(1.0, least_tasks / batch));
}

/// The workspace for one part's sums of that result, and for all such sums of a step.
Index column_sum_bytes(const Operand& result);
Index column_sum_bytes(const TileKernel& kernel, std::span<const Operand> operands);

}  // namespace dsl::detail
