// A schedule joined to its data: patterns built, memory reserved, and steps ready to run.
#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>
#include <vector>

#include "dsl/detail/term.hpp"
#include "planner/memory/memory_needs.hpp"
#include "runtime/backend.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/plans/failure_reports.hpp"

namespace dsl::detail {

template <class T>
using ShortList = boost::container::small_vector<T, 8>;

/// A schedule with its kernels. It holds no tensor, so it can be cached.
struct Executable {
  Schedule schedule;
  std::vector<KernelPtr> kernels;  ///< for each step; null unless it has a source
};

/// What fills a program's slots. The terms must outlive a plan that is bound to them.
struct Bindings {
  Device device;
  ShortList<const Term*> inputs;
  ShortList<const Term*> arguments;
  ShortList<const Term*> targets;  ///< for each output; null if it goes to new storage
  ShortList<PatternPtr> patterns;
};

class BoundPlan {
 public:
  /// Raises every error that does not depend on values, before anything is written.
  BoundPlan(std::shared_ptr<const Executable> executable, const Bindings& bindings,
            const MemoryLimit& limit);

  /// With `seconds`, appends each step's time to it.
  void run(std::vector<double>* seconds = nullptr);

  const Schedule& schedule() const { return executable_->schedule; }
  /// By id; null for those that the plan does not use.
  std::span<const PatternPtr> patterns() const { return patterns_; }
  /// What the steps set aside for themselves, besides the arena.
  Index workspace_bytes() const { return workspace_bytes_; }
  /// Hands over the new storage of an output that has no target.
  Array take_result(std::size_t output) { return std::move(results_[output]); }

 private:
  /// The memory of a number, a constant or a random key.
  union Cell {
    float f32;
    double f64;
    std::uint64_t key;
  };

  struct RandomKey {
    const Argument* call;
    Cell* cell;
  };

  struct DropoutRun {
    RandomStream* stream;
    std::uint64_t run;
  };

  void build_structure(const Bindings& bindings, const MemoryLimit& limit);
  void check_sparse_targets(const Bindings& bindings) const;
  ShortList<std::byte*> allocate_arena(const MemoryNeeds& needs);
  std::byte* memory_of(std::size_t buffer, const Bindings& bindings, std::span<std::byte*> slots);
  std::byte* new_result(const Buffer& buffer, Device device);
  BoundOperand bound(const Operand& operand, std::span<std::byte*> memory) const;
  void advance_streams();

  std::shared_ptr<const Executable> executable_;
  const Backend& backend_;
  bool waits_after_each_step_;
  Index workspace_bytes_ = 0;
  std::vector<PatternPtr> patterns_;
  std::vector<PatternSize> sizes_;
  std::vector<std::shared_ptr<const IndexArray>> index_maps_;
  ShortList<std::shared_ptr<void>> arena_;
  boost::container::small_vector<Array, 2> results_;
  std::vector<Cell> cells_;
  FailureReports failures_;
  std::vector<DropoutRun> dropout_runs_;
  std::vector<RandomKey> keys_;
  std::vector<BoundOperand> operands_;
  ShortList<std::unique_ptr<BoundStep>> steps_;
};

}  // namespace dsl::detail
