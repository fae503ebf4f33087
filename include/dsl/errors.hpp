// What the library throws. Each message says what was wrong, with the numbers.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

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

/// A matrix that is not positive definite, is singular, or holds NaN.
class FactorizationError : public Error {
 public:
  /// `infos` has a code for each matrix, and `index` is the first that is not 0.
  FactorizationError(const std::string& message, std::int64_t index, std::vector<int> infos)
      : Error(message),
        index_(index),
        infos_(std::make_shared<std::vector<int>>(std::move(infos))) {}

  /// The first bad matrix of the batch.
  std::int64_t index() const { return index_; }
  /// LAPACK's code for each matrix: 0, or the pivot, from 1, at which it failed.
  const std::vector<int>& infos() const { return *infos_; }

 private:
  std::int64_t index_;
  std::shared_ptr<const std::vector<int>> infos_;  // copying an exception must not throw
};

/// An iterative solver that did not converge, broke down or met NaN.
class ConvergenceError : public Error {
 public:
  ConvergenceError(const std::string& message, std::int64_t iterations, double residual)
      : Error(message), iterations_(iterations), residual_(residual) {}

  /// How many it ran.
  std::int64_t iterations() const { return iterations_; }
  /// The worst relative residual when it stopped.
  double residual() const { return residual_; }

 private:
  std::int64_t iterations_;
  double residual_;
};

/// A file that cannot be read or written: the message has the path, the line and the cause.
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
