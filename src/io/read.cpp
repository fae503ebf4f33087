// The public readers: a parser's findings, made into a tensor.
#include "io/read.hpp"

#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "dsl/io.hpp"
#include "graph/function_table.hpp"
#include "io/assemble.hpp"
#include "io/formats/formats.hpp"
#include "io/naming_errors.hpp"
#include "io/streams/file.hpp"
#include "runtime/backend.hpp"

namespace dsl::detail {
namespace io {
namespace {

template <class T>
TermPtr assembled(const FileMatrix<T>& matrix, Kind kind) {
  return is_sparse(kind) ? assemble_sparse(matrix) : assemble_dense(matrix, kind);
}

/// `parse(T{})` reads the file as `T`. 16-bit elements go through `double`, so that each is rounded
/// once, after duplicates are added.
template <class T, class Parse>
TermPtr tensor_from(const Source& file, Kind kind, const Parse& parse) {
  if constexpr (!is_narrow(dtype_of<T>)) {
    return assembled(parse(T{}), kind);
  } else {
    const TermPtr wide = assembled(parse(double{}), kind);
    TermPtr narrow = new_tensor({dtype_of<T>, kind, wide->type.shape}, cpu(), Contents::any,
                                wide->array.pattern);
    const double* const from = operand_of(*wide).as<double>();
    T* const to = operand_of(*narrow).as<T>();
    const Index count = element_count(stored_shape(operand_of(*wide)));
    for (Index at = 0; at < count; ++at) {
      to[at] = T(from[at]);
      if (std::isinf(+to[at]) && !std::isinf(from[at]))
        file.fail(
            fmt::format("the value {} is outside the range of {}", from[at], name_of(dtype_of<T>)));
    }
    return narrow;
  }
}

template <class T>
TermPtr matrix_from(Source& file, Kind kind, std::optional<std::string_view> array,
                    const RowChoice& choose) {
  if constexpr (is_narrow(dtype_of<T>)) {
    if (const auto found = parse_binary_array<T>(file, kind, array, choose))
      return tensor_over(std::get<Buffer<T>>(found->data), {dtype_of<T>, kind, found->shape});
  }
  return tensor_from<T>(
      file, kind, [&]<class As>(As) { return parse_matrix_file<As>(file, kind, array, choose); });
}

/// `read(T{}, file)` makes the tensor on the host.
template <class Read>
TermPtr read_to(const std::string& path, DType dtype, Device device, int readers,
                const Read& read) {
  backend_for(device);  // a missing GPU should not wait for a long read
  return naming_errors(path, [&] {
    FileSource file(path, readers);
    return moved_to(with_storage_type(dtype, [&](auto zero) { return read(zero, file); }), device);
  });
}

}  // namespace

TermPtr read_rows(const std::string& path, DType dtype, Kind kind, Device device,
                  const RowChoice& choose, int readers) {
  return read_to(path, dtype, device, readers, [&]<class T>(T, Source& file) {
    check_readable_by_rows(file);
    return matrix_from<T>(file, kind, {}, choose);
  });
}

}  // namespace io

TermPtr read_matrix_file(const std::string& path, DType dtype, Kind kind,
                         std::optional<std::string_view> array, Device device) {
  return io::read_to(path, dtype, device, 1, [&]<class T>(T, io::Source& file) {
    return io::matrix_from<T>(file, kind, array, io::all_rows);
  });
}

Indices read_index_file(const std::string& path, std::optional<std::string_view> array,
                        Device device) {
  backend_for(device);
  return io::naming_errors(path, [&] {
    io::FileSource file(path);
    const io::Buffer<Index> ids = io::parse_index_file(file, array);
    try {
      return Indices(std::span(ids.data(), ids.size()), device);
    } catch (const IndexError& error) {
      throw IndexError(fmt::format("{}: {}", path, error.what()));
    }
  });
}

TermPtr read_edge_file(const std::string& path, DType dtype, const EdgeList& options,
                       Device device) {
  return io::read_to(path, dtype, device, 1, [&]<class T>(T, io::Source& file) {
    return io::tensor_from<T>(file, Kind::sparse,
                              [&]<class As>(As) { return io::parse_edge_file<As>(file, options); });
  });
}

}  // namespace dsl::detail
