#include "runtime/cpu/streamed_copy.hpp"

#include <cstring>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "runtime/cpu/loops.hpp"

namespace dsl::detail {
namespace {

Index bytes_in(const BoundOperand& operand) {
  return element_count(stored_shape(operand)) * size_of(operand.dtype);
}

bool is_one_run(const Shape& shape, const Layout& layout) {
  return (shape.cols == 1 || layout.col == 1) && (shape.rows == 1 || layout.row == shape.cols) &&
         (shape.batch == 1 || layout.batch == shape.rows * shape.cols);
}

/// `to` starts a cache line.
void stream_lines(const std::byte* from, std::byte* to, Index lines) {
#ifdef __SSE2__
  const auto* source = reinterpret_cast<const __m128i_u*>(from);
  auto* target = reinterpret_cast<__m128i*>(to);
  for (Index at = 0; at < lines * cache_line / Index{sizeof(__m128i)}; ++at)
    _mm_stream_si128(target + at, _mm_loadu_si128(source + at));
  _mm_sfence();
#else
  std::memcpy(to, from, lines * cache_line);
#endif
}

}  // namespace

bool can_stream_copy(const BoundOperand& from, const BoundOperand& to) {
  const Shape shape = stored_shape(to);
  return bytes_in(to) >= streams_from_bytes && from.dtype == to.dtype && from.data != to.data &&
         is_one_run(shape, from.layout) && is_one_run(shape, to.layout);
}

void stream_copy(const BoundOperand& from, const BoundOperand& to) {
  const auto* source = from.as<const std::byte>();
  auto* target = to.as<std::byte>();
  const Index bytes = bytes_in(to), head = -reinterpret_cast<Index>(target) & (cache_line - 1);
  const Index lines = (bytes - head) / cache_line, tail = head + lines * cache_line;
  std::memcpy(target, source, head);
  parallel_for(lines, work_in(to), [&](Index first, Index last) {
    stream_lines(source + head + first * cache_line, target + head + first * cache_line,
                 last - first);
  });
  std::memcpy(target + tail, source + tail, bytes - tail);
}

}  // namespace dsl::detail
