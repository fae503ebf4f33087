#include "mpi/traffic.hpp"

#include <mpi.h>

#include <ostream>
#include <utility>

namespace sparsefuse_test {
namespace {

MpiTraffic counted_traffic;
int tests_of_messages = 0;
std::function<void(int)> before_wait;

MpiTraffic& traffic_on(MPI_Comm ranks) {
  static MpiTraffic of_the_tests;
  return ranks == MPI_COMM_WORLD ? of_the_tests : counted_traffic;
}

std::int64_t bytes_of_elements(int count, MPI_Datatype type) {
  MPI_Count size = 0;
  MPI_Type_size_x(type, &size);
  return count * size;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const MpiTraffic& traffic) {
  return out << traffic.messages << " messages of " << traffic.bytes << " bytes sent, "
             << traffic.received_messages << " of " << traffic.received_bytes << " received, "
             << traffic.all_reduces << " all-reduces of " << traffic.all_reduce_bytes << " bytes, "
             << traffic.agreements << " agreements, " << traffic.other_collectives
             << " other collectives";
}

MpiTraffic mpi_traffic_during(const std::function<void()>& action) {
  counted_traffic = {};
  action();
  return counted_traffic;
}

void before_mpi_waits(std::function<void(int)> action) {
  tests_of_messages = 0;
  before_wait = std::move(action);
}

}  // namespace sparsefuse_test

int MPI_Testall(int count, MPI_Request* requests, int* are_done, MPI_Status* statuses) {
  ++sparsefuse_test::tests_of_messages;
  return PMPI_Testall(count, requests, are_done, statuses);
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  if (const auto action = std::exchange(sparsefuse_test::before_wait, nullptr))
    action(sparsefuse_test::tests_of_messages);
  return PMPI_Waitall(count, requests, statuses);
}

// These are all the calls by which the library moves data.

int MPI_Isend(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm ranks,
              MPI_Request* request) {
  auto& traffic = sparsefuse_test::traffic_on(ranks);
  ++traffic.messages;
  traffic.bytes += sparsefuse_test::bytes_of_elements(count, type);
  return PMPI_Isend(data, count, type, rank, tag, ranks, request);
}

int MPI_Irecv(void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm ranks,
              MPI_Request* request) {
  auto& traffic = sparsefuse_test::traffic_on(ranks);
  ++traffic.received_messages;
  traffic.received_bytes += sparsefuse_test::bytes_of_elements(count, type);
  return PMPI_Irecv(data, count, type, rank, tag, ranks, request);
}

int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm ranks) {
  auto& traffic = sparsefuse_test::traffic_on(ranks);
  if (type == MPI_INT64_T) {
    ++traffic.agreements;
  } else {
    ++traffic.all_reduces;
    traffic.all_reduce_bytes += sparsefuse_test::bytes_of_elements(count, type);
  }
  return PMPI_Allreduce(from, to, count, type, operation, ranks);
}

int MPI_Allgatherv(const void* from, int count, MPI_Datatype type, void* to, const int* counts,
                   const int* starts, MPI_Datatype to_type, MPI_Comm ranks) {
  ++sparsefuse_test::traffic_on(ranks).other_collectives;
  return PMPI_Allgatherv(from, count, type, to, counts, starts, to_type, ranks);
}

int MPI_Alltoall(const void* from, int count, MPI_Datatype type, void* to, int to_count,
                 MPI_Datatype to_type, MPI_Comm ranks) {
  ++sparsefuse_test::traffic_on(ranks).other_collectives;
  return PMPI_Alltoall(from, count, type, to, to_count, to_type, ranks);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int source, MPI_Comm ranks) {
  ++sparsefuse_test::traffic_on(ranks).other_collectives;
  return PMPI_Bcast(data, count, type, source, ranks);
}
