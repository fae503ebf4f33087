// What the library throws. Each message says what was wrong, with the numbers.
#pragma once

#include <stdexcept>

namespace dsl {

/// The base of every error.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Extents that are negative or do not fit together.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// An index out of range, or a pattern that is malformed or not the expected one.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// More memory was needed than the limit allows.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be read: the message has the path, the line and the cause.
class FileError : public Error {
 public:
  using Error::Error;
};

/// A device that is missing or failed, or operands on different devices.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A generated kernel could not be compiled: the message has the compiler's log.
class CompileError : public Error {
 public:
  using Error::Error;
};

}  // namespace dsl
