// Succeeds if the library can use a GPU, and otherwise prints the library's reason.
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>

int main() try {
  static_cast<void>(dsl::Vector<float>::zeros(0, dsl::cuda()));
  return dsl::cuda_available() ? 0 : 1;
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}
