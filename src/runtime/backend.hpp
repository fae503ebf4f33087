// What a device must provide to run a schedule.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "dsl/device.hpp"
#include "ir/kernel_source.hpp"
#include "ir/step.hpp"
#include "runtime/host_memory.hpp"
#include "runtime/pattern.hpp"

namespace dsl::detail {

/// An operand with its memory.
struct BoundOperand {
  std::byte* data = nullptr;  ///< element (0, 0, 0); null for a generator's positions
  DType dtype = DType::f32;
  Shape shape;
  Layout layout;  ///< its offset is 0, except for positions
  const Pattern* pattern = nullptr;
  const IndexArray* index_map = nullptr;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

/// A loaded, generated kernel.
class Kernel {
 public:
  virtual ~Kernel() = default;
};

using KernelPtr = std::shared_ptr<const Kernel>;

/// All that a step runs on. It outlives the bound step.
struct StepContext {
  const StepPlan& step;
  std::span<const BoundOperand> operands;
  const Kernel* kernel = nullptr;    ///< of a sweep
  const Pattern* pattern = nullptr;  ///< of a sweep's domain
  std::byte* workspace = nullptr;
};

/// A step with all its set-up done: running it allocates nothing.
class BoundStep {
 public:
  virtual ~BoundStep() = default;
  virtual void run() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::shared_ptr<void> allocate(Index bytes, Contents contents) const = 0;
  virtual KernelSource emit(const StepPlan& step, const PatternTable& patterns) const = 0;
  virtual bool has_compiler() const = 0;
  /// One kernel for each source, from a cache or the compiler. Throws `CompileError`.
  virtual std::vector<KernelPtr> load(std::span<const std::string> sources) const = 0;
  virtual std::unique_ptr<BoundStep> bind(const StepContext& context) const = 0;
};

/// Throws `DeviceError` if the device cannot be used.
const Backend& backend_for(Device device);

}  // namespace dsl::detail
