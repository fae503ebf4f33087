#include "mpi/plans/actions.hpp"

#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

template <class Form>
std::vector<int> transfers_in(const RankPlan& plan, int round) {
  std::vector<int> found;
  for (int index = 0; index < std::ssize(plan.program.transfers); ++index) {
    if (plan.program.transfers[index].round == round &&
        std::holds_alternative<Form>(plan.program.transfers[index].form))
      found.push_back(index);
  }
  return found;
}

template <class Place>
std::vector<Message> messages_for(const std::vector<Halo::Run>& runs, const Term& buffer,
                                  const Place& place) {
  const Shape& shape = buffer.type.shape;
  const Index row_bytes = shape.batch * shape.cols * size_of(buffer.type.dtype);
  std::vector<Message> messages;
  for (const auto& [rank, first, count] : runs) {
    if (row_bytes > 0)
      messages.push_back({rank, buffer.array.data + place(first) * row_bytes, count * row_bytes});
  }
  return messages;
}

}  // namespace

std::vector<Action> actions_of(const RankPlan& plan) {
  using enum Action::Kind;
  std::vector<Action> actions;
  const auto add = [&](Action::Kind kind, const std::vector<int>& indices) {
    for (const int index : indices) actions.push_back({kind, index});
  };
  for (int round = 0; round < plan.stages.rounds; ++round) {
    const std::vector<int> exchanges = transfers_in<HaloExchange>(plan, round);
    const std::vector<int> reduction(transfers_in<AllReduce>(plan, round).empty() ? 0 : 1, round);
    add(compute, {Stages::before(round), Stages::packing(round)});
    add(start_exchange, exchanges);
    add(start_all_reduce, reduction);
    add(compute, {Stages::during(round)});
    add(finish_exchange, exchanges);
    add(finish_all_reduce, reduction);
    add(compute, {Stages::after(round)});
    for (const int index : transfers_in<JointSolve>(plan, round))
      actions.insert(actions.end(), {{agree}, {solve, index}});
  }
  add(compute, {plan.stages.replicating(), plan.stages.last_computing()});
  if (plan.program.may_fail) actions.push_back({agree});
  add(compute, {plan.stages.committing()});
  // Any call to a GPU may find that it has failed.
  if (plan.global->device.is_cuda()) actions.push_back({agree});
  return actions;
}

Messages messages_of(const RankPlan& plan, const StageMemory& memory, int exchange) {
  const auto& form = std::get<HaloExchange>(plan.program.transfers[exchange].form);
  const StagedTransfer& staged = plan.stages.transfers[exchange];
  const Halo& halo = *form.halo;
  const Term &sent = *memory.tensor_of(staged.sources.front().buffer),
             &received = *memory.tensor_of(staged.result);
  const auto extended = [&](Index ghost) { return halo.place_of_ghost(ghost); };
  if (!form.is_reversed()) {
    return {messages_for(halo.wanted_runs(), sent, std::identity()),
            messages_for(halo.ghost_runs(), received, extended), form.is_read_meanwhile};
  }
  return {form.is_packed() ? messages_for(halo.ghost_runs(), sent, std::identity())
                           : messages_for(halo.ghost_runs(), sent, extended),
          messages_for(halo.wanted_runs(), received, std::identity())};
}

std::vector<PartialResult> partials_of(const RankPlan& plan, const StageMemory& memory, int round) {
  std::vector<PartialResult> partials;
  for (const int index : transfers_in<AllReduce>(plan, round)) {
    const Term& buffer = *memory.tensor_of(plan.stages.transfers[index].result);
    partials.push_back({buffer.array.data, element_count(buffer.type.shape), buffer.type.dtype,
                        std::get<AllReduce>(plan.program.transfers[index].form).combination});
  }
  return partials;
}

}  // namespace dsl::detail
