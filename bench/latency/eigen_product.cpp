// One product of sparse matrices in Eigen, for timing the compiler.
#include <Eigen/Sparse>
#include <iostream>

int main() {  // NOLINT(bugprone-exception-escape)
  Eigen::SparseMatrix<float> A(100, 100);
  A.setIdentity();
  const Eigen::SparseMatrix<float> product = A * A;
  std::cout << product.rows() << '\n';
}
