#include "runtime/plans/analysis.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {
namespace {

/// For each pattern: the bytes for each entry of the largest new buffer on it.
std::vector<Index> value_bytes_of(const Schedule& schedule) {
  std::vector<Index> bytes(schedule.program.graph.patterns.size());
  for (const Buffer& buffer : schedule.buffers) {
    const bool is_new =
        buffer.role == Buffer::Role::temporary ||
        (buffer.role == Buffer::Role::output && !schedule.program.targets[buffer.slot]);
    if (!is_new || buffer.pattern == no_pattern) continue;
    bytes[buffer.pattern] = std::max<Index>(
        bytes[buffer.pattern], saturating_product(buffer.shape.batch, size_of(buffer.dtype)));
  }
  return bytes;
}

void check_sparse_targets(const Schedule& schedule, const Bindings& bindings,
                          std::span<const PatternPtr> patterns) {
  for (std::size_t output = 0; output < bindings.targets.size(); ++output) {
    const Term* target = bindings.targets[output];
    if (target == nullptr || !target->array.pattern) continue;
    const Pattern &has = *target->array.pattern,
                  &gets = *patterns[schedule.program.graph[schedule.desugared[output]].pattern];
    if (!known_equal(has, gets)) {
      throw IndexError(fmt::format(
          "assign: {} has {} entries and the value has {}, not at the same positions; a sparse "
          "target must already have the value's pattern",
          target->name.empty() ? "the target" : target->name, has.entries(), gets.entries()));
    }
  }
}

}  // namespace

Analysis::Analysis(const Schedule& schedule, const Bindings& bindings, const Queue& queue,
                   const MemoryLimit& limit) {
  const PatternTable& table = schedule.program.graph.patterns;
  if (table.size() == 0) return;
  patterns = build_patterns(table, schedule.used_patterns,
                            {bindings.patterns.data(), bindings.patterns.size()}, limit, &queue,
                            value_bytes_of(schedule));
  sizes.reserve(patterns.size());
  for (const PatternPtr& pattern : patterns)
    sizes.push_back(pattern ? pattern->size() : PatternSize{});
  for (const IndexMapFormula& formula : schedule.index_maps)
    index_maps.push_back(
        build_index_map(formula, *patterns[formula.from], *patterns[formula.to], limit));
  check_sparse_targets(schedule, bindings, patterns);
}

}  // namespace dsl::detail
