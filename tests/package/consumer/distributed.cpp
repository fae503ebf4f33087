// A user's program over MPI, which sees only the package.
#include <dsl/mpi.hpp>
#include <exception>
#include <iostream>

namespace {

/// Each rank has rows of ones, so their sum counts the rows of all.
bool counts_all_rows() {
  constexpr dsl::Index n = 101;
  const dsl::Partition rows(MPI_COMM_WORLD, n);
  const auto x = distribute(dsl::Vector<double>::full(rows.size(), 1), rows);
  const dsl::Scalar<double> total = sum(x);
  return rows.size() < n && total.value() == n;
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  const bool is_right = counts_all_rows();
  MPI_Finalize();
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
