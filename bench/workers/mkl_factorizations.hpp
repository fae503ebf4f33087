// MKL's ways to factor a batch. Its compact inverse is left out, since it does not pivot.
#pragma once

#include <mkl.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "lapack_loops.hpp"

namespace bench {

inline std::vector<double*> addresses_in(const SquareBatch& batch) {
  std::vector<double*> addresses(batch.count);
  for (int k = 0; k < batch.count; ++k) addresses[k] = batch[k];
  return addresses;
}

/// Packs, factors and unpacks `group` matrices at a time. Small groups stay in the cache between
/// the three calls. The matrices are symmetric, so either layout gives the same factor.
inline Form compact_potrf(const SquareBatch& A, MKL_LAYOUT layout, int group) {
  const SquareBatch L = A.blank();
  const MKL_COMPACT_PACK format = mkl_get_format_compact();
  const MKL_UPLO side = layout == MKL_ROW_MAJOR ? MKL_LOWER : MKL_UPPER;
  const int n = A.n, groups = (A.count + group - 1) / group;
  const std::size_t packed_size = mkl_dget_size_compact(n, n, format, group) / sizeof(double);
  const Threads threads = groups > 1 ? Threads::across_batch : Threads::inside_routine;
  const Buffer<double> packs(packed_size * (groups > 1 ? omp_get_max_threads() : 1));

  const auto factor = [=, from = addresses_in(A), to = addresses_in(L)](int g, double* /*scratch*/,
                                                                        int* /*pivots*/) {
    const int first = g * group, count = std::min(group, A.count - first);
    double* const packed = packs.data() + packed_size * omp_get_thread_num();
    int info = 0;
    mkl_dgepack_compact(layout, n, n, &from[first], n, packed, n, format, count);
    mkl_dpotrf_compact(layout, side, n, packed, n, &info, format, count);
    mkl_dgeunpack_compact(layout, n, n, &to[first], n, packed, n, format, count);
    return info;
  };
  const std::string name = layout == MKL_ROW_MAJOR ? "compact by rows" : "compact by columns";
  return {describe(name + ", packing " + std::to_string(group) + " at a time", threads),
          [=] { for_each_matrix(groups, threads, 0, 0, factor); }, lower_triangles_of(L)};
}

inline Forms mkl_cholesky(const Parameters& parameters) {
  const SquareBatch A(parameters, batches::positive_definite);
  Forms forms = potrf_loops(A);
  if (A.n > largest_small_order) return forms;
  for (const MKL_LAYOUT layout : {MKL_ROW_MAJOR, MKL_COL_MAJOR}) {
    for (const int group : {16, 128, A.count}) forms.push_back(compact_potrf(A, layout, group));
  }
  return forms;
}

/// One call for each thread's share of the batch. On threads of its own, MKL 2025.3's
/// dgetri_batch_strided reports success but gets some matrices wrong, others in each run, if their
/// pivots differ. More workspace does not help.
inline auto getri_in_shares(const SquareBatch& LU, const Buffer<int>& pivots,
                            const Buffer<int>& infos) {
  const int n = LU.n, stride = LU.stride(), shares = omp_get_max_threads();
  const int query = -1;
  double wanted = 0;
  dgetri_batch_strided(&n, LU[0], &n, &stride, pivots.data(), &n, &wanted, &query, &LU.count,
                       infos.data());
  const int work_size = static_cast<int>(wanted);
  const auto invert = [=](int share, double* work, int* /*pivots*/) {
    const int first = LU.count * share / shares, count = LU.count * (share + 1) / shares - first;
    dgetri_batch_strided(&n, LU[first], &n, &stride, pivots.data() + std::ptrdiff_t{first} * n, &n,
                         work, &work_size, &count, infos.data() + first);
    return 0;
  };
  return [=] { for_each_matrix(shares, Threads::across_batch, work_size, 0, invert); };
}

/// getrf overwrites its operand, so a copy of A comes first.
inline Form batched_getri(const SquareBatch& A, bool in_place) {
  const SquareBatch X = A.blank(), LU = in_place ? X : A.blank();
  const Buffer<int> pivots(A.elements.size() / A.n), infos(A.count);
  const int n = A.n, stride = A.stride();
  const auto invert_in_place = getri_in_shares(LU, pivots, infos);
  const auto run = [=] {
#pragma omp parallel for
    for (int k = 0; k < A.count; ++k) std::copy_n(A[k], stride, LU[k]);
    dgetrf_batch_strided(&n, &n, LU[0], &n, &stride, pivots.data(), &n, &A.count, infos.data());
    if (in_place) {
      invert_in_place();
    } else {
      dgetri_oop_batch_strided(&n, LU[0], &n, &stride, pivots.data(), &n, X[0], &n, &stride,
                               &A.count, infos.data());
    }
  };
  return {in_place ? "getrf_batch, getri_batch on each thread" : "getrf_batch, getri_oop_batch",
          run, contents_of(X.elements)};
}

inline Forms mkl_inverse(const Parameters& parameters) {
  const SquareBatch A(parameters, batches::needing_pivots);
  Forms forms = getri_loops(A);
  for (const bool in_place : {false, true}) forms.push_back(batched_getri(A, in_place));
  return forms;
}

}  // namespace bench
