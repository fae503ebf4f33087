#include "api/machines.hpp"

#include <fmt/format.h>

#include "dsl/errors.hpp"
#include "runtime/cuda/cuda_backend.hpp"

namespace dsl::detail {

Machine machine_named(std::string_view target) {
  if (target == "cpu") return {};
  std::vector<int> architectures;
  try {
    architectures = compilable_architectures();
  } catch (const DeviceError& error) {
    throw DeviceError(
        fmt::format("explain: cannot plan for the target '{}': {}", target, error.what()));
  }
  std::string known = "cpu";
  for (const int architecture : architectures) {
    if (target == name_of(Machine{architecture})) return {architecture};
    known += ", " + name_of(Machine{architecture});
  }
  throw Error(
      fmt::format("explain: the target '{}' is unknown; the targets are {}", target, known));
}

}  // namespace dsl::detail
