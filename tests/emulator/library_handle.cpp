#include "emulator/library_handle.hpp"

namespace sparsefuse_test::emulator {

void LibraryHandle::set_stream(CUstream stream) {
  require_context();
  stream_of(stream);
  stream_ = stream;
}

void LibraryHandle::require_no_capture(const char* why) const {
  if (const auto& capture = ready_stream().capture) break_capture(*capture, why);
}

Ticket LibraryHandle::launch(Capturable capturable, std::function<void()> routine) const {
  return submit(ready_stream(),
                {WorkKind::routine, std::move(routine), capturable, {.launches = 1}});
}

void LibraryHandle::catch_up() const {
  run_unseen({submit(ready_stream(), {.capturable = Capturable::never})});
}

Stream& LibraryHandle::ready_stream() const {
  require_context();
  if (!stream_) throw Violation("the handle's stream was never set");
  return stream_of(*stream_);
}

}  // namespace sparsefuse_test::emulator
