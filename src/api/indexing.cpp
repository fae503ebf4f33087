// Writing the operations that take a list of indices.
#include "dsl/ops/indexing.hpp"

#include <fmt/format.h>

#include <bit>

#include "api/indices.hpp"
#include "api/tensors/tensors.hpp"
#include "api/terms.hpp"
#include "dsl/plan.hpp"
#include "dsl/training.hpp"
#include "graph/ops/operand_check.hpp"
#include "runtime/patterns/joins/assembly.hpp"
#include "runtime/patterns/lists.hpp"

namespace dsl::detail {
namespace {

TermPtr list_term(WrittenOp op, const Term& a, const Indices& ids, Index extent,
                  std::string_view things) {
  return pattern_term(WrittenOp::indices, a.type.dtype,
                      checked_within(name_of(WrittenOperation(op)), ids, extent, things),
                      ids.device());
}

/// The terms keep all of the assembly in use, and so remembered.
TermPtr assembly_term(const TermPtr& elements, const std::shared_ptr<const Assembly>& assembly,
                      Device device) {
  const DType dtype = elements->type.dtype;
  const auto leaf = [&](const PatternPtr& pattern) {
    return pattern_term(WrittenOp::pattern, dtype, PatternPtr(assembly, pattern.get()), device);
  };
  const TermPtr pattern = leaf(assembly->pattern);
  return make_term({WrittenOp::assemble}, pattern->type,
                   {elements, leaf(assembly->sources), pattern});
}

/// That of a list and of the lists that an operand was written with.
Device common_device(std::string_view call, Device a, Device b) {
  if (a.is_cuda() && b.is_cuda() && a != b)
    throw DeviceError(
        fmt::format("{}: its lists are on {} and {}", call, to_string(a), to_string(b)));
  return a.is_cpu() ? b : a;
}

/// The same indices as an operand of one of the nearest terms beneath `a`, if there are any.
TermPtr earlier_use(const Term& a, const Indices& ids) {
  constexpr std::size_t most_searched = 64;
  const Pattern& list = *Internals::list(ids);
  std::vector<const Term*> terms = {&a};
  for (std::size_t next = 0; next < terms.size() && next < most_searched; ++next) {
    for (const TermPtr& operand : terms[next]->operands) {
      const bool is_same =
          operand->operation.op == WrittenOp::indices &&
          operand->array.pattern->stored_columns().data() == list.stored_columns().data();
      if (is_same) return operand;
      terms.push_back(operand.get());
    }
  }
  return nullptr;
}

/// No result depends on the number of segments. That of a gather lets the two share their work, and
/// a power of two lets lists share a plan.
PatternPtr segments_of(const Term& a, const Indices& ids) {
  constexpr Index most_segments_per_index = 8, always_affordable = 1024;
  const PatternPtr& list = Internals::list(ids);
  const Index affordable = always_affordable + most_segments_per_index * list->rows();
  if (const TermPtr used = earlier_use(a, ids); used && used->type.shape.cols <= affordable)
    return used->array.pattern;
  if (list->cols() > affordable) return ranks_in(*list);
  return list_within(list,
                     static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(list->cols()))));
}

}  // namespace

TermPtr write_take(WrittenOp op, const TermPtr& a, const Indices& ids) {
  const bool of_columns = op == WrittenOp::take_cols;
  const Shape& shape = a->type.shape;
  const TermPtr list = list_term(op, *a, ids, of_columns ? shape.cols : shape.rows,
                                 fmt::format("{}{}{}", of_columns ? "columns" : "rows",
                                             a->name.empty() ? "" : " of ", a->name));
  if (a->operation.op != WrittenOp::assemble) return apply({op}, {a, list});
  const Assembly whole{a->operands[2]->array.pattern, a->operands[1]->array.pattern};
  return assembly_term(a->operands[0], part_of_assembly(whole, *list->array.pattern, of_columns),
                       common_device("assemble", a->operands[1]->array.device, ids.device()));
}

TermPtr write_scatter(const TermPtr& a, const Indices& ids, Index rows, Reduce how) {
  constexpr WrittenOp op = WrittenOp::scatter_rows;
  return apply({op, how}, {a, list_term(op, *a, ids, rows, "rows")});
}

TermPtr write_segment_softmax(const TermPtr& a, const Indices& ids) {
  return apply({WrittenOp::segment_softmax}, {a, pattern_term(WrittenOp::indices, a->type.dtype,
                                                              segments_of(*a, ids), ids.device())});
}

TermPtr write_assembly(const TermPtr& elements, const Indices& row_dofs, const Indices& col_dofs,
                       Index rows, Index cols) {
  const Signature given = signature_of(*elements);
  const WrittenOperation operation{WrittenOp::assemble};
  const OperandCheck check{operation, {&given, 1}};
  check.needs(given.kind == Kind::batch, "a dense batch");
  const auto list = [&](const Indices& dofs, Index each, Index extent, std::string_view things) {
    if (const Index needed = saturating_product(given.shape.batch, each); dofs.size() != needed)
      check.misfit(fmt::format("their {} need {} indices, not {}", things, needed, dofs.size()));
    return checked_within("assemble", dofs, extent, things);
  };
  const PatternPtr to_rows = list(row_dofs, given.shape.rows, rows, "rows");
  const PatternPtr to_cols = list(col_dofs, given.shape.cols, cols, "columns");
  return assembly_term(elements, assembly_of(*to_rows, *to_cols, given.shape),
                       common_device("assemble", row_dofs.device(), col_dofs.device()));
}

TermPtr write_cross_entropy(const TermPtr& logits, const Indices& labels) {
  const auto& [dtype, kind, shape] = logits->type;
  if (labels.size() != shape.rows) {
    throw ShapeError(fmt::format("cross_entropy: {} has {} rows, but there are {} labels",
                                 name_or(*logits, "the operand"), shape.rows, labels.size()));
  }
  const TermPtr list =
      pattern_term(WrittenOp::indices, dtype,
                   checked_within("cross_entropy", labels, shape.cols, "classes"), labels.device());
  const TermPtr labelled =
      apply({WrittenOp::mask}, {apply({WrittenOp::log_softmax}, {logits}), list});
  const TermPtr mean = apply({WrittenOp::mean}, {apply({WrittenOp::row_sum}, {labelled})});
  return apply({WrittenOp::map, Function::negate}, {mean});
}

Output checked_row_assignment(const TermPtr& taken, TermPtr value) {
  if (taken->operation.op != WrittenOp::take_rows ||
      taken->operands[0]->operation.op != WrittenOp::input)
    throw Error("assign: the target must be some rows of a tensor in memory");
  const TermPtr &target = taken->operands[0], &rows = taken->operands[1];
  check_assignment(*target, taken->type, *value);
  const Pattern& list = *rows->array.pattern;
  if (!has_repeats(list)) return {std::move(value), target, rows};
  const PatternPtr places = first_places_in(list, list.wide(), cpu());
  Index e = 0;
  while (places->column(e) == e) ++e;
  throw IndexError(
      fmt::format("assign: row {} of {} would be written twice, from positions {} and {}",
                  list.column(e), name_or(*target, "the target"), places->column(e), e));
}

}  // namespace dsl::detail
