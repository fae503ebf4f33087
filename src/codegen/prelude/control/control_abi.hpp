// What the kernels that steer a replayed plan are given.
#pragma once

#include "codegen/prelude/math.hpp"

namespace dsl::detail::prelude {

// A CPU scalar or a random key, which steps read as an operand at `bits`.
struct HostValue {
  unsigned long long bits;
  long is_key;
  unsigned long long seed, run, call;  // of a key

  void make_key_for(unsigned long long of_run) {
    run = of_run;
    bits = math::random_bits(math::random_bits(seed, run), call);
  }
};

inline constexpr int host_values_per_launch = 16;

struct HostValueArguments {
  HostValue* table;
  long count;
  HostValue values[host_values_per_launch];
};

// A loop runs while `go` is not 0, and counts `runs_left` down to 0.
struct Loop {
  const void* go;
  long go_is_double;
  double* runs_left;
};

struct LoopArguments {
  Loop loop;
  unsigned long long condition;
  long has_run;
};

}  // namespace dsl::detail::prelude
