// What the backend assumes about events, pinned memory, the caller's streams and other GPUs. A slow
// kernel goes first in each, so that work which is not ordered after it gives another result.
#include <bit>
#include <dsl/dsl.hpp>
#include <vector>

#include "driver.hpp"
#include "probe.hpp"

namespace bundle {
namespace {

bool a_wait_outlasts_its_event() {
  const DriverKernel &set = set_late(), &add = add_term();
  const DeviceArray total(std::vector{0.0F});
  const Stream first, second, idle;
  set(first.get(), total.data(), 10.0F);
  auto event = event_after(first.get());
  DRIVER(cuStreamWaitEvent, second.get(), event.get(), CU_EVENT_WAIT_DEFAULT);
  DRIVER(cuEventRecord, event.get(), idle.get());
  event.reset();
  add(second.get(), total.data(), 1.0F);
  second.wait();
  first.wait();
  return total.read().front() == 11;
}

bool pinned_copies_do_not_wait() {
  const DriverKernel& set = set_late();
  const DeviceArray numbers(std::vector{0.0F, 0.0F});
  const auto sent = pinned_number(3), received = pinned_number(0);
  const auto first = std::bit_cast<CUdeviceptr>(numbers.data());
  const Stream stream;
  set(stream.get(), numbers.data(), 10.0F);
  DRIVER(cuMemcpyHtoDAsync, first + sizeof(float), sent.get(), sizeof(float), stream.get());
  DRIVER(cuMemcpyDtoHAsync, received.get(), first, sizeof(float), stream.get());
  const auto done = event_after(stream.get());
  const CUresult at_once = UNCHECKED_DRIVER(cuEventQuery)(done.get());
  DRIVER(cuEventSynchronize, done.get());
  return at_once == CUDA_ERROR_NOT_READY && *received == 10 && numbers.read().back() == 3;
}

/// The caller, the library in a scope and the library on its own stream take turns with no wait.
bool a_scope_keeps_the_order(CUstream stream) {
  const DriverKernel &set = set_late(), &add = add_term();
  const DeviceArray memory(std::vector{0.0F});
  const auto x = dsl::Vector<float>::view(memory.data(), 1, 1, dsl::cuda());
  const dsl::Plan twice = dsl::compile(assign(x, 2 * x));
  twice.run();
  CHECKED(cudaDeviceSynchronize());
  set(stream, memory.data(), 10.0F);
  {
    const dsl::StreamScope scope(dsl::cuda(), stream);
    twice.run();
    add(stream, memory.data(), 1.0F);
  }
  twice.run();
  return x.to(dsl::cpu())(0) == 42;
}

/// More than the staging buffers hold, so that each is used again.
dsl::Vector<float> many_numbers() { return dsl::Vector<float>::random(30'000'001, 1); }

bool arrives_whole(const dsl::Vector<float>& sent, const dsl::Vector<float>& arrived) {
  return max(abs(arrived.to(dsl::cpu()) - sent)).value() == 0;
}

bool staging_buffers_are_reused_in_time() {
  const dsl::Vector<float> numbers = many_numbers();
  const DeviceArray memory(std::vector{0.0F});
  set_late()(nullptr, memory.data(), 0.0F);
  return arrives_whole(numbers, numbers.to(dsl::cuda()));
}

bool peer_copies_are_ordered() {
  const dsl::Vector<float> numbers = many_numbers(), here = numbers.to(dsl::cuda());
  numbers.data()[0] = 10;
  dsl::synchronize();
  set_late()(nullptr, here.data(), 10.0F);
  return arrives_whole(numbers, here.to(dsl::cuda(1)).to(dsl::cuda()));
}

}  // namespace

std::vector<Probe> stream_probes() {
  std::vector<Probe> probes{
      {"a stream waits for an event as it was, though it is recorded again and destroyed",
       a_wait_outlasts_its_event},
      {"copies from and to pinned memory return before they run", pinned_copies_do_not_wait},
      {"a StreamScope orders a non-blocking stream",
       [] { return a_scope_keeps_the_order(Stream().get()); }},
      {"a StreamScope orders the per-thread stream",
       [] { return a_scope_keeps_the_order(CU_STREAM_PER_THREAD); }},
      {"a StreamScope orders the legacy stream", [] { return a_scope_keeps_the_order(nullptr); }},
      {"staging buffers are reused only after their copies", staging_buffers_are_reused_in_time}};
  int devices = 0;
  DRIVER(cuDeviceGetCount, &devices);
  if (devices > 1) probes.push_back({"events order a copy between GPUs", peer_copies_are_ordered});
  return probes;
}

}  // namespace bundle
