#include "planner/schedule.hpp"

namespace dsl::detail {
namespace {

void substitute_in(StepPlan& step, const SymbolValues& values) {
  for (Operand& operand : step.operands) {
    values.substitute(operand.shape);
    values.substitute(operand.layout);
    values.substitute(operand.first_plane);
  }
  if (auto* sweep = std::get_if<Sweep>(&step.kernel)) {
    Domain& domain = sweep->domain;
    for (Extent* extent : {&domain.batch, &domain.rows, &domain.cols}) values.substitute(*extent);
    for (FeatureCount& count : sweep->feature_counts) values.substitute(count.value);
  }
  if (auto* place = std::get_if<built_in::PlaceEntries>(std::get_if<BuiltIn>(&step.kernel))) {
    values.substitute(place->row);
    values.substitute(place->col);
  }
  if (auto* small = std::get_if<BatchKernel>(&step.kernel)) values.substitute(small->batch);
}

void substitute_in(Program& program, const SymbolValues& values) {
  program.written.substitute(values);
  program.graph.substitute(values);
  program.graph.patterns.substitute(values);
  for (Strides& layout : program.input_layouts) values.substitute(layout);
  for (std::optional<Target>& target : program.targets) {
    if (target) values.substitute(target->layout);
  }
}

void substitute_in(Procedure& procedure, const SymbolValues& values) {
  for (StepPlan& step : procedure.steps) substitute_in(step, values);
  for (Buffer& buffer : procedure.buffers) {
    values.substitute(buffer.shape);
    values.substitute(buffer.counted);
  }
  for (IndexMapFormula& formula : procedure.index_maps) {
    values.substitute(formula.row);
    values.substitute(formula.col);
  }
}

}  // namespace

Procedure procedure_with_values(Procedure procedure, const SymbolValues& values) {
  substitute_in(procedure, values);
  return procedure;
}

Schedule with_values(Schedule schedule, const SymbolValues& values) {
  substitute_in(schedule.program, values);
  substitute_in(schedule, values);
  return schedule;
}

}  // namespace dsl::detail
