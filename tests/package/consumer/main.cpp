// A user's program, which sees only the installed package. It generates a kernel, to show that
// doing so needs nothing from the source tree.
#include <fmt/core.h>

#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>

int main() try {
  const dsl::Matrix<float> X{{1, 2}, {3, 4}};
  const auto S = dsl::Sparse<float>::from_coo(2, 2, {0}, {1}, {1.0F});
  const auto sampled = dsl::eval({.lowering = dsl::Lowering::jit}, (X * X.t()).mask(S));
  fmt::print("{}\n", sampled);
  return sampled.nnz() == 1 && sampled(0, 1) == 11 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
