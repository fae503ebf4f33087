#include "planner/lowering/conversions.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace dsl::detail {
namespace {

StepPlan conversion(const Operand& from, const Operand& to) {
  StepPlan step;
  step.name = "convert";
  step.why = "only sweeps and tile kernels read and write 16-bit elements";
  step.kernel = built_in::Convert{};
  step.operands = {from, to};
  step.written = {1};
  return step;
}

bool is_copy(const StepPlan& step) {
  const auto* map = step.kernel_if<built_in::Map>();
  return step.kernel_if<built_in::Convert>() != nullptr ||
         (map != nullptr && map->function == Function::copy);
}

/// Whether its rows or columns are so far apart that they share a few sets of the cache.
bool crowds_cache(const Operand& factor) {
  constexpr Index crowding_bytes = 1024;
  const bool by_rows = factor.layout.col == 1;
  const Extent pitch = by_rows ? factor.layout.row : factor.layout.col;
  if (!by_rows && factor.layout.row != 1) return true;
  return pitch != factor.shape.cols && pitch.is_multiple_of(crowding_bytes / size_of(factor.dtype));
}

}  // namespace

Conversions pack_tile_factors(StepPlan& step, BufferAssignment& assignment) {
  constexpr Index least_rows = 256;
  if (step.operands.front().shape.rows.bound() <= least_rows) return {};
  Conversions conversions;
  // A copy is one more input, as other uses keep the original.
  std::map<int, int> copies;
  const auto pack = [&](int& input) {
    const Operand factor = step.operands[input];
    if (!is_narrow(factor.dtype) && !crowds_cache(factor)) return;
    const auto [copy, is_new] = copies.try_emplace(input, step.written.front());
    input = copy->second;
    if (!is_new) return;
    StepPlan& packing =
        conversions.before.emplace_back(conversion(factor, assignment.temporary_for(factor)));
    packing.name = "pack";
    packing.why = "each strip of tiles reads it again";
    step.operands.insert(step.operands.begin() + input, packing.operands.back());
    for (int& place : step.written) ++place;
  };
  TileProgram& program = std::get<TileKernel>(step.kernel).program;
  for (TileValue& value : program.values) {
    if (value.code == TileValue::Code::dot && !has_paired_dots(value, step.operands))
      pack(value.inputs[1]);
  }
  for (TileResult& result : program.results) {
    if (result.code == TileResult::Code::product) pack(result.factor);
  }
  return conversions;
}

Conversions pack_solver_operands(StepPlan& step, BufferAssignment& assignment) {
  Conversions conversions = widen_operands(step, assignment);
  for (Operand& operand : step.operands) {
    if (assignment.buffers[operand.buffer].role == Buffer::Role::solver) continue;
    const bool is_scattered = operand.pattern != no_pattern && !operand.in_planes &&
                              (operand.layout.row != 1 || operand.shape.batch != 1);
    if (!is_scattered && !operand.on_host) continue;
    StepPlan& packing =
        conversions.before.emplace_back(conversion(operand, assignment.temporary_for(operand)));
    packing.name = "pack";
    packing.kernel = built_in::Map{Function::copy};
    packing.why = "a solver reads whole arrays in the device's memory";
    operand = packing.operands.back();
  }
  return conversions;
}

bool has_narrow_operand(const StepPlan& step) {
  return std::ranges::any_of(step.operands, is_narrow, &Operand::dtype);
}

Conversions widen_operands(StepPlan& step, BufferAssignment& assignment) {
  Conversions conversions;
  if (!has_narrow_operand(step) || step.kernel_if<built_in::CopyRows>() != nullptr)
    return conversions;
  if (is_copy(step)) {
    step.kernel = built_in::Convert{};
    return conversions;
  }
  for (int place = 0; place < std::ssize(step.operands); ++place) {
    Operand& operand = step.operands[place];
    if (!is_narrow(operand.dtype)) continue;
    // The copy has the operand's own order, so that making it reads memory in order.
    const bool by_columns =
        operand.pattern == no_pattern && operand.layout.row == 1 && operand.layout.col > 1;
    Operand narrow = by_columns ? transposed(operand) : operand;
    const int index_map = std::exchange(narrow.index_map, none);
    const Operand wide = assignment.temporary_for(narrow);
    if (std::ranges::count(step.written, place) > 0) {
      conversions.after.push_back(conversion(wide, narrow));
    } else {
      conversions.before.push_back(conversion(narrow, wide));
    }
    operand = by_columns ? transposed(wide) : wide;
    operand.index_map = index_map;
  }
  return conversions;
}

}  // namespace dsl::detail
