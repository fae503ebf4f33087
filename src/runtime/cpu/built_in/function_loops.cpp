#include "runtime/cpu/built_in/function_loops.hpp"

#include <array>

#include "codegen/prelude/activations.hpp"
#include "codegen/prelude/lanes.hpp"
#include "codegen/prelude/narrow.hpp"
#include "codegen/prelude/trigonometry.hpp"

namespace dsl::detail {
namespace {

namespace math = prelude::math;

template <class T, class Formula>
void apply_formula(Index count, const T* a, const T* b, const T* c, T* out) {
  prelude::for_vectors_then_elements<T>(count, [&](Index at, auto lanes) {
    lanes.store(out + at, Formula{}(lanes.load(a + at), lanes.load(b + at), lanes.load(c + at)));
  });
}

#define DSL_FUNCTION(name, operands, sparsity, cost, gradients, ...)      \
  struct Formula_##name {                                                 \
    template <class V>                                                    \
    V operator()(V a, [[maybe_unused]] V b, [[maybe_unused]] V c) const { \
      return __VA_ARGS__;                                                 \
    }                                                                     \
  };
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION

}  // namespace

template <class T>
FunctionLoop<T> loop_of(Function function) {
  static constexpr std::array loops = {
#define DSL_FUNCTION(name, ...) &apply_formula<T, Formula_##name>,
#include "dsl/detail/functions.def"
#undef DSL_FUNCTION
  };
  return loops[static_cast<std::size_t>(function)];
}

template FunctionLoop<float> loop_of<float>(Function);
template FunctionLoop<double> loop_of<double>(Function);

}  // namespace dsl::detail
