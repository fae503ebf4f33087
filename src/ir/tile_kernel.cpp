#include "ir/tile_kernel.hpp"

#include "codegen/prelude/tiles/tile_abi.hpp"

namespace dsl::detail {
namespace {

void add_once(std::vector<int>& ids, int id) {
  if (id >= 0 && std::ranges::count(ids, id) == 0) ids.push_back(id);
}

}  // namespace

std::vector<TilePhase> phases_of(const TileProgram& program) {
  std::vector<TilePhase> phases(std::ranges::max(program.results, {}, &TileResult::phase).phase);
  for (int id = 0; id < std::ssize(program.values); ++id) {
    const TileValue& value = program.values[id];
    if (value.code != TileValue::Code::reduce) continue;
    phases[value.phase - 1].reductions.push_back(id);
    add_once(phases[value.phase - 1].shifts, value.relative_to);
  }
  for (int place = 0; place < std::ssize(program.results); ++place) {
    const TileResult& result = program.results[place];
    if (result.code == TileResult::Code::row) continue;
    phases[result.phase - 1].results.push_back(place);
    add_once(phases[result.phase - 1].shifts, result.relative_to);
  }
  for (TilePhase& phase : phases) {
    for (const int shift : phase.shifts) add_once(phase.maxima, program.values[shift].operands[0]);
    for (const int maximum : phase.maxima) std::erase(phase.reductions, maximum);
  }
  return phases;
}

std::vector<int> values_along_row(const TileProgram& program, std::span<const int> roots,
                                  std::span<const int> given) {
  std::vector<bool> needed(program.values.size());
  for (const int id : roots) needed[id] = true;
  std::vector<int> descending;
  for (auto id = static_cast<int>(needed.size()) - 1; id >= 0; --id) {
    if (!needed[id] || !program.values[id].varies_along_row()) continue;
    descending.push_back(id);
    if (std::ranges::count(given, id) > 0) continue;
    for (const int operand : program.values[id].operands) needed[operand] = true;
  }
  return {descending.rbegin(), descending.rend()};
}

std::vector<int> roots_of_maxima(const TileProgram& program, const TilePhase& phase) {
  std::vector<int> roots;
  for (const int id : phase.maxima) add_once(roots, program.values[id].operands[0]);
  return roots;
}

std::vector<int> roots_of_sums(const TileProgram& program, const TilePhase& phase) {
  std::vector<int> roots;
  for (const int id : phase.reductions) add_once(roots, program.values[id].operands[0]);
  for (const int place : phase.results) add_once(roots, program.results[place].value);
  return roots;
}

DType widest_type(const TileProgram& program) {
  return std::ranges::count(program.values, DType::f64, &TileValue::dtype) > 0 ? DType::f64
                                                                               : DType::f32;
}

Index column_sum_bytes(const Operand& result) {
  const Index padded = ceil_div(result.shape.cols, prelude::strip_rows) * prelude::strip_rows;
  return saturating_product(Index{result.shape.rows}, padded * size_of(result.dtype));
}

Index column_sum_bytes(const TileKernel& kernel, std::span<const Operand> operands) {
  const std::vector<TileResult>& results = kernel.program.results;
  Index bytes = 0;
  for (std::size_t place = 0; place < results.size(); ++place) {
    if (results[place].code == TileResult::Code::transposed_product)
      bytes = saturating_sum(bytes, column_sum_bytes(operands.last(results.size())[place]));
  }
  const Index batch = operands.front().shape.batch;
  return saturating_product(bytes, batch * column_sum_parts(static_cast<double>(batch)));
}

}  // namespace dsl::detail
