#include "mpi/plans/joint_solve.hpp"

#include "graph/ops/iterative_solves.hpp"

namespace dsl::detail {

std::unique_ptr<DistributedIteration> bind_joint_solve(const RankPlan& plan,
                                                       const StageMemory& memory, int transfer,
                                                       const Options& options,
                                                       ArenaLender* pretended) {
  const auto& solve = std::get<JointSolve>(plan.program.transfers[transfer].form);
  const StagedTransfer& staged = plan.stages.transfers[transfer];
  const auto tensor = [&](const JointSolve::Operand& operand, int buffer) {
    const TermPtr stored =
        operand.given ? operand.given
                      : whole_tensor(*memory.tensor_of(buffer), operand.type, operand.shard);
    return operand.is_transposed ? apply(WrittenOp::transpose, {stored}) : stored;
  };
  DistributedSystem system{
      {}, tensor(solve.solution, staged.result), solve.iteration.transposed, options, pretended};
  for (std::size_t place = 0; place < solve.operands.size(); ++place)
    system.operands.push_back(tensor(solve.operands[place], staged.sources[place].buffer));
  return dynamic_cast<const IterativeSolver&>(
             *system.operands[IterationOperands::solver]->argument.solver)
      .bind_iteration(system);
}

}  // namespace dsl::detail
