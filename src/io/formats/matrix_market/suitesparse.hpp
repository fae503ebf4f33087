// Finding the matrix in a tar archive, as the SuiteSparse collection packs them.
#pragma once

#include <functional>

#include "io/streams/stream.hpp"

namespace dsl::detail::io {

/// Calls `read` on NAME/NAME.mtx, or on a NAME.mtx in any folder if every other matrix is a
/// NAME_SOMETHING.mtx. Those are right-hand sides, coordinates and the like.
void read_main_matrix(Source& archive, const std::function<void(Source&)>& read);

}  // namespace dsl::detail::io
