#include "api/gradients/history_recorder.hpp"

#include <algorithm>

#include "support/locks.hpp"

namespace dsl::detail {
namespace {

/// Gathering sources allocates, so a plan lists as many as this, over all its trees, before it
/// does.
constexpr std::size_t sources_per_plan = 4096, most_sources_per_tree = 256;

History& history_of(const Term& tensor) { return *tensor.array.origin.history; }

}  // namespace

HistoryRecorder::HistoryRecorder(std::span<const Output> outputs)
    : outputs_(outputs), paths_(outputs), sources_(paths_.trees.size()) {}

void HistoryRecorder::reserve() {
  if (sources_.empty()) return;
  most_sources_ =
      std::clamp(sources_per_plan / sources_.size(), Sources::usual_most, most_sources_per_tree);
  const auto lock = hold(Lock::histories);
  trace_sources(next_time());
  // In later runs a target passes on its own sources too.
  const std::size_t spare = std::min(Sources::usual_most, sources_per_plan / sources_.size());
  const auto room_for = [&](const Sources& sources) { return sources.list().size() + spare; };
  for (Sources& sources : sources_) sources.reserve(room_for(sources));
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    const Term& target = *outputs_[index].target;
    history_of(target).reserve(box_in_whole(target), room_for(sources_[paths_.roots[index]]));
  }
}

void HistoryRecorder::record(std::span<const TermPtr> results) {
  const auto lock = hold(Lock::histories);
  const Time now = next_time();
  for (const Output& output : outputs_) {
    if (output.target && !output.target->array.origin.whole)
      history_of(*output.target).start_overwriting(now);
  }
  if (inputs_changed()) trace_sources(now);
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    const Term& tensor = outputs_[index].target ? *outputs_[index].target : *results[index];
    if (tensor.type.shape.empty() && tensor.array.origin.whole) continue;
    Sources& sources = history_of(tensor).write(box_in_whole(tensor), now, !outputs_[index].rows);
    sources.add(sources_[paths_.roots[index]], most_sources_);
  }
}

bool HistoryRecorder::inputs_changed() const {
  const auto changed = [&](const Term* tensor) {
    return tensor != nullptr && history_of(*tensor).written_since(traced_at_);
  };
  return std::ranges::any_of(paths_.trees, [&](const GradientPaths::Tree& tree) {
    return changed(tree.gradient_operand) || std::ranges::any_of(tree.tensors, changed);
  });
}

void HistoryRecorder::trace_sources(Time now) {
  traced_at_ = now;
  for (std::size_t index = 0; index < sources_.size(); ++index) {
    const GradientPaths::Tree& tree = paths_.trees[index];
    Sources& sources = sources_[index];
    const auto add = [&](const Sources& more) { sources.add(more, most_sources_); };
    sources.clear();
    const Term* operand = tree.gradient_operand;
    if (operand != nullptr && history_of(*operand).written_since(now)) continue;
    for (const Term* tensor : tree.tensors) {
      const Source own{tensor->array.origin.history, box_in_whole(*tensor), now};
      if (own.is_current()) sources.add(own, most_sources_);
      history_of(*tensor).for_sources_of(own.box, add);
    }
    for (const std::size_t earlier : tree.trees) add(sources_[earlier]);
    if (operand != nullptr) sources.pass_through_gradient(operand->array.origin.history, now);
  }
}

}  // namespace dsl::detail
