// read_file PATH: prints the seconds that read_sparse takes, the entry count and a checksum.
#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <dsl/io.hpp>
#include <stdexcept>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: read_file PATH");
  const auto start = std::chrono::steady_clock::now();
  const auto matrix = dsl::read_sparse<double>(argv[1]);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  const dsl::Coo<double> entries = matrix.to_coo();
  double checksum = 0;
  for (std::size_t e = 0; e < entries.values.size(); ++e) {
    const auto weight = static_cast<double>(entries.rows[e] + 2 * entries.cols[e]);
    checksum += std::fabs(entries.values[e]) * weight;
  }
  fmt::print("{} {} {}\n", seconds.count(), matrix.nnz(), checksum);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
