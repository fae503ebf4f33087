#include "ir/gpu_tiles.hpp"

#include <algorithm>
#include <bit>

namespace dsl::detail {
namespace {

/// The side of the squares that tensor cores multiply.
constexpr Index side_of_square = 16;

/// The power of two between `least` and `most` that is nearest to covering the operand's columns.
Index covering_columns(const Operand& operand, Index least, Index most) {
  const double columns = std::min(operand.shape.cols.bound(), static_cast<double>(most));
  return std::max(least, static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(columns))));
}

}  // namespace

GpuTiles::GpuTiles(const TileKernel& kernel, std::span<const Operand> operands)
    : kernel_(kernel), program_(kernel.program), operands_(operands) {}

bool GpuTiles::suits_tensor_cores(int input, DType computed) const {
  const Operand& operand = operands_[input];
  return kernel_.has_tensor_cores && is_narrow(operand.dtype) && !operand.on_host &&
         computed == DType::f32;
}

bool GpuTiles::on_tensor_cores(const TileValue& value) const {
  const auto suits = [&](int input) { return suits_tensor_cores(input, value.dtype); };
  return value.code == TileValue::Code::dot && std::ranges::all_of(value.inputs, suits) &&
         operands_[value.inputs[0]].dtype == operands_[value.inputs[1]].dtype;
}

/// Only the weights of a softmax, which are at most 1, are sure to fit in a `half`.
bool GpuTiles::on_tensor_cores(const TileResult& result) const {
  const TileValue& weight = program_.values[result.value];
  return result.code == TileResult::Code::product && kernel_.may_round_weights &&
         suits_tensor_cores(result.factor, weight.dtype) &&
         (operands_[result.factor].dtype == DType::bf16 ||
          weight.function == Function::shifted_exp);
}

GpuDots GpuTiles::dots(const TileValue& dot) const {
  constexpr Index least_bytes = 16, most_bytes = 128, most_held = 128, unheld = 64;
  const Operand& left = operands_[dot.inputs[0]];
  if (!on_tensor_cores(dot)) {
    const Index bytes = size_of(dot.dtype);
    return {.depth = covering_columns(left, least_bytes / bytes, most_bytes / bytes)};
  }
  const Index count = std::ranges::count(program_.values, TileValue::Code::dot, &TileValue::code);
  const Index depth = covering_columns(left, side_of_square, 2 * most_held);
  const bool held = depth * count <= most_held;
  return {true, held ? depth : std::min(depth, unheld), held};
}

GpuProduct GpuTiles::product(const TileResult& result) const {
  // Tensor cores round once for 16 terms, and serve results of 16 bits.
  constexpr double longest_run_on_tensor_cores = 1 << 16;
  const bool tensor = on_tensor_cores(result);
  return {tensor, covering_columns(operands_[result.factor], side_of_square, most_product_cols()),
          tensor ? operands_.front().shape.cols.bound() > longest_run_on_tensor_cores
                 : program_.values[result.value].dtype == DType::f32};
}

bool GpuTiles::rounds_weights() const {
  return std::ranges::any_of(program_.results,
                             [&](const TileResult& result) { return on_tensor_cores(result); });
}

bool GpuTiles::has_rough_exponential(int id) const {
  const TileValue& value = program_.values[id];
  const auto only_sums = [&](const TileValue& reader) {
    return std::ranges::count(reader.operands, id) == 0 ||
           (reader.code == TileValue::Code::reduce && reader.monoid == Monoid::sum);
  };
  return value.function == Function::shifted_exp && value.dtype == DType::f32 && rounds_weights() &&
         std::ranges::all_of(program_.values, only_sums);
}

bool GpuTiles::uses_tensor_cores() const {
  return rounds_weights() || std::ranges::any_of(program_.values, [&](const TileValue& value) {
           return on_tensor_cores(value);
         });
}

/// Wide tiles wait at fewer barriers, but only attention's have the registers and shared memory.
int GpuTiles::tile_cols() const {
  const auto& values = program_.values;
  const auto is_plain_product = [&](const TileResult& result) {
    return result.factor >= 0 && !on_tensor_cores(result);
  };
  const bool wide = widest_type(program_) == DType::f32 &&
                    std::ranges::count_if(values, &TileValue::fills_tile) == 1 &&
                    on_tensor_cores(*std::ranges::find_if(values, &TileValue::fills_tile)) &&
                    std::ranges::none_of(program_.results, is_plain_product);
  return wide ? 64 : 32;
}

int GpuTiles::resident_blocks() const {
  constexpr Index widest_light_head = 64;
  Index depth = 0, sums = 0;
  for (const TileValue& value : program_.values) {
    if (value.code == TileValue::Code::dot) depth += dots(value).depth;
  }
  for (const TileResult& result : program_.results) {
    if (result.factor >= 0) sums += product(result).width * (product(result).in_runs ? 2 : 1);
  }
  return rounds_weights() && std::max(depth, sums) <= widest_light_head ? 3 : 2;
}

Index GpuTiles::most_product_cols() const {
  // Half as many sums are in each thread's registers.
  constexpr Index most_bytes_in_row = 512;
  const Index products =
      std::ranges::count(program_.results, TileResult::Code::product, &TileResult::code);
  const Index columns =
      most_bytes_in_row / size_of(widest_type(program_)) / std::max<Index>(products, 1);
  return std::max(side_of_square,
                  static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(columns))));
}

}  // namespace dsl::detail
