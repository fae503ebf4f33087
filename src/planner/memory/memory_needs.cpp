#include "planner/memory/memory_needs.hpp"

#include <algorithm>

#include "graph/sizes/shapes.hpp"
#include "ir/gpu_work.hpp"

namespace dsl::detail {
namespace {

Index gpu_partials_of(const StepPlan& step, std::span<const PatternSize> patterns) {
  const auto* product = step.kernel_if<SparseBySparse>();
  if (step.kernel_if<built_in::Total>() != nullptr ||
      (product != nullptr && product->method == SparseBySparse::Method::summed_dots))
    return most_total_blocks;
  const auto* sum = step.kernel_if<built_in::SumAcross>();
  if (sum == nullptr) return 0;
  const Operand& out = step.operands.back();
  const Index results =
      out.pattern == no_pattern ? element_count<Index>(out.shape) : patterns[out.pattern].entries;
  const Index chunks = chunks_of_sum(sum->axis, step.operands.front().shape, results);
  return chunks > 1 ? chunks * results : 0;
}

/// The bytes of a step's partial results and packed operands.
Index workspace_of(const Machine& machine, const StepPlan& step,
                   std::span<const PatternSize> patterns) {
  if (const auto* tiles = step.kernel_if<TileKernel>())
    return column_sum_bytes(*tiles, step.operands);
  if (!step.is_sweep())
    return machine.gpu() ? gpu_partials_of(step, patterns) * size_of(DType::f64) : 0;
  const PatternId domain = step.sweep().domain.pattern;
  const PatternSize size = domain == no_pattern ? PatternSize{} : patterns[domain];
  const PartialCounts partials = machine.gpu()
                                     ? gpu_work(step.sweep(), size).partials
                                     : partial_counts(step.sweep(), work_counts(step, size));
  const Index numbers = saturating_sum(partials.of_pieces, partials.of_tiles);
  return saturating_sum(packed_bytes(step),
                        saturating_product(numbers, size_of(step.sweep().dtype)));
}

}  // namespace

std::vector<PatternSize> estimated_sizes(const PatternTable& table,
                                         const std::vector<std::optional<PatternSize>>& known) {
  std::vector<PatternSize> sizes;
  const auto entries_of = [&](PatternId id) {
    return id == no_pattern ? 0 : static_cast<double>(sizes[id].entries);
  };
  for (PatternId id = 0; id < table.size(); ++id) {
    const PatternFormula& formula = table[id];
    const double estimate = table.estimate(formula, entries_of(formula.a), entries_of(formula.b));
    const auto entries = static_cast<Index>(std::min(estimate, 0x1p62));
    const PatternSize guess{
        entries,
        {.tiles = ceil_div(saturating_sum(entries, formula.rows), pattern_tile_weight)},
        {.tiles = formula.rows}};
    sizes.push_back(known[id].value_or(guess));
  }
  return sizes;
}

Index buffer_bytes(const Buffer& buffer, std::span<const PatternSize> patterns) {
  const Shape values = buffer.pattern == no_pattern
                           ? Shape(buffer.shape)
                           : Shape{buffer.shape.batch, patterns[buffer.pattern].entries, 1};
  return saturating_product(element_count(values), size_of(buffer.dtype));
}

MemoryNeeds memory_needs(const Procedure& procedure, std::span<const PatternSize> patterns) {
  MemoryNeeds needs{.slots = std::vector<Index>(procedure.arena_slots + 1)};
  Index most_written = -1;
  boost::container::small_vector<bool, 8> counted(procedure.results.size());
  for (const StepPlan& step : procedure.steps) {
    Index written = 0;
    for (const int place : step.written) {
      const Buffer& buffer = procedure.buffers[step.operands[place].buffer];
      const Index bytes = buffer_bytes(buffer, patterns);
      if (buffer.role == Buffer::Role::temporary) {
        needs.slots[buffer.slot] = std::max(needs.slots[buffer.slot], in_whole_lines(bytes));
      } else if (buffer.role == Buffer::Role::solver || procedure.results[buffer.slot].has_target) {
        continue;
      } else if (!counted[buffer.slot]) {
        counted[buffer.slot] = true;  // each part of a stack writes it
        needs.results = saturating_sum(needs.results, bytes);
      }
      written = saturating_sum(written, bytes);
    }
    needs.slots.back() = std::max(needs.slots.back(),
                                  in_whole_lines(workspace_of(procedure.machine, step, patterns)));
    if (written > most_written) {
      most_written = written;
      needs.hungriest = &step;
    }
  }
  for (const Index bytes : needs.slots) needs.arena = saturating_sum(needs.arena, bytes);
  return needs;
}

}  // namespace dsl::detail
