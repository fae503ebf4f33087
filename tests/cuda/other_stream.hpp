// A stream and graphs of another library's, on a real GPU as on the emulator.
#pragma once

#include <chrono>
#include <dsl/dsl.hpp>
#include <map>
#include <memory>
#include <thread>

#include "emulator/emulator.hpp"
#include "fixtures/gpu.hpp"
#include "runtime/cuda/driver/stream.hpp"

namespace sparsefuse_test {

class OtherStream {
 public:
  explicit OtherStream(CUstream_flags flags = CU_STREAM_NON_BLOCKING, int ordinal = 0)
      : context_(context_of(ordinal)), stream_(new_stream(context_, flags)) {}
  OtherStream(const OtherStream&) = delete;
  OtherStream& operator=(const OtherStream&) = delete;
  ~OtherStream() {
    context_.release_now([&] { wait(); });
  }

  void* handle() const { return stream_.get(); }
  dsl::StreamScope scope() const { return {dsl::cuda(context_.ordinal()), handle()}; }

  /// Returns long before the copy is made.
  void copy_late(void* to, const void* from, std::size_t bytes) const {
    using dsl::detail::device_address;
    const auto dawdle = [](void*) {
      if (!gpu_is_emulated()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    };
    context_.within([&] {
      context_.driver.cuLaunchHostFunc(stream_.get(), dawdle, nullptr);
      call<decltype(cuMemcpyAsync)>("cuMemcpyAsync")(device_address(to), device_address(from),
                                                     bytes, stream_.get());
    });
  }

  void wait() const {
    context_.within([&] { context_.driver.cuStreamSynchronize(stream_.get()); });
  }

  using Graph = std::shared_ptr<CUgraphExec_st>;

  /// In the strictest mode, as PyTorch does.
  template <class Work>
  Graph capture(const Work& work) const {
    const dsl::detail::cuda_api::Driver& driver = context_.driver;
    context_.within([&] {
      call<decltype(cuStreamBeginCapture)>("cuStreamBeginCapture_v2")(
          stream_.get(), CU_STREAM_CAPTURE_MODE_GLOBAL);
    });
    work();
    CUgraphExec executable = nullptr;
    context_.within([&] {
      CUgraph graph = nullptr;
      driver.cuStreamEndCapture(stream_.get(), &graph);
      driver.cuGraphInstantiate(&executable, graph, 0);
      driver.cuGraphDestroy(graph);
    });
    return context_.owned(executable, driver.cuGraphExecDestroy);
  }

  void launch(const Graph& graph) const {
    context_.within([&] { context_.driver.cuGraphLaunch(graph.get(), stream_.get()); });
  }

 private:
  /// One that the library does not make.
  template <class Signature>
  static dsl::detail::cuda_api::Call<Signature> call(const char* name) {
    namespace api = dsl::detail::cuda_api;
    api::SymbolSource& source =
        gpu_is_emulated() ? emulator::symbols() : api::installed_libraries();
    return {name, reinterpret_cast<Signature*>(source.find(api::Library::driver, name))};
  }

  static const dsl::detail::GpuContext& context_of(int ordinal) {
    static auto& contexts = *new std::map<int, dsl::detail::GpuContext>;
    return contexts.try_emplace(ordinal, ordinal).first->second;
  }

  const dsl::detail::GpuContext& context_;
  std::shared_ptr<CUstream_st> stream_;
};

}  // namespace sparsefuse_test
