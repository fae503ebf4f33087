// What comes before and after cuDSS and cuSPARSE's triangular solve.
#pragma once

#include "codegen/prelude/gpu_built_in.cuh"
#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

template <class T>
inline void copy_elements(const SparseSolverArguments& args) {
  for_elements(args.to, [&](long k, long i, long j) {
    write<T>(args.to, k, i, j, read<T>(args.from, k, i, j));
  });
}

// Objects to a value that is not finite, if anybody listens.
template <class T>
inline void gather_values(const SparseSolverArguments& args) {
  for_elements(args.to, [&](long k, long entry, long) {
    const long source = index_at(args.from.at.map, args.from.wide, entry);
    const T x = source < 0 ? T(0) : read<T>(args.from, k, source, 0);
    write<T>(args.to, k, entry, 0, x);
    if (args.objection && x - x != 0) *args.objection = 1;
  });
}

// The solution of the trial system: of either sign, between 1 and 2, and with no regularity that a
// matrix could share.
template <class T>
inline double trial_solution(long i) {
  unsigned long long bits = (i + 1) * 0x9e3779b97f4a7c15ULL;
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15ULL;
  const double size = T(1 + double(bits >> 12) * 0x1p-52);
  return bits >> 11 & 1 ? size : -size;
}

template <class T>
inline void pose_trial(const SparseSolverArguments& args) {
  for_elements(args.to, [&](long k, long i, long) {
    const StoredRow<T> row(args.matrix, k, i);
    double sum = 0;
    for (long at = 0; at < row.count; ++at) sum += row[at] * trial_solution<T>(row.column(at));
    write<T>(args.to, k, i, 0, T(sum));
  });
}

inline double magnitude_of(double x) { return x < 0 ? -x : x; }

// Objects unless `to` solves `matrix * to = from` row by row, and is near the trial's solution.
template <class T>
inline void judge_trial(const SparseSolverArguments& args) {
  for_elements(args.to, [&](long k, long i, long) {
    const StoredRow<T> row(args.matrix, k, i);
    double residual = read<T>(args.from, k, i, 0), scale = 0;
    for (long at = 0; at < row.count; ++at) {
      const double term = double(row[at]) * read<T>(args.to, k, row.column(at), 0);
      residual -= term;
      scale += magnitude_of(term);
    }
    const double error = read<T>(args.to, k, i, 0) - trial_solution<T>(i);
    const bool passes = magnitude_of(residual) / scale <= args.most_backward_error &&
                        magnitude_of(error) <= args.most_forward_error;
    if (!passes) *args.objection = 1;
  });
}

// A block to each matrix.
template <class T, int Power>
inline void sum_logs(const SparseSolverArguments& args) {
  double sum = 0;
  for (long i = threadIdx.x; i < args.from.rows; i += blockDim.x)
    sum += math::log<double>(magnitude_of(read<T>(args.from, blockIdx.x, i, 0)));
  sum = reduce_block<Sum>(sum);
  if (threadIdx.x == 0) write<T>(args.to, blockIdx.x, 0, 0, T(Power * sum));
}

}  // namespace dsl::detail::prelude
