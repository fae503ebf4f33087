// The .safetensors format: the length of a JSON header, the header, and each tensor's bytes.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "io/formats/numpy/npy.hpp"

namespace dsl::detail::io {

bool is_safetensors(Source& source);

struct StoredTensor {
  NpyHeader header;
  std::unique_ptr<Source> elements;
};

/// Goes to the tensor of that name, or to the only one, and reads no other unless `file` is a pipe.
StoredTensor open_safetensor(Source& file, std::optional<std::string_view> name);

template <class T>
FileMatrix<T> parse_safetensors(Source& file, Kind wanted, std::optional<std::string_view> name) {
  const StoredTensor tensor = open_safetensor(file, name);
  return parse_array<T>(*tensor.elements, tensor.header, wanted);
}

}  // namespace dsl::detail::io
