// All that the parsers need from the runtime. The fuzzers supply their own, with tighter limits.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "dsl/detail/types.hpp"

namespace dsl::detail::io {

/// Uninitialized memory, or a `MemoryError` if that much is not free.
std::shared_ptr<void> allocate_for_file(Index bytes);

/// Throws `MemoryError` if an archive unpacks to more than the machine's memory.
void check_unpacked_size(Index bytes);

/// Calls `work` once for each thread of the library. The calls may or may not overlap.
void on_each_thread(const std::function<void()>& work);

/// How much text a thread parses at a time.
std::size_t text_block_bytes();

}  // namespace dsl::detail::io
