#include "mpi/planner/early_work.hpp"

#include <map>

#include "mpi/planner/ghost_readers.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

/// Each function takes a value of the old program, and gives one of the new.
class EarlyWork {
  using Need = GhostUse::Kind;

 public:
  explicit EarlyWork(const RankProgram& program)
      : old_(program),
        new_(program.without_values()),
        uses_(ghost_uses_in(program)),
        is_stored_anyway_(program.values.size()),
        finished_(program.values.size(), none),
        early_(program.values.size(), none) {
    for (const LocalOutput& output : program.outputs) is_stored_anyway_[output.value] = true;
    for (const PlannedTransfer& transfer : program.transfers) {
      const auto* exchange = std::get_if<HaloExchange>(&transfer.form);
      if (exchange == nullptr || !exchange->is_reversed()) continue;
      for (const LocalId id : exchange->stored) is_stored_anyway_[id] = true;
    }
  }

  RankProgram run() {
    for (const PlannedTransfer& transfer : old_.transfers) finished(transfer.result);
    for (LocalOutput& output : new_.outputs) output.value = finished(output.value);
    for (LocalId& id : new_.reporting) id = finished(id);
    return std::move(new_);
  }

 private:
  template <class Make>
  static LocalId made_once(LocalId& known, const Make& make) {
    return known != none ? known : known = with_stack_room(stack_for_running, make);
  }

  /// The same operation, on `changed(operand)`.
  template <class Changed>
  LocalId copy_of(LocalId id, const Changed& changed) {
    LocalValue value = old_[id];
    for (LocalId& operand : value.operands) operand = changed(operand);
    return new_.add(std::move(value));
  }

  /// It is right in every element.
  LocalId finished(LocalId id) {
    return made_once(finished_[id], [&] {
      if (old_[id].transfer != none) return arrival(id);
      if (!starts_early(id)) return copy_of(id, [&](LocalId of) { return finished(of); });
      return uses_[id].kind == Need::in_boundary_rows ? mended_rows(id) : joined_entries(id);
    });
  }

  LocalId arrival(LocalId id) {
    PlannedTransfer& transfer = new_.transfers[old_[id].transfer];
    transfer.change_operands([&](LocalId of) { return finished(of); });
    return transfer.result = new_.add(old_[id]);
  }

  /// What starts early must be stored, so light work waits, to be fused with what follows it.
  bool starts_early(LocalId id) const {
    const LocalValue& value = old_[id];
    const GhostUse& use = uses_[id];
    if (use.kind == Need::other || use.is_arrival()) return false;
    const LocalValue& first = old_[value.operands[0]];
    const bool works_on_entries = value.pattern || first.pattern;
    if (use.kind == Need::in_boundary_rows)
      return is_stored_anyway_[id] || (value.is_worth_storing && works_on_entries);
    if (!value.is(Op::product) || !value.is_worth_storing) return false;
    // What travels has the inner extent of an SDDMM, and the columns of any other product.
    const Index width = value.pattern ? first.type.shape.cols : value.type.shape.cols;
    return repays_splitting(*use.halo, value.type.shape.batch * width, size_of(value.type.dtype));
  }

  LocalId mended_rows(LocalId id) {
    const LocalValue& value = old_[id];
    const Halo& halo = *uses_[id].halo;
    const LocalId all = early(id);
    if (halo.ghost_count() == 0)
      return new_.mended(value, all, new_.constant(value.type.dtype, 0, {1, 0, 0}));
    const PatternPtr places =
        value.pattern ? sources_of(value, PatternPart::boundary_rows, halo) : halo.boundary();
    return new_.mended(value, all, part(id, PatternPart::boundary_rows, uses_[id]),
                       {nullptr, places});
  }

  LocalId joined_entries(LocalId id) {
    const LocalValue& value = old_[id];
    const Halo& halo = *uses_[id].halo;
    const LocalId own = part(id, PatternPart::own_entries, uses_[id]);
    const LocalId others = part(id, PatternPart::ghost_entries, uses_[id]);
    if (value.pattern) {
      return new_.mended(value, own, others,
                         {sources_of(value, PatternPart::own_entries, halo),
                          sources_of(value, PatternPart::ghost_entries, halo)});
    }
    const LocalId sums =
        new_.core({Op::map, Function::add}, value.type.dtype, value.type.shape, {own, others});
    return new_.mended(value, own, sums);
  }

  static PatternPtr sources_of(const LocalValue& sparse, PatternPart which, const Halo& halo) {
    return part_of(sparse.pattern, which, halo)->sources;
  }

  /// It is right in the rows that name no ghost, before any has come.
  LocalId early(LocalId id) {
    const int round = uses_[id].round;
    return made_once(early_[id], [&] {
      return copy_of(id, [&](LocalId operand) {
        if (uses_[operand].round != round) return finished(operand);
        if (const int index = old_[operand].transfer; index != none) {
          std::get<HaloExchange>(new_.transfers[index].form).is_read_meanwhile = true;
          return finished(operand);
        }
        return early(operand);
      });
    });
  }

  /// `use` is that of the value that is to be mended with it.
  LocalId part(LocalId id, PatternPart which, const GhostUse& use) {
    LocalId& known = parts_.try_emplace({id, which, use.halo, use.round}, none).first->second;
    return made_once(known, [&] {
      const LocalValue& value = old_[id];
      // It is computed for the part alone if it must be, or if that saves storing all of it.
      const bool reads_ghosts = uses_[id].round == use.round && !uses_[id].is_arrival();
      const bool is_light = is_entrywise(old_, value) && (value.pattern || !value.is_worth_storing);
      if (reads_ghosts || is_light) return computed_part(value, which, use);
      if (!value.pattern) return new_.rows_of(finished(id), use.halo->boundary());
      const auto entries = part_of(value.pattern, which, *use.halo);
      return value.operation.op == WrittenOp::pattern ? new_.pattern(*entries)
                                                      : new_.entries_of(finished(id), *entries);
    });
  }

  LocalId computed_part(LocalValue value, PatternPart which, const GhostUse& use) {
    const Index rows = value.type.shape.rows;
    for (std::size_t place = 0; place < value.operands.size(); ++place) {
      LocalId& operand = value.operands[place];
      const bool is_right_factor = value.is(Op::product) && place == 1;
      const bool is_cut_by_rows = which == PatternPart::boundary_rows && !is_right_factor &&
                                  old_.shape_of(operand).rows == rows;
      if (old_[operand].pattern || is_cut_by_rows) {
        operand = part(operand, which, use);
      } else if (which == PatternPart::own_entries && (is_right_factor || value.is(Op::sample))) {
        // Under a mask, it has a column for each of the pattern's. Otherwise it has a row.
        operand = value.pattern ? own_columns(finished(operand), *use.halo)
                                : own_rows(finished(operand), *use.halo);
      } else {
        operand = finished(operand);
      }
    }
    if (which == PatternPart::boundary_rows) value.type.shape.rows = use.halo->boundary()->rows();
    if (value.pattern) {
      value.pattern = new_[value.operands.back()].pattern;
      value.type.shape.cols = value.pattern->cols();
    }
    return new_.add(std::move(value));
  }

  // These two take a dense value of the new program, and leave out its ghosts.
  LocalId own_rows(LocalId id, const Halo& halo) {
    return new_.rows_of(id, halo.own_begin(), halo.columns().count());
  }
  LocalId own_columns(LocalId id, const Halo& halo) {
    const bool is_broadcast = new_.shape_of(id).cols != halo.width();
    return is_broadcast ? id : new_.transposed(own_rows(new_.transposed(id), halo));
  }

  const RankProgram& old_;
  RankProgram new_;
  std::vector<GhostUse> uses_;
  std::vector<bool> is_stored_anyway_;
  std::vector<LocalId> finished_, early_;
  std::map<std::tuple<LocalId, PatternPart, const Halo*, int>, LocalId> parts_;
};

}  // namespace

RankProgram with_early_work(const RankProgram& program) { return EarlyWork(program).run(); }

}  // namespace dsl::detail
