// A worker that is several ranks. The first talks to race.py, and all do what it is asked.
#pragma once

#include <mpi.h>

#include <iostream>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "ranks.hpp"
#include "workers/worker.hpp"

namespace bench {

/// A run then starts on all ranks at once, and lasts until the slowest is done.
inline Form in_step(Form form) {
  form.prepare = [prepare = std::move(form.prepare)] {
    prepare();
    MPI_Barrier(MPI_COMM_WORLD);
  };
  form.run = [run = std::move(form.run)] {
    run();
    MPI_Barrier(MPI_COMM_WORLD);
  };
  return form;
}

/// On the first rank, the numbers of each in turn.
inline std::vector<double> gathered(const double* mine, int count) {
  std::vector<int> counts(ranks::count()), starts(counts.size());
  MPI_Gather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  std::vector<double> all(starts.back() + counts.back());
  MPI_Gatherv(mine, count, MPI_DOUBLE, all.data(), counts.data(), starts.data(), MPI_DOUBLE, 0,
              MPI_COMM_WORLD);
  return all;
}

inline std::optional<Request> share_request() {
  std::optional<Request> request = ranks::is_first() ? read_request() : std::nullopt;
  MPI_Bcast(&request, sizeof request, MPI_BYTE, 0, MPI_COMM_WORLD);
  return request;
}

/// As `serve`, once MPI has started.
inline int serve_on_ranks(int argc, char** argv, const Operations& operations) {
  if (!ranks::is_first()) std::cout.setstate(std::ios::failbit);
  if (serve(argc, argv, operations, share_request) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
  return 0;
}

}  // namespace bench
