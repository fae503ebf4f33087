// The checked way to write an operation, beneath the expression templates.
#include <fmt/format.h>

#include <boost/container/small_vector.hpp>

#include "api/terms.hpp"
#include "dsl/errors.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

void check_call(const WrittenOperation& operation, const WrittenDefinition& definition,
                std::span<const TermPtr> operands) {
  if (static_cast<std::size_t>(operation.function) >= function_count)
    throw Error(fmt::format("no function has the code {}", static_cast<int>(operation.function)));
  const OperandCheck check{operation, {}};
  check.needs(definition.operands.most > 0, "data, as it is a leaf");
  check.needs(has_own_attributes(operation), "attributes of another type");
  if (!definition.operands.allows(operands.size()))
    throw Error(fmt::format("{} cannot take {} operands", name_of(operation), operands.size()));

  for (std::size_t position = 0; position < operands.size(); ++position) {
    check.needs(operands[position] != nullptr, "operands that are not null");
    const WrittenOp op = operands[position]->operation.op;
    if (definition.argument && definition.argument->position == position) {
      if (op != definition.argument->leaf)
        check.needs(
            false, fmt::format("a leaf of {} as operand {}",
                               name_of(WrittenOperation(definition.argument->leaf)), position + 1));
    } else {
      check.needs(op != WrittenOp::random_key && op != WrittenOp::info && op != WrittenOp::solver,
                  "operands that hold numbers");
    }
    check.needs(definition.mixes_types || operands[position]->type.dtype == operands[0]->type.dtype,
                "operands of one element type; cast one of them");
  }

  // To count an expression's entries again would be to plan it again.
  const auto* entries = std::get_if<attr::Entries>(&operation.attributes);
  if (const auto& pattern = operands.back()->array.pattern; entries != nullptr && pattern)
    check.needs(entries->count == entry_count(operands.back()),
                "the number of its operand's entries");
}

}  // namespace

TermPtr apply(const WrittenOperation& operation, std::vector<TermPtr> operands) {
  const WrittenDefinition& definition = definition_of(operation.op);
  check_call(operation, definition, operands);

  boost::container::small_vector<Signature, 4> signatures;
  boost::container::small_vector<Kind, 4> kinds;
  for (const TermPtr& operand : operands) {
    signatures.push_back(signature_of(*operand));
    kinds.push_back(operand->type.kind);
  }
  const OperandCheck check{
      operation, {signatures.data(), signatures.size()}, operands[0]->type.dtype};
  definition.check_kinds(check);

  const DType* converted_to = std::get_if<DType>(&operation.attributes);
  const Type type{converted_to != nullptr ? *converted_to : check.dtype,
                  result_kind(operation, {kinds.data(), kinds.size()}), definition.shape(check)};
  return make_term(operation, type, std::move(operands));
}

}  // namespace dsl::detail
