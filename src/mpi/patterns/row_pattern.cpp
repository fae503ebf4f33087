#include "mpi/patterns/row_pattern.hpp"

#include <numeric>

#include "api/tensors/tensors.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "runtime/patterns/pattern_memo.hpp"

namespace dsl::detail {

RowPattern::RowPattern(const PatternPtr& own_rows, std::shared_ptr<const Partitioning> rows)
    : rows_(std::move(rows)), cols_(own_rows->cols()), global_identity_(own_rows->identity()) {
  const PatternPtr on_host = pattern_on(cpu(), own_rows);
  global_ = on_host;
  if (is_square()) {
    stored_ = extended_for(*rows_).pattern;
  } else {
    stored_ = on_host->owned() ? on_host->alias() : on_host->sent_to(cpu());
  }
  if (!is_square() || !on_host->owned()) global_.reset();
}

PatternPtr RowPattern::with_global_columns() const {
  if (!is_square()) return stored_;
  const std::scoped_lock lock(mutex_);
  if (PatternPtr known = global_.lock()) return known;
  PatternPtr restored = extended_.front().halo.restored(*stored_, global_identity_);
  global_ = restored;
  return restored;
}

ExtendedPattern& RowPattern::extended_for(const Partitioning& columns) const {
  const std::scoped_lock lock(mutex_);
  for (ExtendedPattern& known : extended_) {
    if (known.halo.columns() == columns) return known;
  }
  const PatternPtr global = with_global_columns();
  Halo halo(*global, columns.shared_from_this());
  PatternPtr renumbered = halo.renumbered(*global);
  return extended_.emplace_back(ExtendedPattern{std::move(halo), std::move(renumbered)});
}

PatternPtr RowPattern::renumbered_as(const RowPattern& cover, const Halo& halo) const {
  const PatternMemo::Key key{PatternMemo::Key::Kind::distributed,
                             {stored_.get(), cover.stored_.get()},
                             {none, none, static_cast<Index>(halo.columns().identity())}};
  return PatternMemo::get<Pattern>(key, [&] { return halo.renumbered(*with_global_columns()); });
}

void RowPattern::count_entries() const {
  const std::vector<Index> counts =
      communicator_of(*rows_).all_gather(std::array{stored_->entries()});
  global_entries_ = std::reduce(counts.begin(), counts.end());
}

Index RowPattern::bytes() const {
  const std::scoped_lock lock(mutex_);
  Index bytes = is_square() ? 0 : stored_->bytes();
  for (const auto& [halo, pattern] : extended_) bytes += halo.bytes() + pattern->bytes();
  return bytes;
}

TermPtr share_of(const Term& tensor, const PatternPtr& pattern) {
  TermPtr elements = own_elements(tensor);
  if (!pattern) return elements;
  Array array = elements->array;
  array.pattern = pattern;
  const Type type{tensor.type.dtype,
                  tensor.type.kind,
                  {tensor.type.shape.batch, pattern->rows(), pattern->cols()}};
  return with_name(*make_tensor(type, std::move(array)), tensor.name);
}

std::shared_ptr<const Shard> sparse_shard(const RowPatternPtr& pattern) {
  const Index own = pattern->stored().entries();
  return std::make_shared<const Shard>(Shard{pattern->rows().shared_from_this(), false, pattern,
                                             pattern->global_entries().value_or(own), own});
}

std::shared_ptr<const Shard> dense_shard(const Partitioning& partitioning, bool of_columns) {
  return std::make_shared<const Shard>(Shard{partitioning.shared_from_this(), of_columns});
}

}  // namespace dsl::detail
