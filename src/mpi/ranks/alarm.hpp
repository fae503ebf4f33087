// A rank that waits in NCCL for one that has failed would wait for ever, and never reach an
// agreement. So it listens meanwhile for an alarm, which goes over MPI.
#pragma once

#include <mpi.h>

#include <optional>

namespace dsl::detail {

/// Once raised, it stays so.
class Alarm {
 public:
  explicit Alarm(MPI_Comm ranks) : ranks_(ranks) {}

  /// It does not wait.
  void raise() noexcept;
  /// A rank that has raised it, if word of that has come.
  std::optional<int> raiser() noexcept;

 private:
  MPI_Comm ranks_;
  std::optional<int> raiser_;
};

}  // namespace dsl::detail
