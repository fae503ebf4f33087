#include "mpi/planner/pattern_shares.hpp"

#include <fmt/format.h>

#include "api/indices.hpp"
#include "api/untyped.hpp"
#include "dsl/errors.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

Untyped ones_on(const PatternPtr& pattern) {
  return {pattern_term(WrittenOp::pattern, DType::f32, pattern)};
}

/// `details` must say all that the global pattern depends on, or its halo would be another's.
template <class Write>
RowPatternPtr remembered_share(const std::array<const Pattern*, 4>& sources,
                               const std::array<Index, 6>& details, const Partitioning& rows,
                               const Write& write) {
  return PatternMemo::get<RowPattern>({PatternMemo::Key::Kind::distributed, sources, details}, [&] {
    return std::make_shared<const RowPattern>(pattern_of(write().term), rows.shared_from_this());
  });
}

Index identity_of(const auto& object) { return static_cast<Index>(object.identity()); }

}  // namespace

void refuse_to_distribute(std::string_view what) {
  throw NotDistributable(
      fmt::format("an expression with distributed operands cannot have {}", what));
}

Distribution PatternShares::holder_of(PatternId id) {
  const PatternTable& table = global_.graph().patterns;
  while (std::ssize(holders_) <= id) {
    const PatternFormula formula = table[static_cast<PatternId>(holders_.size())];
    Distribution holder;
    if (formula.op == PatternOp::input) {
      if (const RowPatternPtr& input = global_.patterns[formula.arguments[0]].distributed)
        holder.rows = global_.interned(&input->rows());
    }
    for (const PatternId operand : {formula.b, formula.a}) {
      if (operand != no_pattern && holders_[operand].any()) holder = holders_[operand];
    }
    if (formula.op == PatternOp::transpose) std::swap(holder.rows, holder.cols);
    holders_.push_back(holder);
  }
  return holders_[id];
}

PatternPtr PatternShares::whole(PatternId id) {
  if (holder_of(id).any()) refuse_to_distribute("all of a distributed pattern on one rank");
  PatternPtr& built = wholes_[id];
  if (built) return built;
  const PatternTable& table = global_.graph().patterns;
  std::vector<PatternPtr> inputs;
  inputs.reserve(global_.patterns.size());
  for (const GlobalProgram::InputPattern& input : global_.patterns) inputs.push_back(input.whole);
  if (id < std::ssize(inputs)) return built = inputs[id];
  std::vector<bool> wanted(table.size());
  wanted[id] = true;
  return built =
             build_patterns(table, wanted, inputs, MemoryLimit(), {&queue_for(global_.device)})[id];
}

RowPatternPtr PatternShares::share(PatternId id, bool is_transposed, const Partitioning& rows) {
  const PatternFormula formula = global_.graph().patterns[id];
  if (formula.op == PatternOp::transpose) return share(formula.a, !is_transposed, rows);
  const Distribution holder = holder_of(id);
  if (holder.any() && (is_transposed ? holder.cols : holder.rows) != &rows)
    refuse_to_distribute("the entries of a sparse matrix beside those of a transpose");
  if (formula.op == PatternOp::input && holder.any())
    return global_.patterns[formula.arguments[0]].distributed;

  RowPatternPtr& known = shares_[{id, is_transposed, &rows}];
  if (known) return known;
  return known = with_stack_room(stack_for_running, [&] {
           return holder.any() || formula.op == PatternOp::identity
                      ? derived_share(formula, is_transposed, rows)
                      : cut_share(id, is_transposed, rows);
         });
}

RowPatternPtr PatternShares::cut_share(PatternId id, bool is_transposed, const Partitioning& rows) {
  const PatternPtr all = whole(id);
  return remembered_share({all.get()}, {none, identity_of(rows), is_transposed ? 1 : 0}, rows, [&] {
    return is_transposed ? ones_on(all).block(0, rows.begin(), all->rows(), rows.count()).t()
                         : ones_on(all).block(rows.begin(), 0, rows.count(), all->cols());
  });
}

RowPatternPtr PatternShares::derived_share(const PatternFormula& formula, bool is_transposed,
                                           const Partitioning& rows) {
  const auto operand = [&](PatternId id) {
    return id == no_pattern ? nullptr : share(id, is_transposed, rows);
  };
  const RowPatternPtr a = operand(formula.a), b = operand(formula.b);
  const Index cols = is_transposed ? formula.rows : formula.cols;
  const auto triangle = [&](const Untyped& of, bool is_lower, Index diagonal) {
    return of.op(
        {is_lower ? WrittenOp::tril : WrittenOp::triu, attr::Diagonal{rows.begin() + diagonal}});
  };
  const Index argument =
      formula.arguments[formula.op == PatternOp::block && !is_transposed ? 1 : 0];
  const auto write = [&]() -> Untyped {
    if (formula.op == PatternOp::identity)
      return ones_on(implicit_pattern({rows.count(), cols, rows.begin(), rows.begin()}));
    const Untyped x = ones_on(a->with_global_columns());
    const Untyped y = b ? ones_on(b->with_global_columns()) : Untyped();
    if (formula.op == PatternOp::unite) return x + y;
    if (formula.op == PatternOp::intersect) return x.op(WrittenOp::mask, y);
    if (formula.op == PatternOp::subtract) return x.op(WrittenOp::mask_out, y);
    if (formula.op == PatternOp::tril || formula.op == PatternOp::triu)
      return triangle(x, (formula.op == PatternOp::tril) != is_transposed,
                      is_transposed ? -argument : argument);
    const bool is_run_of_columns = formula.op == PatternOp::block && argument >= 0 &&
                                   argument + cols <= x.shape().cols &&
                                   (is_transposed ? formula.cols : formula.rows) == rows.extent();
    if (!is_run_of_columns) refuse_to_distribute("a product or a stack of sparse matrices");
    return x.block(0, argument, rows.count(), cols);
  };
  const Index code = 2 * static_cast<Index>(formula.op) + (is_transposed ? 1 : 0);
  return remembered_share(
      {a ? &a->stored() : nullptr, b ? &b->stored() : nullptr},
      {code, identity_of(rows), a ? identity_of(*a) : 0, b ? identity_of(*b) : 0, argument, cols},
      rows, write);
}

}  // namespace dsl::detail
