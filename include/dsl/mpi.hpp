// Tensors whose rows are distributed over the ranks of an MPI communicator. Link `sparsefuse::mpi`.
//
// A call that is collective must be made by every rank, in the same order. An error on one of them
// is then thrown on all. The caller starts and ends MPI.
#pragma once

#include <mpi.h>

#include <memory>
#include <string>
#include <utility>

#include "dsl/dsl.hpp"

namespace dsl {

/// Gives each rank a run of consecutive rows, in the order of the ranks. Making one is collective.
class Partition {
 public:
  /// Even runs: the first `rows % ranks` ranks have one row more than the others.
  Partition(MPI_Comm communicator, Index rows);
  /// Each rank says how many rows it has, which may be none.
  static Partition from_counts(MPI_Comm communicator, Index my_rows);

  Partition(const Partition&) = default;  // no move: a handle is never empty
  Partition& operator=(const Partition&) = default;

  /// This rank's first row.
  Index begin() const;
  /// The row after this rank's last.
  Index end() const;
  /// How many rows this rank has.
  Index size() const { return end() - begin(); }
  /// How many all the ranks have.
  Index global_size() const;

 private:
  friend struct detail::Internals;

  explicit Partition(std::shared_ptr<const detail::Partitioning> partitioning)
      : partitioning_(std::move(partitioning)) {}

  const std::shared_ptr<const detail::Partitioning>& term() const { return partitioning_; }

  std::shared_ptr<const detail::Partitioning> partitioning_;
};

namespace detail {

TermPtr distributed_rows(const TermPtr& my_rows, const Partition& rows);
TermPtr local_rows(const TermPtr& distributed);
TermPtr gathered_rows(const TermPtr& distributed);
Partition partition_of_rows(const Term& distributed);
TermPtr read_distributed(const std::string& path, DType dtype, Kind kind, const Partition& rows,
                         Device device);
TermPtr read_distributed(const std::string& path, DType dtype, Kind kind, MPI_Comm communicator,
                         Device device);

template <class Tensor, class Rows>
Tensor read_rows_as(const Path& path, const Rows& rows, Device device) {
  return Internals::wrap<Tensor>(read_distributed(path.text, dtype_of<typename Tensor::value_type>,
                                                  Tensor::kind, rows, device));
}

}  // namespace detail

/// The tensor of which each rank gives its own rows. It has the global shape, and shares their
/// storage. A sparse matrix names its columns as the whole matrix does. Collective.
template <AnyExpression E>
ResultOf<E> distribute(const E& my_rows, const Partition& rows) {
  static_assert(E::kind != detail::Kind::scalar, "dsl: a scalar has no rows to distribute");
  return detail::Internals::wrap<ResultOf<E>>(
      detail::distributed_rows(detail::Internals::term(my_rows), rows));
}

/// This rank's rows of a distributed tensor, which share its storage. An expression is run first,
/// which is collective.
template <AnyExpression E>
ResultOf<E> local(const E& distributed) {
  return detail::Internals::wrap<ResultOf<E>>(
      detail::local_rows(detail::Internals::term(distributed)));
}

/// All of a distributed value, as an ordinary tensor on every rank. Collective.
template <AnyExpression E>
ResultOf<E> all_gather(const E& distributed) {
  return detail::Internals::wrap<ResultOf<E>>(
      detail::gathered_rows(detail::Internals::term(distributed)));
}

/// How the rows of a distributed value are divided.
template <AnyExpression E>
Partition partition_of(const E& distributed) {
  return detail::partition_of_rows(*detail::Internals::term(distributed));
}

/// What `read_sparse` gives for a Matrix Market file, distributed. Each rank holds only its own
/// rows, even while it reads. Collective.
template <class T>
Sparse<T> read_sparse_rows(const detail::Path& path, const Partition& rows, Device device = cpu()) {
  return detail::read_rows_as<Sparse<T>>(path, rows, device);
}

/// The same, in even runs of however many rows the file has.
template <class T>
Sparse<T> read_sparse_rows(const detail::Path& path, MPI_Comm communicator, Device device = cpu()) {
  return detail::read_rows_as<Sparse<T>>(path, communicator, device);
}

/// As `read_sparse_rows`, for what `read_dense` gives for a Matrix Market or .npy file.
template <class T>
Matrix<T> read_dense_rows(const detail::Path& path, const Partition& rows, Device device = cpu()) {
  return detail::read_rows_as<Matrix<T>>(path, rows, device);
}

/// The same, in even runs of however many rows the file has.
template <class T>
Matrix<T> read_dense_rows(const detail::Path& path, MPI_Comm communicator, Device device = cpu()) {
  return detail::read_rows_as<Matrix<T>>(path, communicator, device);
}

}  // namespace dsl
