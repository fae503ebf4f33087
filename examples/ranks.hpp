// Starting and ending MPI, for the programs that run on several ranks.
#pragma once

#include <mpi.h>

#include <exception>
#include <iostream>

namespace ranks {

inline bool is_first() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank == 0;
}

inline int count() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

/// The whole of a `main`. `work` returns this rank's exit code.
template <class Work>
int run(const Work& work) {
  int level = 0, code = 1;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);  // only this thread calls MPI
  try {
    code = work();
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, code);  // if it came from local work, the other ranks are waiting
  }
  MPI_Finalize();
  return code;
}

}  // namespace ranks
