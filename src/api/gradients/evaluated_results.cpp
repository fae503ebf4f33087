#include "api/gradients/evaluated_results.hpp"

#include <array>
#include <unordered_set>

#include "api/gradients/gradient_paths.hpp"
#include "support/locks.hpp"

namespace dsl::detail {

EvaluatedResults::EvaluatedResults(const TermPtr& value) {
  const GradientPaths paths(std::array{Output{value, nullptr}});
  std::unordered_set<const SourceList*> seen;
  const auto note = [&](const Source& source, const Term* result) {
    if (!source.is_current()) return;
    if (!source.shared) {
      readings_.emplace(source.tensor, Reading{source.box, source.read_at, result});
    } else if (seen.insert(source.shared.get()).second) {
      for (const Source& each : *source.shared) {
        if (each.is_current())
          readings_.emplace(each.tensor, Reading{each.box, each.read_at, result});
      }
    }
  };
  const auto lock = hold(Lock::histories);
  for (const GradientPaths::Tree& tree : paths.trees) {
    for (const Term* tensor : tree.tensors) {
      tensor->array.origin.history->for_sources_of(box_in_whole(*tensor),
                                                   [&](const Sources& sources) {
                                                     for (const Source& source : sources.list())
                                                       note(source, tensor);
                                                   });
    }
  }
}

const Term* EvaluatedResults::computed_from(const Term& operand) const {
  const std::shared_ptr<History>& history = operand.array.origin.history;
  const Box box = box_in_whole(operand);
  const auto lock = hold(Lock::histories);
  for (auto [each, last] = readings_.equal_range(history); each != last; ++each) {
    const Reading& reading = each->second;
    if (reading.box.overlaps(box) && !history->written_since(reading.at, box))
      return reading.result;
  }
  return nullptr;
}

}  // namespace dsl::detail
