#include "runtime/cuda/patterns/index_work.hpp"

#include <fmt/format.h>

#include "runtime/cuda/patterns/gpu_indices.hpp"

namespace dsl::detail {
namespace {

prelude::GpuIndices indices_at(const void* address, bool wide) {
  return {const_cast<void*>(address), wide ? 1 : 0};
}

}  // namespace

IndexArray IndexWork::allocate(Index size, bool wide, Contents contents) const {
  limit.check(IndexArray::bytes_for(size, wide),
              [&] { return fmt::format("an array of {} indices for a pattern", size); });
  return {size, wide, device(), contents};
}

prelude::GpuIndices IndexWork::operator()(const IndexArray& indices) const {
  const bool is_here = indices.data() == nullptr || indices.device() == device();
  return indices_at(is_here ? indices.data() : copy_of(queue, indices), indices.wide());
}

prelude::GpuCsr IndexWork::operator()(const Pattern& pattern) const {
  return {offsets(pattern), columns(pattern), pattern.rows(), pattern.entries()};
}

prelude::GpuIndices IndexWork::offsets(const Pattern& pattern) const {
  return indices_at(offsets_of(queue, pattern), pattern.wide());
}

prelude::GpuIndices IndexWork::columns(const Pattern& pattern) const {
  return indices_at(columns_of(queue, pattern), pattern.wide());
}

prelude::GpuBand IndexWork::band(const Band& rule) const {
  if (!rule.blocks) return {rule.cols, rule.lowest, rule.highest, {}, 0};
  const std::vector<Index>& corners = rule.blocks->corners;
  const void* const address = rule.blocks->gpu_corners.on(queue.context.ordinal(), [&] {
    return IndexArray::borrowed(corners.data(), true)
        .sent_to(device(), std::ssize(corners))
        .memory();
  });
  return {rule.cols, rule.lowest, rule.highest, indices_at(address, true), std::ssize(corners) - 1};
}

}  // namespace dsl::detail
