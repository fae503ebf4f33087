// For tests that make a call which the library itself does not load.
#pragma once

#include "emulator/emulator.hpp"

#define SPARSEFUSE_SYMBOL_OF(function) #function

/// The emulator's stand-in, whose status is not checked.
#define SPARSEFUSE_DIRECT(library, function)                                         \
  reinterpret_cast<decltype(&(function))>(sparsefuse_test::emulator::symbols().find( \
      dsl::detail::cuda_api::Library::library, SPARSEFUSE_SYMBOL_OF(function)))

#define SPARSEFUSE_DRIVER(function) SPARSEFUSE_DIRECT(driver, function)
