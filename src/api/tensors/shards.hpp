// Distributed tensors. One has the global shape, and the memory of this rank's share.
#pragma once

#include "dsl/detail/term.hpp"
#include "graph/sizes/distribution.hpp"

namespace dsl::detail {

class RowPattern;

/// Which part of a distributed tensor this rank holds.
struct Shard {
  Distribution distribution() const;
  /// Of a dense tensor's share, or of the column of a sparse one's values.
  Shape stored_shape(const Shape& global) const;
  std::string description() const;

  std::shared_ptr<const Partitioning> partitioning;
  bool of_columns = false;  ///< as the transpose of a dense tensor is

  // Of a sparse tensor.
  std::shared_ptr<const RowPattern> pattern = nullptr;
  Index entries = 0, own_entries = 0;
};

/// A dense view of what this rank stores.
TermPtr own_elements(const Term& distributed);
/// A tensor that is distributed as `like` is, with `elements` for this rank's share.
TermPtr distributed_like(const Term& like, const Term& elements);

[[noreturn]] void refuse_distributed(std::string_view call, const Term& term);

/// Throws `Error` if the term is distributed.
inline void check_not_distributed(std::string_view call, const Term& term) {
  if (term.distribution.any()) refuse_distributed(call, term);
}

}  // namespace dsl::detail
