#include "mpi/planner/pattern_shares.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "support/stack_room.hpp"

namespace dsl::detail {
namespace {

/// The pattern whose formula `write(table)` adds, to a table whose first ids are these inputs.
template <class Write>
PatternPtr built_from(std::initializer_list<PatternPtr> inputs, const Write& write) {
  PatternTable table;
  table.widen_patterns_that_may_exceed(most_narrow_entries);
  for (const PatternPtr& input : inputs)
    table.input(input->rows(), input->cols(), size_class(input->entries()), input->wide());
  const PatternId id = write(table);
  std::vector<bool> wanted(table.size());
  wanted[id] = true;
  return build_patterns(table, wanted, inputs, MemoryLimit())[id];
}

/// Of this rank's rows, which are those of pattern 0 and of pattern 1 in the table.
PatternId local_formula(PatternTable& table, const PatternFormula& formula,
                        const Partitioning& rows) {
  if (formula.op == PatternOp::unite) return table.unite(0, 1);
  if (formula.op == PatternOp::intersect) return table.intersect(0, 1);
  if (formula.op == PatternOp::subtract) return table.subtract(0, 1);
  if (formula.op == PatternOp::beside) return table.stacked(formula.op, 0, 1);
  if (formula.op == PatternOp::tril || formula.op == PatternOp::triu)
    return table.triangle(formula.op, 0, formula.arguments[0] + rows.begin());
  if (formula.op != PatternOp::block || formula.rows != rows.extent() || formula.arguments[0] != 0)
    refuse_to_distribute("some of the rows of a sparse matrix, or a stack of them");
  return table.block(0, 0, formula.arguments[1], rows.count(), formula.cols);
}

/// That of the transpose, from the transposes of its operands.
PatternFormula transposed_formula(PatternFormula formula) {
  std::swap(formula.rows, formula.cols);
  const auto exchange = [&](PatternOp one, PatternOp other) {
    if (formula.op != one && formula.op != other) return false;
    formula.op = formula.op == one ? other : one;
    return true;
  };
  if (exchange(PatternOp::tril, PatternOp::triu)) formula.arguments[0] = -formula.arguments[0];
  exchange(PatternOp::beside, PatternOp::above);
  if (formula.op == PatternOp::block) std::swap(formula.arguments[0], formula.arguments[1]);
  return formula;
}

/// `details` must say all that the global pattern depends on, or its halo would be another's.
template <class Build>
RowPatternPtr remembered_share(const std::array<const Pattern*, 4>& sources,
                               const std::array<Index, 6>& details, const Partitioning& rows,
                               const Build& build) {
  return PatternMemo::get<RowPattern>({PatternMemo::Key::Kind::distributed, sources, details}, [&] {
    return std::make_shared<const RowPattern>(build(), rows.shared_from_this());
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
  const auto cut = [&](PatternTable& table) {
    return is_transposed
               ? table.transpose(table.block(0, 0, rows.begin(), all->rows(), rows.count()))
               : table.block(0, rows.begin(), 0, rows.count(), all->cols());
  };
  return remembered_share({all.get()}, {none, identity_of(rows), is_transposed ? 1 : 0}, rows,
                          [&] { return built_from({all}, cut); });
}

RowPatternPtr PatternShares::derived_share(const PatternFormula& given, bool is_transposed,
                                           const Partitioning& rows) {
  const PatternFormula formula = is_transposed ? transposed_formula(given) : given;
  const auto code = static_cast<Index>(formula.op);
  if (formula.op == PatternOp::identity) {
    return remembered_share({}, {code, identity_of(rows), formula.cols}, rows, [&] {
      return implicit_pattern({rows.count(), formula.cols, rows.begin(), rows.begin()});
    });
  }
  if (formula.op == PatternOp::product) refuse_to_distribute("a product of sparse matrices");
  const RowPatternPtr a = share(formula.a, is_transposed, rows);
  const RowPatternPtr b = formula.b != no_pattern ? share(formula.b, is_transposed, rows) : a;
  return remembered_share(
      {&a->stored(), &b->stored()},
      {code, identity_of(*a), identity_of(*b), formula.arguments[0], formula.arguments[1],
       formula.cols},
      rows, [&] {
        return built_from({a->with_global_columns(), b->with_global_columns()},
                          [&](PatternTable& table) { return local_formula(table, formula, rows); });
      });
}

}  // namespace dsl::detail
