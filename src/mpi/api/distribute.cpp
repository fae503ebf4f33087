// `distribute`, `local` and `all_gather`.
#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>
#include <cstring>

#include "api/gradients/history.hpp"
#include "api/tensors/tensors.hpp"
#include "dsl/mpi.hpp"
#include "graph/sizes/shapes.hpp"
#include "mpi/patterns/row_pattern.hpp"
#include "runtime/patterns/pattern_algebra.hpp"

namespace dsl::detail {
namespace {

TermPtr as_tensor(const TermPtr& term) {
  return term->operation.op == WrittenOp::input ? term : evaluate(term);
}

std::uint64_t fingerprint_of(const Term& my_rows, const Partitioning& partitioning) {
  const auto& [dtype, kind, shape] = my_rows.type;
  return boost::hash_value(std::tuple(dtype, kind, shape.batch, shape.cols,
                                      my_rows.array.device.is_cpu(), partitioning.cuts()));
}

void check_own_rows(const Term& my_rows, const Partitioning& partitioning) {
  const std::string_view name = name_or(my_rows, "the operand");
  if (my_rows.distribution.any())
    throw Error(fmt::format("distribute: {} is distributed already", name));
  if (my_rows.type.shape.rows == partitioning.count()) return;
  throw ShapeError(fmt::format("distribute: {} is {}, but the partition gives rank {} {} rows",
                               name, shape_text(my_rows.type.shape, is_batch(my_rows.type.kind)),
                               partitioning.rank(), partitioning.count()));
}

/// A copy of the parts that the ranks have of an array, each `width` bytes for each item.
void gather_items(const Communicator& ranks, const void* mine, std::span<const Index> item_cuts,
                  Index width, std::byte* whole) {
  std::vector<Index> cuts(item_cuts.size());
  std::ranges::transform(item_cuts, cuts.begin(), [&](Index cut) { return cut * width; });
  const Index first = cuts[ranks.rank()], bytes = cuts[ranks.rank() + 1] - first;
  if (bytes > 0) std::memcpy(whole + first, mine, bytes);
  ranks.all_gather_in_place(whole, cuts);
}

/// Fills each matrix of `whole` from the rows that the ranks have, as `cuts` divides them.
void gather_elements(const Communicator& ranks, const TermPtr& mine, std::span<const Index> cuts,
                     const Term& whole) {
  const TermPtr packed = moved_to(evaluate(mine), cpu());
  const auto& [batch, rows, cols] = packed->type.shape;
  const Index row_bytes = cols * size_of(whole.type.dtype);
  for (Index k = 0; k < batch; ++k) {
    gather_items(ranks, packed->array.data + k * rows * row_bytes, cuts, row_bytes,
                 whole.array.data + k * cuts.back() * row_bytes);
  }
}

TermPtr gathered_dense(const Communicator& ranks, const Term& tensor) {
  const Shard& shard = *tensor.array.shard;
  if (shard.of_columns) {
    const TermPtr rows = evaluate(apply(WrittenOp::transpose, {std::make_shared<Term>(tensor)}));
    return evaluate(apply(WrittenOp::transpose, {gathered_dense(ranks, *rows)}));
  }
  TermPtr whole = new_tensor(tensor.type, cpu(), Contents::any);
  gather_elements(ranks, own_elements(tensor), shard.partitioning->cuts(), *whole);
  return whole;
}

TermPtr gathered_sparse(const Communicator& ranks, const Term& tensor) {
  const Shard& shard = *tensor.array.shard;
  const Shape& shape = tensor.type.shape;
  const PatternPtr mine = shard.pattern->with_global_columns();
  std::vector<Index> entry_cuts = {0};
  for (const Index count : ranks.all_gather(std::array{mine->entries()}))
    entry_cuts.push_back(entry_cuts.back() + count);

  const bool wide = needs_wide_indices(shape.cols, shard.entries);
  const Index width = IndexArray::bytes_for(1, wide), first_entry = entry_cuts[ranks.rank()];
  MemoryLimit().check(width * (shape.rows + 1 + shard.entries), [] { return "all_gather"; });
  const IndexArray offsets(shape.rows + 1, wide), columns(shard.entries, wide),
      ends(mine->rows(), wide);
  for (Index row = 0; row < mine->rows(); ++row) ends.set(row, first_entry + mine->end(row));
  offsets.set(0, 0);
  gather_items(ranks, ends.data(), shard.partitioning->cuts(), width,
               offsets.writable<std::byte>() + width);
  gather_items(ranks, mine->columns().copy(mine->entries(), wide).data(), entry_cuts, width,
               columns.writable<std::byte>());

  TermPtr whole =
      new_tensor(tensor.type, cpu(), Contents::any,
                 std::make_shared<const Pattern>(shape.rows, shape.cols, offsets, columns));
  gather_elements(ranks, own_elements(tensor), entry_cuts, *whole);
  return whole;
}

}  // namespace

TermPtr distributed_rows(const TermPtr& my_rows, const Partition& rows) {
  const std::shared_ptr<const Partitioning>& partitioning = Internals::term(rows);
  const Communicator& ranks = communicator_of(*partitioning);
  TermPtr tensor;
  ranks.together([&] {
    check_own_rows(*my_rows, *partitioning);
    const TermPtr mine = as_tensor(my_rows);
    ranks.agree({fingerprint_of(*mine, *partitioning),
                 "distribute: the ranks' operands differ in their columns, batch size, type, "
                 "partition or kind of device"});
    Array array = mine->array;
    array.origin = {};
    if (const PatternPtr own_rows = std::exchange(array.pattern, nullptr)) {
      const auto pattern = std::make_shared<const RowPattern>(own_rows, partitioning);
      pattern->count_entries();
      if (pattern->is_square()) pattern->extended_for(*partitioning).halo.link();
      array.shard = sparse_shard(pattern);
    } else {
      array.shard = dense_shard(*partitioning);
    }
    Type type = mine->type;
    type.shape.rows = partitioning->extent();
    tensor = with_name(*make_tensor(type, std::move(array)), my_rows->name);
    record_selection(*tensor, *mine);
  });
  return tensor;
}

TermPtr local_rows(const TermPtr& distributed) {
  if (!distributed->distribution.any())
    throw Error(fmt::format("local: {} is not distributed", name_or(*distributed, "the operand")));
  const TermPtr tensor = as_tensor(distributed);
  const RowPatternPtr& pattern = tensor->array.shard->pattern;
  TermPtr mine =
      share_of(*tensor, pattern ? pattern_on(tensor->array.device, pattern->with_global_columns())
                                : nullptr);
  record_selection(*mine, *tensor);
  return mine;
}

TermPtr gathered_rows(const TermPtr& distributed) {
  if (!distributed->distribution.any()) return evaluate(distributed);
  // Its entries are on the ranks that have their columns.
  if (is_sparse(distributed->type.kind) && distributed->distribution.cols != nullptr) {
    return evaluate(
        apply(WrittenOp::transpose, {gathered_rows(apply(WrittenOp::transpose, {distributed}))}));
  }
  const TermPtr tensor = as_tensor(distributed);
  const Partitioning& partitioning = *tensor->array.shard->partitioning;
  const Communicator& ranks = communicator_of(partitioning);
  TermPtr whole;
  ranks.together([&] {
    ranks.agree({fingerprint_of(*tensor, partitioning),
                 "all_gather: the ranks' operands are not the same tensor"});
    whole = is_sparse(tensor->type.kind) ? gathered_sparse(ranks, *tensor)
                                         : gathered_dense(ranks, *tensor);
    whole = moved_to(whole, tensor->array.device);
  });
  record_selection(*whole, *tensor);
  return with_name(*whole, tensor->name);
}

}  // namespace dsl::detail
