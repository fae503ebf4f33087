// The formats that can be written. Each takes a tensor on the host, in any layout.
#pragma once

#include "dsl/detail/term.hpp"
#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// Not for a batch.
void write_matrix_market(Sink& sink, const Term& tensor);

/// Not for a sparse tensor.
void write_npy(Sink& sink, const Term& tensor);

/// As `scipy.sparse.save_npz` or `numpy.savez` would. Not for a sparse batch.
void write_npz(Sink& sink, const Term& tensor);

}  // namespace dsl::detail::io
