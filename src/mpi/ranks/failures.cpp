#include "mpi/ranks/failures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <span>
#include <string>
#include <string_view>

#include "dsl/errors.hpp"

namespace dsl::detail {
namespace {

enum class ErrorClass : std::int64_t {
  other,
  shape,
  index,
  memory,
  factorization,
  convergence,
  file,
  device,
  compile
};

/// The part of a failure that has a fixed size.
struct FailureFields {
  ErrorClass error_class = ErrorClass::other;
  std::int64_t index_or_iterations = 0;
  double residual = 0;
};

/// It points into the exception, as there may be no memory for a copy.
struct FailureView {
  FailureFields fields;
  std::string_view message;
  std::span<const int> infos = {};
};

template <class Class>
bool is_of_class(const std::exception& error) {
  return dynamic_cast<const Class*>(&error) != nullptr;
}

ErrorClass class_of(const std::exception& error) {
  if (is_of_class<ShapeError>(error)) return ErrorClass::shape;
  if (is_of_class<IndexError>(error)) return ErrorClass::index;
  if (is_of_class<MemoryError>(error)) return ErrorClass::memory;
  if (is_of_class<FileError>(error)) return ErrorClass::file;
  if (is_of_class<DeviceError>(error)) return ErrorClass::device;
  if (is_of_class<CompileError>(error)) return ErrorClass::compile;
  return ErrorClass::other;
}

FailureView view_of_failure(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const FactorizationError& error) {
    return {{ErrorClass::factorization, error.index()}, error.what(), error.infos()};
  } catch (const ConvergenceError& error) {
    return {{ErrorClass::convergence, error.iterations(), error.residual()}, error.what()};
  } catch (const std::bad_alloc&) {
    return {{ErrorClass::memory}, "the host is out of memory"};
  } catch (const std::exception& error) {
    return {{class_of(error)}, error.what()};
  } catch (...) {
    return {{}, "an exception of an unknown type was thrown"};
  }
}

[[noreturn]] void throw_error(const FailureFields& fields, const std::string& message,
                              const std::vector<int>& infos) {
  switch (fields.error_class) {
    case ErrorClass::shape: throw ShapeError(message);
    case ErrorClass::index: throw IndexError(message);
    case ErrorClass::memory: throw MemoryError(message);
    case ErrorClass::factorization:
      throw FactorizationError(message, fields.index_or_iterations, infos);
    case ErrorClass::convergence:
      throw ConvergenceError(message, fields.index_or_iterations, fields.residual);
    case ErrorClass::file: throw FileError(message);
    case ErrorClass::device: throw DeviceError(message);
    case ErrorClass::compile: throw CompileError(message);
    case ErrorClass::other: break;
  }
  throw Error(message);
}

/// It goes through the stack, so that a rank with no room for it still takes part, and keeps the
/// start of it.
template <class Items>
Items broadcast_items(MPI_Comm ranks, int source,
                      std::span<const typename Items::value_type> sent) {
  std::uint64_t count = sent.size();
  MPI_Bcast(&count, 1, MPI_UINT64_T, source, ranks);
  Items received;
  bool has_room = true;
  std::array<typename Items::value_type, 1024> part = {};
  for (std::uint64_t done = 0; done < count; done += part.size()) {
    const auto length = std::min<std::uint64_t>(part.size(), count - done);
    if (!sent.empty()) std::ranges::copy(sent.subspan(done, length), part.begin());
    MPI_Bcast(part.data(), static_cast<int>(length * sizeof part[0]), MPI_BYTE, source, ranks);
    try {
      if (has_room) received.insert(received.end(), part.begin(), part.begin() + length);
    } catch (const std::bad_alloc&) {
      has_room = false;
    }
  }
  return received;
}

}  // namespace

bool is_secondary(const std::exception_ptr& failure) noexcept {
  try {
    std::rethrow_exception(failure);
  } catch (const SecondaryFailure&) {
    return true;
  } catch (...) {
    return false;
  }
}

std::exception_ptr share_failure(MPI_Comm ranks, int source,
                                 const std::exception_ptr& mine) noexcept {
  int rank = 0;
  MPI_Comm_rank(ranks, &rank);
  try {
    const FailureView own = mine ? view_of_failure(mine) : FailureView{};
    FailureView sent = rank == source ? own : FailureView{};
    MPI_Bcast(&sent.fields, sizeof sent.fields, MPI_BYTE, source, ranks);
    const auto message = broadcast_items<std::string>(ranks, source, sent.message);
    const auto infos = broadcast_items<std::vector<int>>(ranks, source, sent.infos);
    const bool is_mine_too = mine && own.message == message;
    throw_error(sent.fields, is_mine_too ? message : fmt::format("on rank {}: {}", source, message),
                infos);
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace dsl::detail
