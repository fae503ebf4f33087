// The README's example, for timing the compiler.
#include <dsl/dsl.hpp>
#include <iostream>

int main() {  // NOLINT(bugprone-exception-escape)
  auto S = dsl::read_sparse<float>("graph.mtx");
  auto Q = dsl::Matrix<float>::random(S.rows(), 64, 1);
  auto K = dsl::Matrix<float>::random(S.cols(), 64, 2);
  auto attention = softmax((Q * K.t() / 8).mask(S)) * K;
  std::cout << dsl::explain(attention);
  dsl::Matrix<float> Y = attention;
  std::cout << Y.rows() << '\n';
}
