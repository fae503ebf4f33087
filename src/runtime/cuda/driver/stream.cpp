#include "runtime/cuda/driver/stream.hpp"

#include "dsl/errors.hpp"

namespace dsl::detail {

GpuStream::GpuStream(const GpuContext& opened) : context(opened) {
  try {
    context.within([&] { context.driver.cuStreamCreate(&stream_, CU_STREAM_DEFAULT); });
  } catch (const DeviceError&) {
    destroy();
    throw;
  }
  context.add_stream(stream_);
}

void GpuStream::wait() const {
  context.within([&] { context.driver.cuStreamSynchronize(stream_); });
}

void GpuStream::destroy() noexcept {
  if (stream_ == nullptr) return;
  context.release_after_work([&owner = context, stream = stream_] {
    owner.remove_stream(stream);
    owner.driver.cuStreamDestroy(stream);
  });
}

}  // namespace dsl::detail
