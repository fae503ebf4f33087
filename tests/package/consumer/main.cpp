// A user's program, which sees only the package. It runs attention as a generated kernel, to show
// that making one needs nothing from the source tree.
#include <fmt/core.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <vector>

int main() try {
  // Each node attends to itself and the next. There are enough of them for several threads.
  constexpr dsl::Index n = 4000, width = 16;
  std::vector<dsl::Index> rows, cols;
  for (dsl::Index i = 0; i < n; ++i) {
    rows.insert(rows.end(), {i, i});
    cols.insert(cols.end(), {i, (i + 1) % n});
  }
  const auto S = dsl::Sparse<float>::from_coo(n, n, rows, cols, std::vector<float>(2 * n, 1));
  const auto Q = dsl::Matrix<float>::random(n, width, 1);
  const auto K = dsl::Matrix<float>::random(n, width, 2);
  const dsl::Matrix<float> Y = softmax((Q * K.t() / 4).mask(S)) * K;

  int wrong = 0;
  for (dsl::Index i = 0; i < n; ++i) {
    const dsl::Index next = (i + 1) % n;
    float lead = 0;
    for (dsl::Index j = 0; j < width; ++j) lead += Q(i, j) * (K(next, j) - K(i, j)) / 4;
    const float own = 1 / (1 + std::exp(lead));
    for (dsl::Index j = 0; j < width; ++j) {
      if (!(std::abs(own * K(i, j) + (1 - own) * K(next, j) - Y(i, j)) < 1e-5)) ++wrong;
    }
  }
  const auto kernels = dsl::stats().kernels_compiled;
  fmt::print("attention: {} kernel, {} wrong values\n", kernels, wrong);
  return kernels == 1 && wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
