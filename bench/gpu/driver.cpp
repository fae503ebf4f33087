#include "driver.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace bundle {
namespace {

DriverKernel after_a_first_launch(const char* name) {
  const DriverKernel kernel("kernels/probes.cu", name);
  const DeviceArray number(std::vector{0.0F});
  kernel(nullptr, number.data(), 0.0F);
  CHECKED(cudaDeviceSynchronize());
  return kernel;
}

/// Also if `work` fails, as a capture that was left open would spoil the later probes.
CUgraph end_capture_after(const Stream& stream, const std::function<void()>& work) {
  CUgraph graph = nullptr;
  try {
    work();
  } catch (const std::exception&) {
    UNCHECKED_DRIVER(cuStreamEndCapture)(stream.get(), &graph);
    throw;
  }
  DRIVER(cuStreamEndCapture, stream.get(), &graph);
  return graph;
}

}  // namespace

void* driver_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* const symbol = library == nullptr ? nullptr : dlsym(library, name);
  if (symbol == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
  return symbol;
}

Stream::Stream() {
  CUstream stream = nullptr;
  DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  stream_ = {stream, UNCHECKED_DRIVER(cuStreamDestroy)};
  // An upload from pageable memory may still be under way on the default stream.
  CHECKED(cudaDeviceSynchronize());
}

std::shared_ptr<CUevent_st> event_after(CUstream stream) {
  CUevent event = nullptr;
  DRIVER(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  std::shared_ptr<CUevent_st> owner(event, UNCHECKED_DRIVER(cuEventDestroy));
  DRIVER(cuEventRecord, event, stream);
  return owner;
}

std::shared_ptr<float> pinned_number(float value) {
  void* memory = nullptr;
  DRIVER(cuMemHostAlloc, &memory, sizeof(value), 0);
  std::shared_ptr<float> number(static_cast<float*>(memory), UNCHECKED_DRIVER(cuMemFreeHost));
  *number = value;
  return number;
}

DriverKernel::DriverKernel(const std::filesystem::path& source, const char* name) {
  CUmodule loaded = nullptr;
  DRIVER(cuModuleLoadData, &loaded, cubin_of(source).data());
  DRIVER(cuModuleGetFunction, &function_, loaded, name);
}

const DriverKernel& set_late() {
  static const DriverKernel kernel = after_a_first_launch("fill_late");
  return kernel;
}

const DriverKernel& add_term() {
  static const DriverKernel kernel = after_a_first_launch("add_term");
  return kernel;
}

Graph new_graph() {
  CUgraph graph = nullptr;
  DRIVER(cuGraphCreate, &graph, 0);
  // A capture that breaks may take its graph with it.
  return {graph, [](CUgraph dying) {
            if (std::uncaught_exceptions() == 0) UNCHECKED_DRIVER(cuGraphDestroy)(dying);
          }};
}

Executable instantiate(const Graph& graph) {
  CUgraphExec executable = nullptr;
  DRIVER(cuGraphInstantiate, &executable, graph.get(), 0);
  return {executable, UNCHECKED_DRIVER(cuGraphExecDestroy)};
}

CUgraphNode capture_into(CUgraph graph, CUgraphNode last, const Stream& stream,
                         const std::function<void()>& work) {
  DRIVER(cuStreamBeginCaptureToGraph, stream.get(), graph, &last, nullptr, last == nullptr ? 0 : 1,
         CU_STREAM_CAPTURE_MODE_RELAXED);
  end_capture_after(stream, [&] {
    work();
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode* nodes = nullptr;
    std::size_t count = 0;
    DRIVER(cuStreamGetCaptureInfo, stream.get(), &status, nullptr, nullptr, &nodes, nullptr,
           &count);
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE || count != 1)
      throw std::runtime_error("the capture does not end in one node");
    last = nodes[0];
  });
  return last;
}

Graph capture_as_a_caller(const Stream& stream, const std::function<void()>& work) {
  DRIVER(cuStreamBeginCapture, stream.get(), CU_STREAM_CAPTURE_MODE_GLOBAL);
  return {end_capture_after(stream, work), UNCHECKED_DRIVER(cuGraphDestroy)};
}

}  // namespace bundle
