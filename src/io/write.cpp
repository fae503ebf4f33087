// The public writer: choosing a format by the file's name.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <string_view>

#include "api/tensors/tensors.hpp"
#include "dsl/io.hpp"
#include "io/formats/writers.hpp"
#include "io/naming_errors.hpp"
#include "io/streams/file.hpp"
#include "io/streams/gzip.hpp"
#include "io/text/words.hpp"

namespace dsl::detail {
namespace io {
namespace {

void write_gzipped_matrix_market(Sink& sink, const Term& tensor) {
  GzipSink packed(sink);
  write_matrix_market(packed, tensor);
  packed.finish();
}

struct OutputFormat {
  std::string_view extension;
  bool takes_sparse, takes_batch, takes_half;
  void (*write)(Sink&, const Term&);
};

constexpr OutputFormat output_formats[] = {
    {".mtx", true, false, false, write_matrix_market},
    {".mtx.gz", true, false, false, write_gzipped_matrix_market},
    {".npy", false, true, true, write_npy},
    {".npz", true, true, true, write_npz},
};

const OutputFormat& output_format_for(const std::string& path, Kind kind) {
  const auto refuse = [&](std::string_view cause) {
    throw FileError(fmt::format("{}: {}", path, cause));
  };
  const OutputFormat* const format =
      std::find_if(std::begin(output_formats), std::end(output_formats),
                   [&](const auto& known) { return lower_case(path).ends_with(known.extension); });
  if (format == std::end(output_formats)) {
    refuse("the name must end in .mtx, .mtx.gz, .npy or .npz, which chooses the format");
  }
  if (kind == Kind::sparse_batch) {
    refuse("no format holds a SparseBatch; write each B[k], or B[0] and B.values()");
  }
  if (is_sparse(kind) && !format->takes_sparse) {
    refuse("a .npy file is dense; write a sparse matrix to .npz or .mtx, or write its .dense()");
  }
  if (is_batch(kind) && !format->takes_batch) {
    refuse("a Matrix Market file holds one matrix; write a batch to .npy, or write each B[k]");
  }
  return *format;
}

}  // namespace
}  // namespace io

void write_tensor(const std::string& path, const TermPtr& tensor) {
  check_not_distributed("write", *tensor);
  io::naming_errors(path, [&] {
    const io::OutputFormat& format = io::output_format_for(path, tensor->type.kind);
    // NumPy has no bfloat16, and SciPy's sparse matrices no half. `float` holds either exactly.
    const auto& [dtype, kind, shape] = tensor->type;
    const bool as_it_is =
        !is_narrow(dtype) || (dtype == DType::f16 && format.takes_half && !is_sparse(kind));
    const TermPtr on_cpu = moved_to(tensor, cpu());
    io::FileSink file(path);
    format.write(file, *(as_it_is ? on_cpu : converted(on_cpu, compute_type(dtype))));
    file.commit();
  });
}

}  // namespace dsl::detail
