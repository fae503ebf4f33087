// The driver, reached as the library reaches it, for the probes of streams and graphs. It works in
// the context that the CUDA runtime has made current.
#pragma once

#include <cuda.h>

#include <array>
#include <filesystem>
#include <functional>
#include <memory>

#include "vendor.hpp"

namespace bundle {

void* driver_symbol(const char* name);

#define DRIVER_SYMBOL(expanded) ::bundle::driver_symbol(#expanded)
/// The function itself, whose status is for the caller to check.
#define UNCHECKED_DRIVER(function) reinterpret_cast<decltype(&(function))>(DRIVER_SYMBOL(function))
#define DRIVER(function, ...) \
  ::bundle::check_status(UNCHECKED_DRIVER(function)(__VA_ARGS__), #function)

/// One that is not ordered with the legacy default stream.
class Stream {
 public:
  Stream();
  CUstream get() const { return stream_.get(); }
  void wait() const { DRIVER(cuStreamSynchronize, get()); }

 private:
  std::shared_ptr<CUstream_st> stream_;
};

std::shared_ptr<CUevent_st> event_after(CUstream stream);
std::shared_ptr<float> pinned_number(float value);

/// A kernel of one thread, from a module that is loaded with no link step.
class DriverKernel {
 public:
  DriverKernel(const std::filesystem::path& source, const char* name);

  /// The arguments must have exactly the parameters' types.
  template <class... Arguments>
  void operator()(CUstream stream, Arguments... arguments) const {
    std::array<void*, sizeof...(Arguments)> addresses{static_cast<void*>(&arguments)...};
    DRIVER(cuLaunchKernel, function_, 1, 1, 1, 1, 1, 1, 0, stream, addresses.data(), nullptr);
  }

  CUfunction function() const { return function_; }

 private:
  CUfunction function_ = nullptr;
};

// The kernels of kernels/probes.cu. Each has run once, as a first launch may wait for the device.
const DriverKernel& set_late();
const DriverKernel& add_term();

using Graph = std::shared_ptr<CUgraph_st>;
using Executable = std::shared_ptr<CUgraphExec_st>;

Graph new_graph();
Executable instantiate(const Graph& graph);
/// Adds what `work` puts on the stream to the graph, after `last` unless that is null. Returns the
/// last node then.
CUgraphNode capture_into(CUgraph graph, CUgraphNode last, const Stream& stream,
                         const std::function<void()>& work);
/// In the strictest mode, as PyTorch captures.
Graph capture_as_a_caller(const Stream& stream, const std::function<void()>& work);

}  // namespace bundle
