#include "io/formats/numpy/npy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "io/text/words.hpp"
#include "ir/element_types.hpp"

namespace dsl::detail::io {
namespace {

static_assert(std::endian::native == std::endian::little);

struct NpyBool {
  std::uint8_t byte;
};

int number_of(NpyBool flag) { return flag.byte != 0 ? 1 : 0; }

template <class Stored>
auto number_of(Stored stored) {
  return +stored;
}

/// Returns how many items it converted, which stops short at one that `T` cannot hold.
template <class Stored, class T>
Index convert_items(const char* bytes, Index count, T* to) {
  if constexpr (std::is_same_v<Stored, T>) {
    std::memcpy(to, bytes, count * sizeof(T));
    return count;
  }
  for (Index at = 0; at < count; ++at) {
    Stored stored;
    std::memcpy(&stored, bytes + at * sizeof(Stored), sizeof(Stored));
    const auto number = number_of(stored);
    to[at] = static_cast<T>(number);
    if constexpr (sizeof(T) == 2 ||
                  (std::is_floating_point_v<Stored> && sizeof(Stored) > sizeof(T))) {
      if (std::isinf(+to[at]) && !std::isinf(number)) return at;
    } else if constexpr (std::is_unsigned_v<Stored> && std::is_integral_v<T>) {
      if (to[at] < 0) return at;
    }
  }
  return count;
}

template <class T>
using ItemConverter = Index (*)(const char* bytes, Index count, T* to);

/// The converter from whichever of `Stored` has that size, or null.
template <class T, class... Stored>
ItemConverter<T> converter_of_size(Index bytes) {
  ItemConverter<T> found = nullptr;
  ((found = sizeof(Stored) == bytes ? convert_items<Stored, T> : found), ...);
  return found;
}

template <class T>
ItemConverter<T> converter_for(const NpyHeader& header) {
  using std::int8_t, std::int16_t, std::int32_t, std::int64_t;
  using std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;
  const Index size = header.item_bytes;
  if (header.kind == 'i') return converter_of_size<T, int8_t, int16_t, int32_t, int64_t>(size);
  if (header.kind == 'u') return converter_of_size<T, uint8_t, uint16_t, uint32_t, uint64_t>(size);
  if constexpr (!std::is_integral_v<T>) {
    if (header.kind == bfloat16_kind) return converter_of_size<T, prelude::BFloat16>(size);
    if (header.kind == 'b') return converter_of_size<T, NpyBool>(size);
    if (header.kind == 'f')
      return converter_of_size<T, prelude::Half, float, double, long double>(size);
  }
  return nullptr;
}

/// Also makes an archive verify its checksum.
void expect_end_of_array(Source& source) {
  if (!source.peek(1).empty()) source.fail("the file goes on after the last element of its array");
}

/// Labels are often saved in floating point, as `numpy.loadtxt` reads them.
Buffer<Index> read_whole_reals(Source& source, const NpyHeader& header) {
  const Buffer<double> reals = read_npy_elements<double>(source, header);
  const Buffer<Index> numbers(header.elements);
  for (Index at = 0; at < header.elements; ++at) {
    if (std::trunc(reals[at]) != reals[at] || std::abs(reals[at]) > 0x1p53)
      source.fail(fmt::format("element {} is {}, which is no exact whole number", at, reals[at]));
    numbers[at] = static_cast<Index>(reals[at]);
  }
  return numbers;
}

Shape npy_tensor_shape(const Source& source, std::vector<Index> extents, Kind wanted) {
  if (wanted == Kind::sparse) {
    source.fail("this is a dense array; use read_dense, then Sparse::from_dense");
  }
  if (extents.size() > (wanted == Kind::batch ? 3 : 2)) {
    source.fail(
        fmt::format("the array has {} dimensions, {}; read_dense takes up to 2, and "
                    "read_batch 3",
                    extents.size(), printable(tuple_text(extents))));
  }
  if (extents.size() == 3) return {extents[0], extents[1], extents[2]};
  extents.resize(2, 1);
  return {1, extents[0], extents[1]};
}

/// Some of an array's elements, by their places in the file: `count` runs, `stride` apart.
struct ElementRuns {
  Index end() const { return first + (count - 1) * stride + length; }

  Index first, length, count = 1, stride = 0;
};

ElementRuns runs_of(RowRange rows, const Shape& shape, const NpyHeader& header) {
  // A pipe may claim more elements than can be counted, and is then refused for lack of memory.
  if (rows.size() == shape.rows || header.elements == max_index) return {0, header.elements};
  if (header.fortran_order && rows.size() > 0)
    return {rows.begin, rows.size(), shape.cols, shape.rows};
  return {rows.begin * shape.cols, rows.size() * shape.cols};
}

/// The bytes of an array's elements before `end`, seen through a window that only moves on.
class ElementWindow {
 public:
  ElementWindow(Source& source, const NpyHeader& header, Index end)
      : source_(source),
        header_(header),
        end_(end),
        bytes_(std::min(end, most) * header.item_bytes) {}

  /// In this machine's byte order, at least one element from `first` on, and none from `last` on.
  std::span<const char> elements(Index first, Index last) {
    if (first >= last_) load(first);
    return {&bytes_[(first - first_) * header_.item_bytes],
            &bytes_[(std::min(last, last_) - first_) * header_.item_bytes]};
  }

  void finish() {
    pass_to(header_.elements);
    expect_end_of_array(source_);
  }

 private:
  static constexpr Index most = 8192;

  void load(Index first) {
    pass_to(first);
    first_ = first;
    const Index size = header_.item_bytes, count = std::min(most, end_ - first);
    advance(count, static_cast<Index>(source_.read(bytes_.data(), count * size)));
    for (Index at = 0; header_.big_endian && at < count; ++at) {
      std::reverse(&bytes_[at * size], &bytes_[at * size] + size);
    }
  }

  void pass_to(Index element) {
    const Index count = element - last_;
    advance(count, source_.pass(saturating_product(count, header_.item_bytes)));
  }

  void advance(Index count, Index bytes_found) {
    if (const Index found = bytes_found / header_.item_bytes; found < count) {
      source_.fail(fmt::format("the file ends after {} of its {} elements", last_ + found,
                               header_.elements));
    }
    last_ += count;
  }

  Source& source_;
  const NpyHeader& header_;
  Index end_;
  Buffer<char> bytes_;
  Index first_ = 0, last_ = 0;
};

template <class T>
Buffer<T> read_runs(Source& source, const NpyHeader& header, const ElementRuns& runs) {
  const ItemConverter<T> convert = converter_for<T>(header);
  if (convert == nullptr) {
    source.fail(fmt::format("the type {} is not {} type", quote(header.type),
                            std::is_integral_v<T> ? "an integer" : "a real or integer"));
  }
  const Buffer<T> elements(runs.count * runs.length);
  ElementWindow window(source, header, std::max<Index>(runs.end(), 0));
  T* next = elements.data();
  for (Index run = 0; run < runs.count; ++run) {
    for (Index at = runs.first + run * runs.stride, last = at + runs.length; at < last;) {
      const std::span<const char> bytes = window.elements(at, last);
      const Index count = std::ssize(bytes) / header.item_bytes;
      if (const Index done = convert(bytes.data(), count, next); done < count)
        source.fail(
            fmt::format("element {} is outside the range of {}", at + done, number_name<T>));
      at += count;
      next += count;
    }
  }
  window.finish();
  return elements;
}

}  // namespace

template <class T>
Buffer<T> read_npy_elements(Source& source, const NpyHeader& header) {
  return read_runs<T>(source, header, {0, header.elements});
}

Buffer<Index> parse_integers(Source& source, const NpyHeader& header) {
  if (header.fortran_order && header.shape.size() > 3)
    source.fail("an array of more than 3 dimensions must be in C order to be read as indices");
  Buffer<Index> elements = header.kind == 'f' ? read_whole_reals(source, header)
                                              : read_npy_elements<Index>(source, header);
  if (!header.fortran_order) return elements;
  return to_row_major(elements, npy_tensor_shape(source, header.shape, Kind::batch));
}

std::string parse_npy_string(Source& source) {
  const NpyHeader header = read_npy_header(source);
  if ((header.kind != 'S' && header.kind != 'U') || header.elements != 1 ||
      header.item_bytes > 256) {
    source.fail("it should hold one short string");
  }
  std::string text = source.take(header.item_bytes);
  expect_end_of_array(source);
  std::erase(text, '\0');  // the padding, and the rest of each ASCII character in UTF-32
  return text;
}

template <class T>
FileMatrix<T> parse_array(Source& source, const NpyHeader& header, Kind wanted,
                          const RowChoice& choose) {
  const Shape whole = npy_tensor_shape(source, header.shape, wanted);
  const RowRange rows = choose(whole.rows);
  const Shape shape{whole.batch, rows.size(), whole.cols};
  const Buffer<T> elements = read_runs<T>(source, header, runs_of(rows, whole, header));
  return {shape, header.fortran_order ? to_row_major(elements, shape) : elements};
}

template Buffer<float> read_npy_elements(Source&, const NpyHeader&);
template Buffer<double> read_npy_elements(Source&, const NpyHeader&);
template Buffer<Index> read_npy_elements(Source&, const NpyHeader&);
template FileMatrix<float> parse_array(Source&, const NpyHeader&, Kind, const RowChoice&);
template FileMatrix<double> parse_array(Source&, const NpyHeader&, Kind, const RowChoice&);
template FileMatrix<prelude::BFloat16> parse_array(Source&, const NpyHeader&, Kind,
                                                   const RowChoice&);
template FileMatrix<prelude::Half> parse_array(Source&, const NpyHeader&, Kind, const RowChoice&);

}  // namespace dsl::detail::io
