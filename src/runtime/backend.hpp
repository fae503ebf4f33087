// What a device must provide to run a schedule.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "dsl/device.hpp"
#include "ir/element_types.hpp"
#include "ir/kernel_source.hpp"
#include "ir/step.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/memory/memory_limit.hpp"
#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

class DevicePatterns;
class DeviceTensors;
class Solver;
class SparseFactor;
class Steering;
struct FactorRequest;

/// An operand with its memory.
struct BoundOperand {
  std::byte* data = nullptr;  ///< element (0, 0, 0); null for a generator's positions
  DType dtype = DType::f32;
  Shape shape;
  Layout layout;  ///< its offset is 0, except for positions
  const Pattern* pattern = nullptr;
  const IndexArray* index_map = nullptr;
  bool on_host = false;  ///< on a GPU: `data` is a constant in the host's memory

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  /// Of an operand that is a solver. The step that makes one sets this when it is bound.
  Solver*& solver() const { return *as<Solver*>(); }
};

/// The shape of what an operand stores: a sparse one is a column of values for each matrix.
inline Shape stored_shape(const BoundOperand& operand) {
  if (operand.pattern == nullptr) return operand.shape;
  return {operand.shape.batch, operand.pattern->entries(), 1};
}

/// A kernel that was compiled at run time, and is loaded.
class Kernel {
 public:
  virtual ~Kernel() = default;
};

using KernelPtr = std::shared_ptr<const Kernel>;

/// All that a step runs on. It outlives the bound step.
struct StepContext {
  const StepPlan& step;
  std::span<const BoundOperand> operands;
  const Kernel* kernel = nullptr;    ///< if the step has a source
  const Pattern* pattern = nullptr;  ///< of a sweep's domain
  std::byte* workspace = nullptr;

  // For a step that binds plans of its own.
  Device device = {};
  std::span<const PatternPtr> patterns = {};  ///< by id
  MemoryLimit limit = MemoryLimit();

  template <class Form>
  const Form& form() const {
    return std::get<Form>(step.kernel);
  }
};

/// A step with all its set-up done: running it allocates nothing.
class BoundStep {
 public:
  virtual ~BoundStep() = default;
  /// On a GPU this only starts the work.
  virtual void run() = 0;
  /// Whether a run only launches, so that a GPU's graph can repeat it.
  virtual bool can_be_recorded() const { return true; }
  /// What it set aside for itself, outside the arena.
  virtual Index workspace_bytes() const { return 0; }
  /// Lines for the report, of what was not known until it was bound.
  virtual std::vector<std::string> details() const { return {}; }
};

struct Copy {
  void* to;
  const void* from;
  Index bytes;
};

/// While it lives, this thread's work on a device goes to a stream of the caller's.
class CallersStream {
 public:
  virtual ~CallersStream() = default;
};

/// Work on a device, done in the order that it is given. A GPU's queue owns its stream, its
/// libraries' handles and its pool of memory.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual Device device() const { return cpu(); }
  virtual Index free_memory() const = 0;
  virtual std::shared_ptr<void> allocate(Index bytes, Contents contents) const = 0;

  // Copies come after all earlier work.
  /// It does not wait, and yet `from` is free when it returns.
  virtual void copy_from_host(void* to, const void* from, Index bytes) const = 0;
  /// Waits once for them all.
  virtual void copy_to_host(std::span<const Copy> copies) const = 0;
  void copy_to_host(void* to, const void* from, Index bytes) const {
    const Copy one{to, from, bytes};
    copy_to_host({&one, 1});
  }
  /// From this device, or from one of its kind that `source` serves. It does not wait.
  virtual void copy_on_device(const Copy& copy, const Queue& source) const = 0;
  void copy_on_device(void* to, const void* from, Index bytes) const {
    copy_on_device({to, from, bytes}, *this);
  }

  /// Waits for the steps started so far.
  virtual void wait() const = 0;
  virtual bool waits_after_each_step() const = 0;
  /// Null if the host runs the steps itself.
  virtual const Steering* steering() const { return nullptr; }

  /// Null where the host works on the patterns.
  virtual const DevicePatterns* patterns() const { return nullptr; }
  /// Likewise for new tensors.
  virtual const DeviceTensors* tensors() const { return nullptr; }

  /// Analyses the pattern. Throws `MemoryError` if the factor would pass the limit.
  virtual std::unique_ptr<SparseFactor> sparse_factor(const FactorRequest& request) const = 0;

  virtual std::unique_ptr<BoundStep> bind(const StepContext& context) const = 0;
};

/// What all the queues of a device share.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Machine machine() const = 0;
  virtual const Queue& default_queue() const = 0;

  /// Throws `DeviceError` if it can tell that the memory is not this device's.
  virtual void check_address(std::string_view call, const void* data) const = 0;

  /// Null on a device that has no streams.
  virtual std::unique_ptr<CallersStream> use_stream(void* /*handle*/) const { return nullptr; }
  /// Names the caller's stream that this thread works on, if there is one.
  virtual std::optional<const void*> callers_stream() const { return {}; }

  /// For memory that changes hands: orders our work and other libraries' both ways. On the caller's
  /// stream that takes no wait. Otherwise it waits for every stream.
  virtual void order_with_other_libraries() const = 0;
  /// Waits for all work on the device, that of other libraries included.
  virtual void wait_for_all_streams() const = 0;

  virtual bool has_compiler() const = 0;

  /// One kernel for each source, from a cache or the compiler. Throws `CompileError`.
  virtual std::vector<KernelPtr> load(std::span<const std::string> sources) const = 0;
};

// Both throw `DeviceError` if the device cannot be used.
const Backend& backend_for(Device device);
inline const Queue& queue_for(Device device) { return backend_for(device).default_queue(); }

}  // namespace dsl::detail
