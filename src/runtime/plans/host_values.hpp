// What the host gives anew to each run of a plan: random keys, and on a GPU the CPU's scalars too.
#pragma once

#include <vector>

#include "planner/schedule.hpp"
#include "runtime/plans/bindings.hpp"
#include "runtime/steering.hpp"

namespace dsl::detail {

class HostValues {
 public:
  HostValues(const Procedure& procedure, const Bindings& bindings, const Queue& queue);

  bool empty() const { return sources_.empty(); }
  /// Where steps read that buffer, which must be one of these.
  std::byte* memory_of(int buffer);

  /// Reads the scalars, and draws the keys of a new run.
  void draw();
  /// What `draw` began was not one run, but so many.
  void count_runs(Index runs) const;

  // These start work on a GPU. See `HostValueTable`.
  void send() const;
  void send_a_draw_at_each_replay() const;
  void advance_keys() const;

 private:
  struct Source {
    int buffer;
    const Term* term;  ///< a scalar, or a call of dropout
  };

  void draw_into(std::span<prelude::HostValue> values) const;

  std::vector<Source> sources_;
  std::vector<RandomStream*> streams_;
  std::vector<prelude::HostValue> values_;
  std::unique_ptr<HostValueTable> table_;  ///< on a GPU
};

}  // namespace dsl::detail
