#include "io/formats/numpy/npy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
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

}  // namespace

template <class T>
Buffer<T> read_npy_elements(Source& source, const NpyHeader& header) {
  const ItemConverter<T> convert = converter_for<T>(header);
  if (convert == nullptr) {
    source.fail(fmt::format("the type {} is not {} type", quote(header.type),
                            std::is_integral_v<T> ? "an integer" : "a real or integer"));
  }
  const Index size = header.item_bytes, step = std::min<Index>(header.elements, 8192);
  const Buffer<T> elements(header.elements);
  const Buffer<char> bytes(step * size);
  for (Index first = 0; first < header.elements; first += step) {
    const Index count = std::min(step, header.elements - first);
    const Index found = static_cast<Index>(source.read(bytes.data(), count * size)) / size;
    if (found < count) {
      source.fail(
          fmt::format("the file ends after {} of its {} elements", first + found, header.elements));
    }
    for (Index at = 0; header.big_endian && at < count; ++at) {
      std::reverse(&bytes[at * size], &bytes[at * size] + size);
    }
    if (const Index done = convert(bytes.data(), count, &elements[first]); done < count) {
      source.fail(
          fmt::format("element {} is outside the range of {}", first + done, number_name<T>));
    }
  }
  expect_end_of_array(source);
  return elements;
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
FileMatrix<T> parse_array(Source& source, const NpyHeader& header, Kind wanted) {
  const Shape shape = npy_tensor_shape(source, header.shape, wanted);
  const Buffer<T> elements = read_npy_elements<T>(source, header);
  return {shape, header.fortran_order ? to_row_major(elements, shape) : elements};
}

template Buffer<float> read_npy_elements(Source&, const NpyHeader&);
template Buffer<double> read_npy_elements(Source&, const NpyHeader&);
template Buffer<Index> read_npy_elements(Source&, const NpyHeader&);
template FileMatrix<float> parse_array(Source&, const NpyHeader&, Kind);
template FileMatrix<double> parse_array(Source&, const NpyHeader&, Kind);
template FileMatrix<prelude::BFloat16> parse_array(Source&, const NpyHeader&, Kind);
template FileMatrix<prelude::Half> parse_array(Source&, const NpyHeader&, Kind);

}  // namespace dsl::detail::io
