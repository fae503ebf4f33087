#include "mpi/planner/stages.hpp"

#include "api/overlap.hpp"
#include "mpi/planner/rounds.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {
namespace {

class Stager {
 public:
  Stager(const RankProgram& program, Stages& stages)
      : program_(program),
        stages_(stages),
        deadlines_(deadlines_of(program)),
        awaited_(rounds_awaited(program)),
        first_stages_(program.values.size(), none),
        last_stages_(program.values.size(), none),
        is_output_(program.values.size()) {
    for (const LocalOutput& output : program.outputs) is_output_[output.value] = true;
  }

  void run() {
    stages_.writes.resize(stages_.committing() + 1);
    for (std::size_t index = 0; index < program_.transfers.size(); ++index)
      place(program_.transfers[index], stages_.transfers[index]);
    for (LocalId id = 0; id < std::ssize(program_.values); ++id) {
      if (const std::optional<Mending>& mending = program_[id].mending) place_mended(id, *mending);
    }
    overlap_products();
    const int last = stages_.last_computing();
    for (const LocalId id : program_.reporting)
      stages_.writes[last].push_back({id, new_buffer(id, last)});
    for (int index = 0; index < std::ssize(program_.outputs); ++index) place_output(index);
    for (int stage = 0; stage < std::ssize(stages_.writes); ++stage) {
      // It may add to the writes of earlier stages.
      for (const StageWrite& write : std::vector(stages_.writes[stage]))
        require(write.value, stage);
    }
    write_outputs_early();
  }

 private:
  BufferRows new_buffer(LocalId like, int stage, bool is_sent_by_rows = false) {
    const LocalValue& value = program_[like];
    stages_.buffers.push_back({value.type, value.pattern, is_sent_by_rows, stage, stage});
    return {static_cast<int>(stages_.buffers.size()) - 1, 0, value.type.shape.rows};
  }

  void keep_until(const BufferRows& place, int stage) {
    int& last = stages_.buffers[place.buffer].last_stage;
    last = std::max(last, stage);
  }

  /// Later stages read the value from there.
  void store(LocalId id, const BufferRows& place, int stage) {
    stages_.writes[stage].push_back({id, place});
    Stages::Home& home = stages_.homes[id];
    if (!program_[id].leaf && (home.stage == none || stage < home.stage)) home = {place, stage};
  }

  /// A view of what is stored, or of a leaf, needs no copy.
  void make_available(LocalId id, int stage) {
    for (; !program_[id].leaf && program_[id].is_view; id = program_[id].operands[0]) {
    }
    if (program_[id].leaf || program_[id].mending) return;
    if (const int stored_at = stages_.homes[id].stage; stored_at == none || stored_at > stage)
      store(id, new_buffer(id, stage), stage);
  }

  void place(const PlannedTransfer& transfer, StagedTransfer& staged) {
    const int before = Stages::before(transfer.round);
    const auto source = [&](LocalId id, int stage, bool is_sent_by_rows) {
      const BufferRows place = staged.sources.emplace_back(new_buffer(id, stage, is_sent_by_rows));
      keep_until(place, Stages::after(transfer.round));
      return place;
    };
    const BufferRows result = match(
        transfer.form,
        [&](const HaloExchange& exchange) {
          const int packing = Stages::packing(transfer.round);
          const int stage = exchange.is_packed() ? packing : before;
          store(exchange.sent, source(exchange.sent, stage, true), stage);
          const BufferRows arriving =
              new_buffer(transfer.result, exchange.is_reversed() ? packing : before, true);
          if (!exchange.is_reversed())
            store(
                exchange.own,
                {arriving.buffer, exchange.halo->own_begin(), program_.shape_of(exchange.own).rows},
                before);
          for (const LocalId id : exchange.stored) make_available(id, before);
          return arriving;
        },
        [&](const AllReduce& reduction) {
          // As soon as it can be, so that it fuses with what it reduces. A product seldom does,
          // and is work to do while the round's exchanges are under way.
          const int round = awaited_[reduction.partial];
          const bool is_product = program_[reduction.partial].is(Op::product);
          const int stage =
              is_product && round < transfer.round ? Stages::during(round) : Stages::before(round);
          const BufferRows place = source(reduction.partial, stage, false);
          stages_.writes[stage].push_back({reduction.partial, place});
          return place;
        },
        [&](const JointSolve& solve) {
          for (const JointSolve::Operand& operand : solve.operands) {
            operand.given ? void(staged.sources.emplace_back())
                          : store(operand.value, source(operand.value, before, false), before);
          }
          return new_buffer(transfer.result, before);
        });
    keep_until(result, Stages::after(transfer.round));
    staged.result = result.buffer;
    // Early work reads it while it arrives.
    stages_.homes[transfer.result] = {result, before, true};
  }

  void place_mended(LocalId id, const Mending& mending) {
    const LocalValue& value = program_[id];
    const LocalId first = value.operands[0], second = value.operands[1];
    const auto& [first_places, second_places] = mending;
    const int during = Stages::during(awaited_[id] - 1), after = Stages::after(awaited_[id] - 1);
    BufferRows place = stages_.homes[first].place;
    if (first_places) {
      place = new_buffer(id, during);
      stages_.writes[during].push_back({first, place, first_places});
    } else if (stages_.homes[first].stage == none) {  // or else it is itself what is sent
      place = new_buffer(first, during);
      store(first, place, during);
    }
    keep_until(place, after);
    stages_.writes[after].push_back({second, place, second_places});
    stages_.homes[id] = {place, after};
  }

  /// A product that is first used with what an exchange brings, as queries are with their keys, is
  /// computed while that travels.
  void overlap_products() {
    std::vector<bool> has_exchange(stages_.rounds), meets_arrival(program_.values.size());
    for (std::size_t index = 0; index < program_.transfers.size(); ++index) {
      if (std::holds_alternative<HaloExchange>(program_.transfers[index].form))
        has_exchange[program_.transfers[index].round] = true;
    }
    for (LocalId id = static_cast<LocalId>(program_.values.size()) - 1; id >= 0; --id) {
      const LocalValue& value = program_[id];
      const bool passes_on = meets_arrival[id] && (value.is_view || value.is(Op::map));
      for (const LocalId operand : value.operands) {
        if (passes_on || awaited_[operand] < awaited_[id]) meets_arrival[operand] = true;
      }
      const int round = awaited_[id];
      if (meets_arrival[id] && value.is(Op::product) && value.is_worth_storing && !value.pattern &&
          stages_.homes[id].stage == none && deadlines_[id] == round + 1 && has_exchange[round])
        store(id, new_buffer(id, Stages::during(round)), Stages::during(round));
    }
  }

  void place_output(int index) {
    const LocalOutput& output = program_.outputs[index];
    const int last = stages_.last_computing(), alike = stages_.replicating();
    if (output.is_computed_alike) store(output.value, new_buffer(output.value, alike), alike);
    if (!program_.may_fail || !output.target)
      return stages_.writes[last].push_back({output.value, {}, nullptr, index});
    stages_.writes[stages_.committing()].push_back({output.value, {}, nullptr, index});
    if (!program_[output.value].leaf && stages_.homes[output.value].stage == none)
      store(output.value, new_buffer(output.value, last), last);
  }

  /// Sees that the stage can compute the value, from what earlier ones store or from the leaves.
  void require(LocalId root, int stage) {
    for (std::vector<LocalId> pending = {root}; !pending.empty();) {
      const LocalId id = pending.back();
      pending.pop_back();
      if (std::exchange(last_stages_[id], stage) == stage) continue;
      const LocalValue& value = program_[id];
      if (value.leaf) continue;
      int& first = first_stages_[id];
      const bool shares_work = stage != stages_.replicating();
      const bool is_kept = shares_work && (value.is_worth_storing || is_output_[id]);
      if (first != none && is_kept && !stages_.stored_for(id, stage))
        store(id, new_buffer(id, first), first);
      if (const std::optional<BufferRows> place = stages_.stored_for(id, stage)) {
        keep_until(*place, stage);
        continue;
      }
      if (first == none && shares_work) first = stage;
      pending.insert(pending.end(), value.operands.begin(), value.operands.end());
    }
  }

  /// The last stage that reads what the target holds before the run.
  std::vector<int> last_reads_of_targets() const {
    std::vector<const Term*> tensors(program_.values.size());
    for (std::size_t id = 0; id < tensors.size(); ++id) {
      const TermPtr& leaf = program_.values[id].leaf;
      if (leaf && leaf->operation.op == WrittenOp::input) tensors[id] = leaf.get();
    }
    const OverlapSearch search(tensors);
    std::vector<int> stages;
    for (const LocalOutput& output : program_.outputs) {
      int& last = stages.emplace_back(none);
      if (!output.target) continue;
      for (const int id : search.overlapping(*output.target))
        last = std::max(last, last_stages_[id]);
    }
    return stages;
  }

  /// An output that an earlier stage computes anyway is written there, if nothing can then tell.
  void write_outputs_early() {
    const std::vector<int> last_reads = last_reads_of_targets();
    std::vector<StageWrite> late;
    for (const StageWrite& write : std::exchange(stages_.writes[stages_.last_computing()], {})) {
      if (write.output == none || !goes_early(write, last_reads[write.output]))
        late.push_back(write);
    }
    stages_.writes[stages_.last_computing()] = std::move(late);
  }

  bool goes_early(const StageWrite& write, int last_read) {
    const LocalOutput& output = program_.outputs[write.output];
    const LocalValue& value = program_[write.value];
    const auto& [place, stage, is_received] = stages_.homes[write.value];
    if (stage == none || stage >= stages_.last_computing() || output.rows) return false;
    // What a transfer fills must be packed, as a new tensor is.
    if (is_received && output.target) return false;
    StageBuffer& buffer = stages_.buffers[place.buffer];
    if (last_read > buffer.first_stage) return false;
    if (buffer.output == none && !buffer.is_sent_by_rows) {
      buffer.output = write.output;
      return true;
    }
    if (is_received || value.mending) return false;
    stages_.writes[stage].push_back(write);
    return true;
  }

  const RankProgram& program_;
  Stages& stages_;
  std::vector<int> deadlines_, awaited_;
  std::vector<int> first_stages_, last_stages_;  ///< by value: that compute it, and that need it
  std::vector<bool> is_output_;
};

}  // namespace

Stages::Stages(const RankProgram& program)
    : rounds(program.rounds), transfers(program.transfers.size()), homes(program.values.size()) {
  Stager(program, *this).run();
}

}  // namespace dsl::detail
