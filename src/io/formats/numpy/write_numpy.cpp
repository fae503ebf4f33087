// Writing .npy and .npz files.
#include <array>
#include <string_view>
#include <vector>

#include "api/tensors/tensors.hpp"
#include "graph/sizes/layouts.hpp"
#include "io/buffer.hpp"
#include "io/formats/numpy/npy_header.hpp"
#include "io/formats/writers.hpp"
#include "io/streams/zip.hpp"
#include "runtime/memory/memory_limit.hpp"

namespace dsl::detail::io {
namespace {

std::string_view raw_bytes(const void* data, Index bytes) {
  return {static_cast<const char*>(data), static_cast<std::size_t>(bytes)};
}

/// A tensor's stored values as a row-major array, which is a copy only if they are not one already.
class NumpyValues {
 public:
  explicit NumpyValues(const Term& tensor) : tensor_(tensor), stored_(tensor.type.shape) {
    if (tensor.array.pattern) stored_ = {1, tensor.array.pattern->entries(), 1};
    const Index size = saturating_product(element_count(stored_), size_of(tensor.type.dtype));
    bytes_ = raw_bytes(tensor.array.data, size);
    if (size == 0 ||
        broadcasting(stored_, tensor.array.layout) == broadcasting(stored_, row_major(stored_))) {
      return;
    }
    copy_ = Buffer<char>(size);
    bytes_ = raw_bytes(copy_.data(), size);
    with_storage_type(tensor.type.dtype,
                      [&]<class T>(T) { gather(reinterpret_cast<T*>(copy_.data())); });
  }

  std::string header() const {
    return npy_header_bytes("<f" + std::to_string(size_of(tensor_.type.dtype)), extents());
  }
  std::string_view bytes() const { return bytes_; }

 private:
  std::vector<Index> extents() const {
    switch (tensor_.type.kind) {
      case Kind::scalar: return {};
      case Kind::matrix: return {stored_.rows, stored_.cols};
      case Kind::batch: return {stored_.batch, stored_.rows, stored_.cols};
      default: return {stored_.rows};
    }
  }

  template <class T>
  void gather(T* next) const {
    const T* const values = operand_of(tensor_).as<T>();
    for (Index k = 0; k < stored_.batch; ++k) {
      for (Index i = 0; i < stored_.rows; ++i) {
        for (Index j = 0; j < stored_.cols; ++j) *next++ = values[tensor_.array.layout.at(k, i, j)];
      }
    }
  }

  const Term& tensor_;
  Shape stored_;
  Buffer<char> copy_;
  std::string_view bytes_;
};

ZipMember index_member(const char* name, const IndexArray& indices, Index count) {
  return {name, npy_header_bytes(indices.wide() ? "<i8" : "<i4", {count}),
          raw_bytes(indices.data(), IndexArray::bytes_for(count, indices.wide()))};
}

void write_members(Sink& sink, const std::vector<ZipMember>& members) {
  Index bytes = 0;
  for (const ZipMember& member : members) bytes += std::ssize(member.data);
  MemoryLimit().check(bytes, [] { return "packing it"; });
  write_zip(sink, members);
}

}  // namespace

void write_npy(Sink& sink, const Term& tensor) {
  const NumpyValues values(tensor);
  sink.write(values.header());
  sink.write(values.bytes());
}

void write_npz(Sink& sink, const Term& tensor) {
  const NumpyValues values(tensor);
  const Pattern* const pattern = tensor.array.pattern.get();
  if (pattern == nullptr)
    return write_members(sink, {{"arr_0.npy", values.header(), values.bytes()}});

  const std::array<Index, 2> shape{pattern->rows(), pattern->cols()};
  write_members(sink, {index_member("indices.npy", pattern->columns(), pattern->entries()),
                       index_member("indptr.npy", pattern->offsets(), pattern->rows() + 1),
                       {"format.npy", npy_header_bytes("|S3", {}), "csr"},
                       index_member("shape.npy", IndexArray::borrowed(shape.data(), true), 2),
                       {"data.npy", values.header(), values.bytes()},
                       {"_is_array.npy", npy_header_bytes("|b1", {}), "\1"}});
}

}  // namespace dsl::detail::io
