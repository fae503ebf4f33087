// Errors about memory, which arise far from any file, gain its path here.
#pragma once

#include <new>
#include <string>

#include "dsl/errors.hpp"

namespace dsl::detail::io {

template <class Action>
auto naming_errors(const std::string& path, const Action& action) {
  if (const std::size_t nul = path.find('\0'); nul != std::string::npos) {
    throw FileError(path.substr(0, nul) + ": the path goes on after a NUL character");
  }
  try {
    return action();
  } catch (const MemoryError& error) {
    throw MemoryError(path + ": " + error.what());
  } catch (const std::bad_alloc&) {
    throw MemoryError(path + ": there is not enough memory");
  }
}

}  // namespace dsl::detail::io
