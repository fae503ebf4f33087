// Writing gradients down. The planner differentiates for one input at a time, so an operand that is
// read in parts has its gradient put together here.
#include "dsl/gradients.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "api/gradients/evaluated_results.hpp"
#include "api/gradients/gradient_paths.hpp"
#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {
namespace {

/// Tells apart the parts of one tensor.
using PartKey = std::array<Index, 7>;

PartKey key_of_part(const Term& tensor) {
  const Shape &first = tensor.array.origin.first, &shape = tensor.type.shape;
  return {first.batch,
          first.rows,
          first.cols,
          shape.batch,
          shape.rows,
          shape.cols,
          tensor.array.origin.values ? 1 : 0};
}

using PartsRead = std::map<PartKey, TermPtr>;

/// A tensor whose parts a value reads, and the gradient for all of it once that is needed.
struct TensorRead {
  PartsRead parts;
  TermPtr gradient;
};

/// By their identities.
using TensorsRead = std::unordered_map<std::uint64_t, TensorRead>;

TensorsRead tensors_read_by(const TermPtr& value) {
  TensorsRead read;
  std::unordered_set<const Term*> seen;
  for (std::vector<const TermPtr*> pending = {&value}; !pending.empty();) {
    const TermPtr& term = *pending.back();
    pending.pop_back();
    if (!seen.insert(term.get()).second) continue;
    if (term->operation.op == WrittenOp::input)
      read[term->array.origin.identity].parts.try_emplace(key_of_part(*term), term);
    for (const TermPtr& operand : term->operands) pending.push_back(&operand);
  }
  return read;
}

bool share_elements(const Term& a, const Term& b) {
  return a.type.shape.empty() || b.type.shape.empty() || box_in_whole(a).overlaps(box_in_whole(b));
}

TermPtr written_part(const TermPtr& whole, const WrittenOperation& operation, Kind kind) {
  const Signature from{whole->type.kind, whole->type.shape};
  const Type type{whole->type.dtype, kind, result_shape(operation, {&from, 1})};
  return make_term(operation, type, {whole});
}

WrittenOperation on_values(WrittenOp op, const Term& sparse) {
  return {op, attr::Entries{sparse.array.pattern->entries()}};
}

/// What `part` is of its whole tensor, taken from `whole` lazily.
TermPtr same_part_of(TermPtr whole, const Term& part) {
  const Origin& origin = part.array.origin;
  if (!origin.whole) return whole;
  const Shape& shape = part.type.shape;
  const auto take = [&](const WrittenOperation& operation, Kind kind) {
    whole = written_part(whole, operation, kind);
  };
  if (origin.values) take(on_values(WrittenOp::values, *origin.whole), Kind::batch);
  if (shape.batch != whole->type.shape.batch)
    take({WrittenOp::slice, attr::Member{origin.first.batch}}, part.type.kind);
  take(
      {WrittenOp::block, attr::Block{origin.first.rows, origin.first.cols, shape.rows, shape.cols}},
      part.type.kind);
  return whole;
}

TermPtr gradient_term(const TermPtr& value, const TermPtr& cotangent, const TermPtr& input) {
  return cotangent ? make_term({WrittenOp::grad}, input->type, {value, cotangent, input})
                   : make_term({WrittenOp::grad}, input->type, {value, input});
}

/// The gradient for the tensor `whole`, through itself and all its parts that are `read`.
TermPtr gradient_for_whole(const TermPtr& whole, const TermPtr& value, const TermPtr& cotangent,
                           const PartsRead& read) {
  TermPtr total = gradient_term(value, cotangent, whole);
  const auto paste_parts = [&](bool of_values) {
    for (const auto& [key, part] : read) {
      const Origin& origin = part->array.origin;
      if (origin.values != of_values || key == key_of_part(*whole) || part->type.shape.empty())
        continue;
      total = make_term({WrittenOp::paste, Function::add, origin.first}, total->type,
                        {total, gradient_term(value, cotangent, part)});
    }
  };
  paste_parts(false);
  const auto is_of_values = [](const auto& each) { return each.second->array.origin.values; };
  if (std::ranges::none_of(read, is_of_values)) return total;
  total = written_part(total, on_values(WrittenOp::values, *whole), Kind::batch);
  paste_parts(true);
  return make_term(on_values(WrittenOp::with_values, *whole), whole->type, {total, whole});
}

/// Null if no part that is read shares an element with the operand.
TermPtr gradient_for(const TermPtr& operand, const TermPtr& value, const TermPtr& cotangent,
                     TensorRead& read) {
  const PartKey own = key_of_part(*operand);
  const bool through_others = std::ranges::any_of(read.parts, [&](const auto& each) {
    return each.first != own && share_elements(*each.second, *operand);
  });
  if (!through_others)
    return read.parts.contains(own) ? gradient_term(value, cotangent, operand) : nullptr;
  const TermPtr& whole = operand->array.origin.whole ? operand->array.origin.whole : operand;
  if (!read.gradient) read.gradient = gradient_for_whole(whole, value, cotangent, read.parts);
  return same_part_of(read.gradient, *operand);
}

/// The tensors that `value` would pass a gradient to through the `logdet` of a sparse matrix.
std::vector<const Term*> tensors_beneath_sparse_logdets(const Term& value) {
  std::vector<const Term*> terms = terms_on_gradient_paths({&value});
  std::erase_if(terms, [](const Term* term) {
    return term->operation.op != WrittenOp::logdet || !is_sparse(term->operands[0]->type.kind);
  });
  terms = terms_on_gradient_paths(std::move(terms));
  std::erase_if(terms, [](const Term* term) { return term->operation.op != WrittenOp::input; });
  return terms;
}

std::string describe(const Term& term, std::string_view otherwise) {
  return fmt::format("{} ({})", name_or(term, otherwise),
                     shape_text(term.type.shape, is_batch(term.type.kind)));
}

}  // namespace

void take_gradients(const TermPtr& value, const TermPtr& cotangent, std::span<TermPtr> operands) {
  if (cotangent && cotangent->type.shape != value->type.shape) {
    throw ShapeError(fmt::format("vjp: {} and {} must have equal shapes",
                                 describe(*value, "the value"),
                                 describe(*cotangent, "the cotangent")));
  }
  const std::string_view call = cotangent ? "vjp" : "grad";
  const std::string_view subject = cotangent ? "value" : "loss";
  TensorsRead read = tensors_read_by(value);
  const EvaluatedResults results(value);
  const std::vector<const Term*> beneath_logdets = tensors_beneath_sparse_logdets(*value);
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const TermPtr operand = operands[index];
    const auto name = [&] {
      return describe(*operand,
                      operands.size() == 1 ? "the operand" : fmt::format("operand {}", index));
    };
    if (is_reordered_view(*operand)) {
      TermPtr in_stored_order = operand->operands.front();
      take_gradients(value, cotangent, {&in_stored_order, 1});
      operands[index] = make_term(operand->operation, operand->type, {in_stored_order});
      continue;
    }
    if (operand->operation.op != WrittenOp::input) {
      throw Error(
          fmt::format("{}: {} is an expression; a gradient is taken for a tensor", call, name()));
    }
    operands[index] = gradient_for(operand, value, cotangent, read[operand->array.origin.identity]);
    if (!operands[index]) {
      throw Error(fmt::format(
          "{}: the {} does not read {}. An evaluated tensor, a clone and a view of a pointer have "
          "no history: keep what lies between them as `auto` or `Lazy`",
          call, subject, name()));
    }
    const auto is_operand = [&](const Term* tensor) {
      return tensor->array.origin.identity == operand->array.origin.identity &&
             share_elements(*tensor, *operand);
    };
    if (std::ranges::any_of(beneath_logdets, is_operand)) {
      throw Error(fmt::format(
          "{}: the {} reads {} through the logdet of a sparse matrix, which has no gradient. Take "
          "the logdet of its .dense() form, or `detach` it to make it a constant",
          call, subject, name()));
    }
    if (const Term* result = results.computed_from(*operand)) {
      throw Error(fmt::format(
          "{}: the {} reads {}, an evaluated result of {}, and no gradient flows through that. "
          "Keep it lazy, as `auto` or `Lazy`, or `detach` it to make it a constant",
          call, subject, describe(*result, "a tensor"), name()));
    }
  }
}

}  // namespace dsl::detail
