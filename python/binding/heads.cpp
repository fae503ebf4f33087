#include "heads.hpp"

#include <algorithm>

#include "values.hpp"

namespace dsl::detail::python {
namespace {

/// The batch whose matrices are the value's heads, if it was joined from one.
TermPtr joined_heads(const Value& value) {
  const TermPtr joined = beneath_reshapes(value.term);
  if (joined->operation.op != WrittenOp::concat_cols) return nullptr;
  const Shape& shape = joined->operands[0]->type.shape;
  const bool fits = shape.rows == value.dims[0] && shape.batch == value.dims[1];
  return fits ? joined->operands[0] : nullptr;
}

/// Whether one of the nearest terms beneath it gathers that many rows.
bool is_gathered(const Term& root, Index rows) {
  constexpr std::size_t most_searched = 32;
  boost::container::small_vector<const Term*, most_searched> terms = {&root};
  for (std::size_t next = 0; next < terms.size() && next < most_searched; ++next) {
    const Term& term = *terms[next];
    if (term.type.kind != Kind::matrix || term.type.shape.rows != rows) continue;
    if (term.operation.op == WrittenOp::take_rows) return true;
    for (const TermPtr& operand : term.operands) terms.push_back(operand.get());
  }
  return false;
}

}  // namespace

bool has_heads(const Value& value) {
  if (value.rank() < 2 || value.rank() > 3 || value.is_sparse()) return false;
  if (count_of(span_of(value.dims)) == 0) return false;
  return joined_heads(value) != nullptr ||
         (value.rank() == 3 && is_gathered(*beneath_reshapes(value.term), value.dims[0]));
}

bool broadcast_by_heads(std::span<const Value> values) {
  Dims common;  // last first
  for (const Value& value : values) {
    if (value.is_sparse()) return false;
    common.resize(std::max(common.size(), value.dims.size()), 1);
    auto extent = common.begin();
    for (auto own = value.dims.rbegin(); own != value.dims.rend(); ++own, ++extent) {
      if (*own == 0 || (*own != 1 && *extent != 1 && *own != *extent)) return false;
      *extent = std::max(*extent, *own);
    }
  }
  return std::ranges::any_of(values, [&](const Value& value) {
    return value.rank() == std::ssize(common) && has_heads(value);
  });
}

Value heads_first(const Value& value, Index rank) {
  if (value.rank() == 0) return value;
  Value rows = value;
  rows.dims.insert(rows.dims.begin(), rank - value.rank(), 1);
  rows.dims.resize(3, 1);
  const auto [count, heads, channels] = std::tuple(rows.dims[0], rows.dims[1], rows.dims[2]);
  TermPtr batch = joined_heads(rows);
  if (!batch && (count == 1 || heads == 1)) {
    batch = in_shape(value.term, Kind::batch, {heads, count, channels});
  } else if (!batch) {
    batch = apply({WrittenOp::split_cols, attr::Heads{heads}},
                  {in_shape(value.term, Kind::matrix, {1, count, heads * channels})});
  }
  return {batch, {heads, count, channels}, value.is_weak};
}

Value rows_first(const Value& heads, Index rank) {
  Dims dims = {heads.dims[1], heads.dims[0], heads.dims[2]};
  dims.resize(rank);
  return shaped(apply({WrittenOp::concat_cols}, {heads.term}), dims);
}

}  // namespace dsl::detail::python
