// Writing gradients down. The planner differentiates for one input at a time, so an operand that is
// read in parts has its gradient put together here.
#include "dsl/gradients.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "api/tensors.hpp"
#include "dsl/errors.hpp"
#include "graph/shapes.hpp"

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

/// For each identity, the tensors with it that an expression reads.
using TensorsRead = std::unordered_map<std::uint64_t, std::map<PartKey, TermPtr>>;

TensorsRead tensors_read_by(const TermPtr& value) {
  TensorsRead read;
  std::unordered_set<const Term*> seen;
  for (std::vector<const TermPtr*> pending = {&value}; !pending.empty();) {
    const TermPtr& term = *pending.back();
    pending.pop_back();
    if (!term || !seen.insert(term.get()).second) continue;
    if (term->operation.op == Op::input)
      read[term->array.origin.identity].try_emplace(key_of_part(*term), term);
    for (const TermPtr& operand : term->operands) pending.push_back(&operand);
  }
  return read;
}

bool share_elements(const Term& a, const Term& b) {
  const Origin &in_a = a.array.origin, &in_b = b.array.origin;
  const auto meet = [&](Index Shape::* extent) {
    return in_a.first.*extent < in_b.first.*extent + b.type.shape.*extent &&
           in_b.first.*extent < in_a.first.*extent + a.type.shape.*extent;
  };
  if (a.type.shape.empty() || b.type.shape.empty()) return true;
  return meet(&Shape::batch) &&
         (in_a.values != in_b.values || (meet(&Shape::rows) && meet(&Shape::cols)));
}

/// What `part` is of its whole tensor, taken from `whole` lazily.
TermPtr same_part_of(TermPtr whole, const Term& part) {
  const Origin& origin = part.array.origin;
  if (!origin.whole) return whole;
  const Shape& shape = part.type.shape;
  const auto take = [&](const Operation& operation, Kind kind) {
    const Signature from{whole->type.kind, whole->type.shape};
    const Type type{part.type.dtype, kind, result_shape(operation, kind, {&from, 1})};
    whole = make_term(operation, type, {whole});
  };
  if (origin.values)
    take({Op::values, Function::copy, {origin.whole->array.pattern->entries()}}, Kind::batch);
  if (shape.batch != whole->type.shape.batch)
    take({Op::slice, Function::copy, {origin.first.batch}}, part.type.kind);
  take({Op::block, Function::copy, {origin.first.rows, origin.first.cols, shape.rows, shape.cols}},
       part.type.kind);
  return whole;
}

TermPtr gradient_term(const TermPtr& value, const TermPtr& cotangent, const TermPtr& input) {
  return cotangent ? make_term({Op::gradient}, input->type, {value, cotangent, input})
                   : make_term({Op::gradient}, input->type, {value, input});
}

void add_to(TermPtr& total, const TermPtr& term) {
  total = total ? make_term({Op::map, Function::add}, total->type, {total, term}) : term;
}

/// Null if none of `read` shares an element with the operand.
TermPtr gradient_for(const TermPtr& operand, const TermPtr& value, const TermPtr& cotangent,
                     const std::map<PartKey, TermPtr>& read) {
  const TermPtr& whole = operand->array.origin.whole ? operand->array.origin.whole : operand;
  TermPtr total, through_others;
  for (const auto& [key, tensor] : read) {
    if (key == key_of_part(*operand)) {
      total = gradient_term(value, cotangent, operand);
    } else if (share_elements(*tensor, *operand)) {
      const TermPtr own = gradient_term(value, cotangent, tensor);
      add_to(through_others, gradient_term(same_part_of(whole, *tensor), own, whole));
    }
  }
  if (through_others) add_to(total, same_part_of(through_others, *operand));
  return total;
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
  TensorsRead read = tensors_read_by(value);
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
    if (operand->operation.op != Op::input) {
      throw Error(
          fmt::format("{}: {} is an expression; a gradient is taken for a tensor", call, name()));
    }
    operands[index] = gradient_for(operand, value, cotangent, read[operand->array.origin.identity]);
    if (operands[index]) continue;
    throw Error(fmt::format(
        "{}: the {} does not read {}. An evaluated tensor, a clone and a view of a pointer have no "
        "history: keep what lies between them as `auto` or `Lazy`",
        call, cotangent ? "value" : "loss", name()));
  }
}

}  // namespace dsl::detail
