#include "mpi/planner/rounds.hpp"

namespace dsl::detail {
namespace {

/// `round_of(transfer, earliest)` places each transfer.
template <class RoundOf>
std::vector<int> awaited_with(const RankProgram& program, const RoundOf& round_of) {
  std::vector<int> awaited;
  for (const LocalValue& value : program.values) {
    const bool arrives = value.transfer != none;
    int most = 0;
    for (const LocalId id : arrives ? program.transfers[value.transfer].sources() : value.operands)
      most = std::max(most, awaited[id]);
    awaited.push_back(arrives ? round_of(value.transfer, most) + 1 : most);
  }
  return awaited;
}

/// `round_of(transfer, latest)` places each transfer.
template <class RoundOf>
std::vector<int> deadlines_with(const RankProgram& program, const RoundOf& round_of) {
  std::vector<int> deadlines(program.values.size(), program.rounds);
  for (LocalId id = static_cast<LocalId>(deadlines.size()) - 1; id >= 0; --id) {
    const LocalValue& value = program[id];
    for (const LocalId operand : value.operands)
      deadlines[operand] = std::min(deadlines[operand], deadlines[id]);
    if (value.transfer == none) continue;
    const int round = round_of(value.transfer, deadlines[id] - 1);
    for (const LocalId source : program.transfers[value.transfer].sources())
      deadlines[source] = std::min(deadlines[source], round);
  }
  return deadlines;
}

}  // namespace

void assign_rounds(RankProgram& program) {
  awaited_with(program, [&](int index, int earliest) {
    program.rounds = std::max(program.rounds, earliest + 1);
    return program.transfers[index].round = earliest;
  });
  deadlines_with(program, [&](int index, int latest) {
    PlannedTransfer& transfer = program.transfers[index];
    if (std::holds_alternative<AllReduce>(transfer.form)) transfer.round = latest;
    return transfer.round;
  });
}

std::vector<int> rounds_awaited(const RankProgram& program) {
  return awaited_with(program, [&](int index, int) { return program.transfers[index].round; });
}

std::vector<int> deadlines_of(const RankProgram& program) {
  return deadlines_with(program, [&](int index, int) { return program.transfers[index].round; });
}

}  // namespace dsl::detail
