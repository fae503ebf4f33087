#include "runtime/cpu/feature_blocks.hpp"

#include <unistd.h>

#include "graph/sizes/layouts.hpp"
#include "runtime/cpu/blas/strided_matrix.hpp"
#include "runtime/cpu/loops.hpp"

namespace dsl::detail {
namespace {

/// Copies `count` columns from `first` on into contiguous rows.
template <class Stored>
void pack_block(const BoundOperand& operand, Index first, Index count, Stored* to) {
  constexpr Index strip = 64;
  const auto [batch, rows, cols] = operand.shape;
  const Layout& layout = operand.layout;
  const auto work = static_cast<double>(batch * rows * count);
  for_each_row({batch, ceil_div(rows, strip), 1}, work, [&, all = rows](Index k, Index index) {
    const Index top = index * strip, height = std::min(strip, all - top);
    Stored* const from = operand.as<Stored>() + layout.at(k, top, first);
    Stored* const block = to + (k * all + top) * count;
    if constexpr (std::is_floating_point_v<Stored>) {
      copy_matrix<Stored>({from, height, count, layout.row, layout.col},
                          {block, height, count, count, 1});
    } else {
      for (Index j = 0; j < count; ++j) {
        for (Index i = 0; i < height; ++i)
          block[i * count + j] = from[i * layout.row + j * layout.col];
      }
    }
  });
}

}  // namespace

Index features_in_block(const StepPlan& step) {
  static const Index cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  const Index most = step.sweep().feature_counts.front().most, bytes = packed_bytes(step);
  return bytes > cache_bytes / 2 && bytes <= cache_bytes ? most / 2 : most;
}

void select_features(const StepPlan& step, std::span<const BoundOperand> operands, Index first,
                     Index count, std::byte* workspace,
                     std::span<prelude::KernelOperand> selected) {
  const auto move_along = [&](const Access& access) {
    if (access.col != Coordinate::feature) return;
    const BoundOperand& operand = operands[access.operand];
    if (operand.data == nullptr) {
      selected[access.operand].offset = generator_position(operand.layout, 0, 0, first);
    } else {
      selected[access.operand].data =
          operand.data + first * operand.layout.col * size_of(operand.dtype);
    }
  };
  for (const Value& value : step.sweep().values) move_along(value.access);
  for (const Store& store : step.sweep().stores) move_along(store.access);

  for (const int place : step.sweep().packed) {
    const BoundOperand& operand = operands[place];
    with_storage_type(operand.dtype, [&]<class Stored>(Stored) {
      pack_block(operand, first, count, reinterpret_cast<Stored*>(workspace));
    });
    // An extent of 1 is broadcast by its stride.
    const Shape& shape = operand.shape;
    const Index row = shape.rows == 1 ? 0 : count,
                batch = shape.batch == 1 ? 0 : shape.rows * count;
    selected[place] = {workspace, nullptr, 0, batch, row, 1, false};
    workspace += packed_block_bytes(step, place);
  }
}

}  // namespace dsl::detail
