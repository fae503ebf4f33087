#include "graph/ops/definition.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "graph/ops/embedding.hpp"
#include "graph/sizes/distribution.hpp"

namespace dsl::detail {
namespace {

/// What the two lists say of an operation.
template <class DefinitionType, class AttributesType>
struct Listing {
  std::string_view name;
  const DefinitionType* definition;
  AttributesType default_attributes;
};

template <class Table, class Code>
const auto& listed(const Table& table, Code op) {
  const auto code = static_cast<std::size_t>(op);
  if (code >= table.size()) throw Error(fmt::format("no operation has the code {}", code));
  return table[code];
}

const auto& listing_of(WrittenOp op) {
  static constexpr std::array table = {
#define DSL_OPERATION(name, attributes, ...)                           \
  Listing<WrittenDefinition, WrittenAttributes>{#name, &written::name, \
                                                std::type_identity_t<attributes>()},
#include "dsl/detail/operations.def"
#undef DSL_OPERATION
  };
  return listed(table, op);
}

const auto& listing_of(Op op) {
  static constexpr std::array table = {
#define DSL_CORE_OPERATION(name, attributes) \
  Listing<Definition, Attributes>{#name, &core::name, std::type_identity_t<attributes>()},
#include "graph/ops/core_operations.def"
#undef DSL_CORE_OPERATION
  };
  return listed(table, op);
}

}  // namespace

const WrittenDefinition& definition_of(WrittenOp op) { return *listing_of(op).definition; }
const Definition& definition_of(Op op) { return *listing_of(op).definition; }

bool has_own_attributes(const WrittenOperation& operation) {
  return operation.attributes.index() == listing_of(operation.op).default_attributes.index();
}

bool has_own_attributes(const Operation& operation) {
  return operation.attributes.index() == listing_of(operation.op).default_attributes.index();
}

Operation::Operation(Op code, Function applied)
    : op(code), function(applied), attributes(listing_of(code).default_attributes) {}

std::string name_of(const WrittenOperation& operation) {
  if (operation.op == WrittenOp::core) return name_of(embedded_in(operation));
  if (operation.op == WrittenOp::semiring_product) return "product";
  if (operation.op == WrittenOp::factored_solve || operation.op == WrittenOp::iterative_solve)
    return "solve";
  if (operation.op == WrittenOp::factored_logdet) return "logdet";
  return std::string(operation.op == WrittenOp::map ? info_of(operation.function).name
                                                    : listing_of(operation.op).name);
}

std::string name_of(const Operation& operation) {
  const auto& listing = listing_of(operation.op);
  const bool is_custom = listing.definition->name != nullptr && has_own_attributes(operation);
  return is_custom ? listing.definition->name(operation) : std::string(listing.name);
}

bool is_leaf(Op op) { return definition_of(op).nature == Nature::leaf; }
bool is_generator(Op op) { return definition_of(op).nature == Nature::generator; }
bool is_merge(Op op) { return definition_of(op).nature == Nature::merge; }

bool is_arrangement(Op op) { return definition_of(op).nature == Nature::arrangement; }

Shape result_shape(const WrittenOperation& operation, std::span<const Signature> operands) {
  return definition_of(operation.op).shape({operation, operands});
}

Dimensions result_dimensions(const WrittenOperation& operation,
                             std::span<const Signature> operands) {
  const Shape shape = result_shape(operation, operands);
  return {shape, result_distribution({operation, operands}, shape)};
}

}  // namespace dsl::detail
