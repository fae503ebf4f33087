// <dsl/dlpack.hpp> with the system's DLPack, where the other tests have a later one.
#include <dsl/dlpack.hpp>
#include <exception>
#include <iostream>

int main() try {
  const dsl::Vector<float> original = {1, 2};
  const auto shared = dsl::from_dlpack<dsl::Vector<float>>(dsl::to_dlpack(original));
  return shared.data() == original.data() && shared.size() == 2 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
