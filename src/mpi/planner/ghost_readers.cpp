#include "mpi/planner/ghost_readers.hpp"

#include "graph/sizes/shapes.hpp"
#include "mpi/planner/rounds.hpp"

namespace dsl::detail {
namespace {

using Need = GhostUse::Kind;

/// Rows or entries can be picked from it without forming more than it is made from.
bool can_be_taken_apart(const LocalValue& value) {
  return is_sparse(value.type.kind) ? value.pattern != nullptr
                                    : value.footprint >= element_count(value.type.shape);
}

bool has_separable_operands(const RankProgram& program, const LocalValue& value) {
  return value.operation.op == WrittenOp::core &&
         std::ranges::all_of(value.operands,
                             [&](LocalId id) { return can_be_taken_apart(program[id]); });
}

class GhostAnalysis {
 public:
  explicit GhostAnalysis(const RankProgram& program)
      : program_(program), awaited_(rounds_awaited(program)) {
    for (LocalId id = 0; id < std::ssize(program.values); ++id) uses.push_back(use_by(id));
  }

  std::vector<GhostUse> uses;

 private:
  GhostUse use_by(LocalId id) const {
    const LocalValue& value = program_[id];
    const int round = awaited_[id] - 1;
    if (value.transfer != none) {
      const auto* exchange = std::get_if<HaloExchange>(&program_.transfers[value.transfer].form);
      if (exchange == nullptr || exchange->is_reversed() || !exchange->halo->has_neighbours())
        return {};
      return {Need::arrival, exchange->halo, round};
    }

    const Halo* halo = nullptr;
    for (const LocalId operand : value.operands) {
      if (awaited_[operand] <= round) continue;
      if (uses[operand].halo == nullptr || (halo != nullptr && halo != uses[operand].halo))
        return {};
      halo = uses[operand].halo;
    }
    const Need kind = halo != nullptr ? kind_of(value, *halo, round) : Need::other;
    return kind == Need::other ? GhostUse() : GhostUse{kind, halo, round};
  }

  Need kind_of(const LocalValue& value, const Halo& halo, int round) const {
    const auto use_in = [&](std::size_t place) {
      const GhostUse& use = uses[value.operands[place]];
      return use.round == round ? use.kind : Need::other;
    };
    if (value.operation.op == WrittenOp::transpose)
      return use_in(0) == Need::arrival ? Need::transposed_arrival : Need::other;
    if (!has_separable_operands(program_, value)) return Need::other;

    const bool by_rows = has_thin_boundary(halo);
    const Need passed_on = by_rows ? Need::in_boundary_rows : Need::in_ghost_entries;
    const auto passes = [&](std::size_t place) {
      return use_in(place) == Need::other || use_in(place) == passed_on;
    };
    const bool reads_sparse = program_[value.operands[0]].pattern != nullptr;
    if (value.is(Op::product)) {
      // Ghosts are read through the columns of a sparse factor, or those of a mask.
      const bool has_right_factor = use_in(1) == Need::other ||
                                    (use_in(1) == Need::arrival && reads_sparse) ||
                                    (use_in(1) == Need::transposed_arrival && value.pattern);
      if (!passes(0) || !has_right_factor || program_[value.operands[1]].pattern)
        return Need::other;
      if (by_rows) return reads_sparse || value.pattern ? passed_on : Need::other;
      if (value.pattern) return reads_sparse ? Need::other : passed_on;
      return reads_sparse ? Need::in_ghost_terms : Need::other;
    }
    if (value.is(Op::sample) && use_in(0) == Need::transposed_arrival) return passed_on;
    for (std::size_t place = 0; place < value.operands.size(); ++place) {
      if (!passes(place)) return Need::other;
    }
    const bool keeps_parts = by_rows ? is_entrywise(program_, value) || works_along_rows(value)
                                     : is_entrywise(program_, value) && value.pattern;
    return keeps_parts ? passed_on : Need::other;
  }

  bool works_along_rows(const LocalValue& value) const {
    const Operation operation = embedded_in(value.operation);
    if (operation.op == Op::reduce) return operation.get<Reduction>().axis == Axis::row;
    if (operation.op == Op::norm) return operation.get<Axis>() == Axis::row;
    const bool renumbers = operation.op == Op::with_values && program_[value.operands[0]].pattern;
    return renumbers || operation.op == Op::softmax || operation.op == Op::log_softmax;
  }

  const RankProgram& program_;
  std::vector<int> awaited_;
};

}  // namespace

std::vector<GhostUse> ghost_uses_in(const RankProgram& program) {
  return GhostAnalysis(program).uses;
}

bool is_entrywise(const RankProgram& program, const LocalValue& value) {
  if (!has_separable_operands(program, value)) return false;
  const Operation operation = embedded_in(value.operation);
  if (operation.op == Op::realign) {
    const Shape &from = program.shape_of(value.operands[0]), &to = value.type.shape;
    return operation == Operation{Op::realign} && from.rows == to.rows && from.cols == to.cols;
  }
  return operation.op == Op::map || operation.op == Op::cast || operation.op == Op::as_written ||
         operation.op == Op::sample || operation.op == Op::constant;
}

}  // namespace dsl::detail
