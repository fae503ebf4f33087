#include "runtime/plans/analysis.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "runtime/patterns/index_maps.hpp"
#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {
namespace {

/// For each pattern: the bytes for each entry of the largest new buffer on it.
std::vector<Index> value_bytes_of(const Procedure& procedure) {
  std::vector<Index> bytes(procedure.used_patterns.size());
  for (const Buffer& buffer : procedure.buffers) {
    const bool is_new =
        buffer.role == Buffer::Role::temporary ||
        (buffer.role == Buffer::Role::output && !procedure.results[buffer.slot].has_target);
    if (!is_new || buffer.pattern == no_pattern) continue;
    bytes[buffer.pattern] = std::max<Index>(
        bytes[buffer.pattern], saturating_product(buffer.shape.batch, size_of(buffer.dtype)));
  }
  return bytes;
}

void check_sparse_targets(const Procedure& procedure, const Bindings& bindings,
                          std::span<const PatternPtr> patterns) {
  for (std::size_t output = 0; output < bindings.targets.size(); ++output) {
    const Term* target = bindings.targets[output];
    if (target == nullptr || !target->array.pattern) continue;
    const Pattern &has = *target->array.pattern,
                  &gets = *patterns[procedure.results[output].pattern];
    if (!known_equal(has, gets)) {
      throw IndexError(fmt::format(
          "assign: {} has {} entries and the value has {}, not at the same positions; a sparse "
          "target must already have the value's pattern",
          target->name.empty() ? "the target" : target->name, has.entries(), gets.entries()));
    }
  }
}

}  // namespace

Analysis::Analysis(const Procedure& procedure, const PatternTable& table, const Bindings& bindings,
                   const Queue& queue, const MemoryLimit& limit) {
  if (table.size() == 0) return;
  patterns = build_patterns(
      table, procedure.used_patterns, {bindings.patterns.data(), bindings.patterns.size()}, limit,
      {&queue, value_bytes_of(procedure), procedure.index_maps, &procedure.listed_patterns});
  sizes.reserve(patterns.size());
  for (std::size_t id = 0; id < patterns.size(); ++id) {
    if (procedure.listed_patterns[id] && !procedure.machine.gpu()) patterns[id]->columns();
  }
  for (const PatternPtr& pattern : patterns)
    sizes.push_back(pattern ? pattern->size() : PatternSize{});
  for (const IndexMapFormula& formula : procedure.index_maps) {
    const PatternPtr& from = patterns[formula.from];
    index_maps.push_back(
        formula.to == no_pattern
            ? IndexMapPtr(from, &from->stored_columns())
            : index_map_for(formula, *from, *patterns[formula.to], limit, queue.device()));
  }
  check_sparse_targets(procedure, bindings, patterns);
}

}  // namespace dsl::detail
