#include "planner/lowering/factor_merging.hpp"

#include <map>

namespace dsl::detail {

void merge_private_factors(std::vector<StepPlan>& steps) {
  std::map<int, std::vector<StepPlan*>> users;
  for (StepPlan& step : steps) {
    for (const Operand& operand : step.operands) users[operand.buffer].push_back(&step);
  }
  for (StepPlan& lu : steps) {
    const auto* kernel = lu.kernel_if<Factorization>();
    if (kernel == nullptr || kernel->routine != Factorization::Routine::lu) continue;
    const Operand& factor = lu.operands[1];
    if (users[factor.buffer].size() != 2) continue;
    StepPlan& reader = *users[factor.buffer].back();
    if (reader.kernel_if<Factorization>() == nullptr ||
        reader.operands.back().shape.batch != factor.shape.batch)
      continue;

    reader.setup.insert({Setup::thread_factors, Setup::thread_pivots});
    reader.origin = lu.origin;
    reader.name = lu.name + "+" + reader.name;
    reader.nodes.insert(reader.nodes.begin(), lu.nodes.front());
    reader.operands.front() = lu.operands.front();
    reader.operands.push_back(lu.operands.back());
    lu.operands.clear();
  }
  std::erase_if(steps, [](const StepPlan& step) { return step.operands.empty(); });
}

}  // namespace dsl::detail
