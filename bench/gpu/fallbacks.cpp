// Squares a matrix through cusparseSpGEMM under ever smaller memory limits. It fails if a result is
// not the CPU's, or if the library's log does not show each algorithm being given up.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <dsl/dsl.hpp>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>

namespace bundle {
namespace {

using Sparse = dsl::Sparse<float>;
/// For ALG1, ALG2 and ALG3.
using Abandoned = std::array<int, 3>;

constexpr dsl::Index side = 1024;
constexpr std::size_t largest_limit = std::size_t{16} << 30;
/// Twice the result, and a small part of what the 67 million intermediate products take.
constexpr std::size_t smallest_limit = std::size_t{16} << 20;

/// A quarter full, of small integers, whose sums are exact in any order.
dsl::Coo<float> crowded_entries() {
  std::mt19937 random;
  dsl::Coo<float> coo;
  for (dsl::Index place = 0; place < side * side; ++place) {
    if (random() % 4 != 0) continue;
    coo.rows.push_back(place / side);
    coo.cols.push_back(place % side);
    coo.values.push_back(static_cast<float>(1 + place % 3));
  }
  return coo;
}

/// From a new operand, so that no pattern is remembered.
dsl::Coo<float> square(const dsl::Coo<float>& coo, dsl::Device device, std::size_t limit) {
  const Sparse A = Sparse::from_coo(side, side, coo.rows, coo.cols, coo.values, device);
  return eval(dsl::Options{.lowering = dsl::Lowering::library, .memory_limit = limit}, A * A)
      .to_coo();
}

/// Reads the lines that were added since the last call.
Abandoned abandoned_in(std::ifstream& log) {
  static_cast<void>(std::fflush(stderr));
  log.clear();
  Abandoned counts{};
  for (std::string line; std::getline(log, line);) {
    const std::size_t name = line.find("ALG");
    if (name == std::string::npos || line.find("cusparseSpGEMM") == std::string::npos) continue;
    ++counts.at(line.at(name + 3) - '1');
  }
  return counts;
}

bool every_fallback_is_taken(const std::filesystem::path& log_path) {
  setenv("SPARSEFUSE_LOG", "1", 1);
  if (std::freopen(log_path.c_str(), "w", stderr) == nullptr) {
    throw std::runtime_error("cannot write " + log_path.string());
  }
  std::ifstream log(log_path);

  const dsl::Coo<float> entries = crowded_entries(),
                        expected = square(entries, dsl::cpu(), largest_limit);
  bool agree = true, all_were_abandoned = false;
  for (std::size_t limit = largest_limit; limit >= smallest_limit; limit /= 2) {
    const dsl::Coo<float> actual = square(entries, dsl::cuda(), limit);
    const bool same = actual.rows == expected.rows && actual.cols == expected.cols &&
                      actual.values == expected.values;
    const Abandoned counts = abandoned_in(log);
    fmt::print("{:6} MiB: gave up ALG1 {} times, ALG2 {} and ALG3 {}; results {}\n", limit >> 20,
               counts[0], counts[1], counts[2], same ? "agree" : "DIFFER");
    static_cast<void>(std::fflush(stdout));
    agree = agree && same;
    all_were_abandoned = all_were_abandoned || std::ranges::min(counts) > 0;
  }
  if (!all_were_abandoned) fmt::print("FAILED: no limit made it give up all three algorithms\n");
  return agree && all_were_abandoned;
}

}  // namespace
}  // namespace bundle

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: fallbacks LOG_FILE\n";
    return 2;
  }
  return bundle::every_fallback_is_taken(argv[1]) ? 0 : 1;
} catch (const std::exception& error) {
  // Standard error is the log by now.
  std::cout << "error: " << error.what() << '\n';
  return 1;
}
