#include "runtime/steering.hpp"

#include <array>

#include "dsl/errors.hpp"
#include "runtime/transfers.hpp"
#include "support/log.hpp"

namespace dsl::detail {

void repeat_while(const Queue& queue, const prelude::Loop& loop, const Steering::Work& body) {
  const Steering* steering = queue.steering();
  if (steering != nullptr && steering->is_recording()) return steering->record_loop(loop, body);

  const TransferPurpose purpose("the tests of its loops");
  const auto goes_on = [&](double& left) {
    double wide = 0;
    float narrow = 0;
    const Copy go = loop.go_is_double != 0 ? Copy{&wide, loop.go, sizeof(wide)}
                                           : Copy{&narrow, loop.go, sizeof(narrow)};
    queue.copy_to_host(std::array{go, Copy{&left, loop.runs_left, sizeof(left)}});
    return (wide != 0 || narrow != 0) && left > 0;
  };
  for (double left = 0; goes_on(left);) {
    body();
    left -= 1;
    queue.copy_from_host(loop.runs_left, &left, sizeof(left));
  }
}

RecordingAttempt::RecordingAttempt(const Queue& queue, const Steering::Work& work) {
  const Steering* steering = queue.steering();
  if (steering == nullptr || queue.waits_after_each_step()) return;
  try {
    recording = steering->record(work);
  } catch (const DeviceError& error) {
    failure = error.what();
    log_line("no CUDA graph: " + failure);
  }
}

}  // namespace dsl::detail
