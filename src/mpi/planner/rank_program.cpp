#include "mpi/planner/rank_program.hpp"

#include <bit>

#include "api/indices.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {
namespace {

/// A dense value that is wide both ways, and has so many elements for each of its operands', may be
/// one that the local planner never forms.
constexpr Index most_stored_growth = 8, widest_thin_value = 64;
/// As for fusion, which does such work again sooner than load its result.
constexpr int most_repeated_cost = 2;

Type local_type(DType dtype, const Shape& shape, bool is_sparse) {
  return {dtype, matrix_kind(is_sparse, shape.batch != 1), shape};
}

Index stored_elements(const LocalValue& value) {
  return value.pattern ? value.type.shape.batch * value.pattern->entries()
                       : element_count(value.type.shape);
}

/// Its result is more than an array of numbers, or must be checked where it is made.
bool is_opaque_result(Op op) {
  const Definition& definition = definition_of(op);
  return definition.makes_solver || definition.further_results != nullptr || op == Op::checked;
}

}  // namespace

std::vector<LocalId> PlannedTransfer::sources() const {
  return match(
      form,
      [](const HaloExchange& of) {
        return of.is_reversed() ? std::vector{of.sent} : std::vector{of.own, of.sent};
      },
      [](const AllReduce& of) { return std::vector{of.partial}; },
      [](const JointSolve& of) {
        std::vector<LocalId> all(of.operands.size());
        std::ranges::transform(of.operands, all.begin(), &JointSolve::Operand::value);
        return all;
      });
}

void PlannedTransfer::change_operands(const std::function<LocalId(LocalId)>& changed) {
  if (auto* exchange = std::get_if<HaloExchange>(&form)) {
    if (!exchange->is_reversed()) exchange->own = changed(exchange->own);
    exchange->sent = changed(exchange->sent);
    for (LocalId& id : exchange->stored) id = changed(id);
  } else if (auto* reduction = std::get_if<AllReduce>(&form)) {
    reduction->partial = changed(reduction->partial);
  } else {
    for (JointSolve::Operand& operand : std::get<JointSolve>(form).operands)
      operand.value = changed(operand.value);
  }
}

RankProgram RankProgram::without_values() const {
  RankProgram copy = *this;
  copy.values.clear();
  copy.unread_operand_ = none;
  return copy;
}

LocalId RankProgram::add(LocalValue value) {
  Index read = 0;
  for (const LocalId id : value.operands) read = saturating_sum(read, values[id].footprint);
  const Shape& shape = value.type.shape;
  const bool is_implicit = !value.operands.empty() && !value.pattern &&
                           std::min(shape.rows, shape.cols) > widest_thin_value &&
                           element_count(shape) / most_stored_growth > read;
  value.footprint = is_implicit ? read : stored_elements(value);
  value.is_worth_storing &= !is_implicit;
  values.push_back(std::move(value));
  return static_cast<LocalId>(values.size()) - 1;
}

LocalId RankProgram::leaf(const TermPtr& term) {
  return add({.operation = term->operation,
              .type = term->type,
              .leaf = term,
              .pattern = term->array.pattern});
}

LocalId RankProgram::pattern(const PatternPtr& positions, bool is_list) {
  return leaf(pattern_term(is_list ? WrittenOp::indices : WrittenOp::pattern, DType::f32, positions,
                           positions->device().is_cpu() ? cpu() : device_));
}

/// A cheap function of one array, such as a `relu` or dropout.
bool RankProgram::is_light(const LocalValue& value) const {
  const auto is_array = [&](LocalId id) {
    const LocalValue& operand = values[id];
    const bool is_made_from_nothing =
        operand.operation.op == WrittenOp::pattern ||
        (operand.operation.op == WrittenOp::core &&
         definition_of(embedded_in(operand.operation).op).nature != Nature::computed &&
         std::ranges::all_of(operand.operands, [&](LocalId of) {
           return values[of].leaf && values[of].operation.op != WrittenOp::input;
         }));
    return !is_made_from_nothing && operand.type.shape == value.type.shape;
  };
  return !value.type.shape.single() &&
         info_of(value.operation.function).cost <= most_repeated_cost &&
         std::ranges::count_if(value.operands, is_array) <= 1;
}

LocalId RankProgram::core(const Operation& operation, DType dtype, const Shape& shape,
                          std::vector<LocalId> operands, LocalId mask) {
  if (mask != none) operands.push_back(mask);
  if (operands.empty()) {
    if (unread_operand_ == none)
      unread_operand_ = leaf(make_argument(DType::f32, {.identity = new_identity()}));
    operands = {unread_operand_};
  }
  LocalValue value{embedding_of(operation), local_type(dtype, shape, mask != none),
                   std::move(operands)};
  if (mask != none) value.pattern = values[mask].pattern;

  const Nature nature = definition_of(operation.op).nature;
  value.is_view = nature == Nature::view && operation.op != Op::result;
  const bool computes =
      nature == Nature::computed || nature == Nature::merge || nature == Nature::arrangement;
  value.is_worth_storing =
      computes && !is_opaque_result(operation.op) && (mask == none || value.pattern) &&
      operation.op != Op::sample &&
      !((operation.op == Op::map || operation.op == Op::cast) && is_light(value));
  return add(std::move(value));
}

LocalId RankProgram::written(const WrittenOperation& operation, const Shape& shape,
                             std::vector<LocalId> operands) {
  const LocalValue& first = values[operands.front()];
  const DType* const converted_to = std::get_if<DType>(&operation.attributes);
  const bool is_sparse_result = is_sparse(first.type.kind) && operation.op != WrittenOp::values &&
                                operation.op != WrittenOp::product;
  return add(
      {.operation = operation,
       .type = local_type(converted_to != nullptr ? *converted_to : compute_type(first.type.dtype),
                          shape, is_sparse_result),
       .operands = std::move(operands),
       .pattern = converted_to != nullptr ? first.pattern : nullptr,
       .is_view = !is_sparse_result &&
                  (operation.op == WrittenOp::transpose || operation.op == WrittenOp::block)});
}

LocalId RankProgram::transferred(PlannedTransfer transfer, DType dtype, const Shape& shape) {
  transfer.result = add({.operation = {},
                         .type = local_type(dtype, shape, false),
                         .transfer = static_cast<int>(transfers.size())});
  return transfers.emplace_back(std::move(transfer)).result;
}

LocalId RankProgram::mended(const LocalValue& like, LocalId first, LocalId second,
                            Mending mending) {
  return add({.operation = {},
              .type = like.type,
              .operands = {first, second},
              .pattern = like.pattern,
              .mending = std::move(mending)});
}

LocalId RankProgram::list(const PatternPtr& indices, DType dtype) {
  return leaf(pattern_term(WrittenOp::indices, compute_type(dtype), indices));
}

LocalId RankProgram::constant(DType dtype, double number, const Shape& shape) {
  return core({Op::constant, attr::Constant{std::bit_cast<std::uint64_t>(number)}}, dtype, shape,
              {});
}

LocalId RankProgram::transposed(LocalId a) {
  if (values[a].operation.op == WrittenOp::transpose && !values[a].leaf)
    return values[a].operands[0];
  const auto [batch, rows, cols] = shape_of(a);
  return written(WrittenOp::transpose, {batch, cols, rows}, {a});
}

LocalId RankProgram::rows_of(LocalId a, Index first, Index count) {
  const auto [batch, rows, cols] = shape_of(a);
  return written({WrittenOp::block, attr::Block{first, 0, count, cols}}, {batch, count, cols}, {a});
}

LocalId RankProgram::rows_of(LocalId a, const PatternPtr& indices) {
  const auto [batch, rows, cols] = shape_of(a);
  return written(WrittenOp::take_rows, {batch, indices->rows(), cols},
                 {a, list(indices, values[a].type.dtype)});
}

LocalId RankProgram::values_of(LocalId a, Index entries) {
  return written({WrittenOp::values, attr::Entries{entries}}, {shape_of(a).batch, entries, 1}, {a});
}

LocalId RankProgram::pattern(const SelectedEntries& selected) {
  return pattern(pattern_on(device_, selected.pattern));
}

LocalId RankProgram::entries_of(LocalId sparse, const SelectedEntries& selected) {
  const auto& [positions, sources] = selected;
  const LocalId column = rows_of(values_of(sparse, sources->cols()), sources);
  const Type type = values[column].type;
  return core({Op::with_values}, type.dtype,
              {type.shape.batch, positions->rows(), positions->cols()}, {column},
              pattern(selected));
}

}  // namespace dsl::detail
