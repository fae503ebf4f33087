// `sparsefuse._core`, and in it the library's settings and the handles that have state.
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "codegen/prelude/math.hpp"
#include "interpreter.hpp"
#include "known_contents.hpp"

namespace dsl::detail::python {
namespace {

template <class State>
const State& state_in(const Handle& handle) {
  return std::get<State>(static_cast<const Item::variant&>(handle.item));
}

/// For Python's `with`.
struct OpenScope {
  std::optional<StreamScope> scope;
};

void bind_state(nb::module_& module) {
  using Unlocked = nb::call_guard<OutsideTheInterpreter>;
  module.def("rng", [](std::uint64_t seed, std::uint64_t run) {
    return Handle{Rng(prelude::math::random_bits(seed, run))};
  });
  module.def("info", [] { return Handle{Info()}; });
  module.def("codes", [](const Handle& info) { return state_in<Info>(info).codes(); });
  module.def("convergence", [] { return Handle{Convergence()}; });
  module.def("outcome", [](const Handle& of) {
    const auto& convergence = state_in<Convergence>(of);
    return std::tuple(convergence.converged(), convergence.iterations(), convergence.residual());
  });

  module.def("stats", [] {
    const Stats now = stats();
    return std::tuple(now.kernels_compiled, now.kernel_cache_hits, now.plans_built,
                      now.workspace_queries);
  });
  module.def("num_threads", num_threads);
  module.def("set_num_threads", set_num_threads);
  module.def("cuda_available", cuda_available, Unlocked());
  module.def("synchronize", synchronize, Unlocked());
  module.def(
      "release_memory",
      [] {
        forget_known_patterns();
        release_memory();
      },
      Unlocked());

  nb::class_<OpenScope>(module, "StreamScope")
      .def("__init__",
           [](OpenScope* open, int gpu, std::uintptr_t stream) {
             (new (open) OpenScope)->scope.emplace(cuda(gpu), std::bit_cast<void*>(stream));
           })
      .def("close", [](OpenScope& open) { open.scope.reset(); });
}

}  // namespace
}  // namespace dsl::detail::python

NB_MODULE(_core, module) {
  using namespace dsl::detail::python;
  // Jitted functions and their tapes live in other modules' globals until the process ends.
  nb::set_leak_warnings(false);
  module.attr("version") = SPARSEFUSE_VERSION;
  translate_errors();
  nb::class_<Handle> handle(module, "Item");
  bind_arrays(module, handle);
  bind_plans(module);
  bind_state(module);
}
