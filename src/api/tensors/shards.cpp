#include "api/tensors/shards.hpp"

#include <fmt/format.h>

#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"

namespace dsl::detail {

Distribution Shard::distribution() const {
  return of_columns ? Distribution{.cols = partitioning.get()}
                    : Distribution{.rows = partitioning.get()};
}

Shape Shard::stored_shape(const Shape& global) const {
  if (pattern) return {global.batch, own_entries, 1};
  Shape shape = global;
  (of_columns ? shape.cols : shape.rows) = partitioning->count();
  return shape;
}

std::string Shard::description() const {
  return fmt::format("distributed over {} ranks; rank {} has {} {}, from {} on",
                     partitioning->rank_count(), partitioning->rank(), partitioning->count(),
                     of_columns ? "columns" : "rows", partitioning->begin());
}

TermPtr own_elements(const Term& distributed) {
  const auto& [dtype, kind, shape] = distributed.type;
  Array array = distributed.array;
  const Shape stored = array.shard->stored_shape(shape);
  array.shard = nullptr;
  array.origin = {};
  const Kind dense = is_sparse(kind) ? matrix_kind(false, is_batch(kind)) : kind;
  return with_name(*make_tensor({dtype, dense, stored}, std::move(array)), distributed.name);
}

TermPtr distributed_like(const Term& like, const Term& elements) {
  Array array = elements.array;
  array.shard = like.array.shard;
  array.origin = {};
  return make_tensor({elements.type.dtype, like.type.kind, like.type.shape}, std::move(array));
}

void refuse_distributed(std::string_view call, const Term& term) {
  throw Error(fmt::format(
      "{}: {} is distributed, which this does not support; take this rank's rows with local(), or "
      "all of them with all_gather()",
      call, name_or(term, "the operand")));
}

}  // namespace dsl::detail
