// Reading distributed tensors from files. io/rows_test.cpp goes through the formats.
#include "dsl/mpi.hpp"
#include "fixtures/errors.hpp"
#include "io/fixture.hpp"
#include "io/packing.hpp"
#include "mpi/resident_memory.hpp"
#include "mpi/world.hpp"
#include "support/thread_limit.hpp"

namespace files_test {
namespace {

using namespace file_test;
using dsl::Partition;
using sparsefuse_test::resident_growth_during;
using sparsefuse_test::world_rank;
using sparsefuse_test::world_size;

/// Each rank has a folder, and writes its own copy of a file.
using FilesOnRanks = FileTest;

bool is_last_rank() { return world_rank() == world_size() - 1; }

std::string skew_text(const std::string& last_line = "5 2 4") {
  return "%%MatrixMarket matrix coordinate real skew-symmetric\n5 5 4\n2 1 1\n1 4 2\n5 2 3\n" +
         last_line;
}

Rows skew_rows() {
  return {{0, -1, 0, 2, 0}, {1, 0, 0, 0, -7}, {0, 0, 0, 0, 0}, {-2, 0, 0, 0, 0}, {0, 7, 0, 0, 0}};
}

template <class Tensor>
void expect_own_rows(const Tensor& tensor, const Rows& whole, const Partition& rows) {
  EXPECT_EQ(tensor.rows(), std::ssize(whole));
  EXPECT_EQ(tensor.cols(), std::ssize(whole.front()));
  EXPECT_EQ(partition_of(tensor).begin(), rows.begin());
  EXPECT_EQ(partition_of(tensor).end(), rows.end());
  EXPECT_EQ(rows_of(local(tensor)), Rows(whole.begin() + rows.begin(), whole.begin() + rows.end()));
}

TEST_F(FilesOnRanks, AreDividedEvenlyOverACommunicator) {
  const std::string file = file_with(gzip_of(skew_text()));
  const Partition even(MPI_COMM_WORLD, 5);
  const auto A = dsl::read_sparse_rows<double>(file, MPI_COMM_WORLD);
  expect_own_rows(A, skew_rows(), even);
  EXPECT_EQ(A.nnz(), 6);
  expect_own_rows(dsl::read_dense_rows<float>(file, MPI_COMM_WORLD), skew_rows(), even);
  expect_own_rows(dsl::read_dense_rows<float>(file_with(npy_of("|u1", "2, 2", "\1\2\3\4", true)),
                                              MPI_COMM_WORLD),
                  {{1, 3}, {2, 4}}, Partition(MPI_COMM_WORLD, 2));
}

TEST_F(FilesOnRanks, FollowAPartitionInWhichSomeHaveNoRows) {
  const auto rows = Partition::from_counts(MPI_COMM_WORLD, is_last_rank() ? 5 : 0);
  const auto A = dsl::read_sparse_rows<float>(file_with(skew_text()), rows);
  expect_own_rows(A, skew_rows(), rows);
  const auto x =
      dsl::read_dense_rows<float>(file_with(npy_of("|u1", "5,", "\1\2\3\4\5")), partition_of(A));
  expect_own_rows(x, {{1}, {2}, {3}, {4}, {5}}, rows);
  EXPECT_EQ(rows_of(all_gather(A * x)), (Rows{{6}, {-34}, {0}, {-2}, {14}}));
}

TEST_F(FilesOnRanks, MustHaveThePartitionsRows) {
  EXPECT_ERROR(dsl::ShapeError,
               dsl::read_sparse_rows<float>(file_with(skew_text()), Partition(MPI_COMM_WORLD, 4)),
               "input: the file has 5 rows, and the partition has 4");
  if (world_size() == 1) return;
  const std::string uneven = is_last_rank() ? npy_of("|u1", "2,", "ab") : npy_of("|u1", "1,", "a");
  EXPECT_ERROR(dsl::ShapeError, dsl::read_dense_rows<float>(file_with(uneven), MPI_COMM_WORLD),
               "input: its number of rows is not the same on every rank");
}

template <class Error>
void expect_refused(const std::string& file, const std::string& cause) {
  EXPECT_ERROR(Error, dsl::read_dense_rows<float>(file, MPI_COMM_WORLD), cause);
  EXPECT_ERROR(Error, dsl::read_dense_rows<float>(file, Partition(MPI_COMM_WORLD, 5)), cause);
}

TEST_F(FilesOnRanks, FailOnAllIfTheyDoOnOne) {
  const auto last_has = [&](const std::string& text) {
    return file_with(is_last_rank() ? text : skew_text());
  };
  expect_refused<dsl::FileError>(is_last_rank() ? path("absent") : file_with(skew_text()),
                                 "absent: cannot be read");
  expect_refused<dsl::FileError>(last_has(skew_text("5 2 x")), "input:6: the value is 'x'");
  // Only the rank that has row 2 can find this.
  expect_refused<dsl::FileError>(file_with(skew_text("2 5 1")), "input:6: both (2, 5) and (5, 2)");
  expect_refused<dsl::MemoryError>(
      last_has("%%MatrixMarket matrix coordinate real general\n5 1000000000000000 0"), "input: ");

  const Partition rows(MPI_COMM_WORLD, 5);
  expect_own_rows(dsl::read_sparse_rows<double>(file_with(skew_text()), rows), skew_rows(), rows);
}

TEST(PartitionOf, RefusesAnOrdinaryTensor) {
  EXPECT_ERROR(dsl::Error, partition_of(dsl::Vector<float>::zeros(3).named("v")),
               "partition_of: the rows of ", " are not distributed");
}

TEST_F(FilesOnRanks, TakeEachItsShareOfTheMemory) {
  if (world_size() == 1) GTEST_SKIP() << "one rank has it all";
  constexpr Index n = 1 << 19;
  std::string text =
      fmt::format("%%MatrixMarket matrix coordinate pattern symmetric\n{0} {0} {1}\n", n, n - 1);
  for (Index i = 1; i < n; ++i) text += std::to_string(i + 1) + ' ' + std::to_string(i) + '\n';
  const std::string chain = file_with(text, "chain");
  const std::string columns =
      file_with(npy_of("<f8", fmt::format("{}, 6", n), std::string(n * 6 * 8, '\0'), true));

  // The last rank has most of the rows, so what the others hold shows clearly.
  const Index few = n / 16;
  const auto rows =
      Partition::from_counts(MPI_COMM_WORLD, is_last_rank() ? n - (world_size() - 1) * few : few);
  // Each thread has buffers of its own. `set_num_threads` could not be undone.
  const int threads = dsl::detail::most_default_threads.exchange(1);
  const double sparse = resident_growth_during([&] { dsl::read_sparse_rows<double>(chain, rows); });
  const double dense = resident_growth_during([&] { dsl::read_dense_rows<double>(columns, rows); });
  if (!is_last_rank()) {
    EXPECT_LT(sparse, resident_growth_during([&] { dsl::read_sparse<double>(chain); }) / 4);
    EXPECT_LT(dense, resident_growth_during([&] { dsl::read_dense<double>(columns); }) / 8);
  }
  dsl::detail::most_default_threads = threads;
}

}  // namespace
}  // namespace files_test
