// A BLAS that uses OpenMP takes its thread count from the calling thread. OpenBLAS needs more care:
// its pthreads build has one count for the whole process, and every build asks for a large buffer
// for each thread, over and over until it gets one.
#include "runtime/cpu/blas/blas_threads.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "dsl/errors.hpp"
#include "runtime/memory/host_memory.hpp"

// These are null with another BLAS.
extern "C" {
[[gnu::weak]] int openblas_get_parallel();
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int count);
[[gnu::weak]] void* blas_memory_alloc(int unused);
[[gnu::weak]] void blas_memory_free(void* buffer);
}

namespace dsl::detail {
namespace {

/// OpenBLAS's 128 MiB, and a thread's stack.
constexpr std::size_t openblas_buffer_bytes = std::size_t{136} << 20;

/// No build of it uses more.
constexpr int most_openblas_threads = 512;

/// Its table of buffers has at least this many places that its own threads do not take.
constexpr int most_buffers_mapped_ahead = 24;

/// A thread may be a worker inside one call, and a caller of its own in the next. The first
/// worker's buffer is mapped as OpenBLAS loads.
int openblas_buffers_for(int threads) { return std::max(2 * threads - 1, 0); }

/// How many buffers, up to `most`, the system would map now. Trying covers every kind of limit.
int buffers_that_fit(int most) {
  std::array<void*, std::size_t{4} * most_openblas_threads> trials;
  int count = 0;
  for (; count < most; ++count) {
    trials[count] = mmap(nullptr, openblas_buffer_bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trials[count] == MAP_FAILED) break;
  }
  for (int trial = 0; trial < count; ++trial) munmap(trials[trial], openblas_buffer_bytes);
  return count;
}

/// OpenBLAS keeps what it maps, so tensors that are made later cannot take the room.
void map_openblas_buffers(int count) {
  if (blas_memory_alloc == nullptr) return;
  std::array<void*, most_buffers_mapped_ahead> buffers;
  int held = 0;
  while (held < std::min(count, most_buffers_mapped_ahead) && buffers_that_fit(1) == 1)
    buffers[held++] = blas_memory_alloc(0);
  while (held > 0) blas_memory_free(buffers[--held]);
}

/// The threads that are calling OpenBLAS for this library.
class OpenBlasCallers {
 public:
  /// Returns how many of the `wanted` threads this caller gets.
  int enter(int wanted) {
    auto lock = hold(Lock::blas_callers);
    for (make_room(std::max(wanted, callers_ + 1)); callers_ >= threads_with_room_; lock.lock()) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    const int threads = std::min(wanted, threads_with_room_);
    if (callers_++ == 0) programs_count_ = openblas_get_num_threads();
    if (threads > 1) large_calls_count_ = threads;
    set_shared_count(large_calls_count_);
    return threads;
  }

  void leave(int threads) {
    const auto lock = hold(Lock::blas_callers);
    if (threads > 1) large_calls_count_ = 1;
    set_shared_count(--callers_ == 0 ? programs_count_ : large_calls_count_);
  }

  void make_room_for_one() {
    const auto lock = hold(Lock::blas_callers);
    make_room(1);
  }

  void forget_other_threads() { callers_ = 0; }

 private:
  static void set_shared_count(int count) {
    constexpr int pthreads_build = 1;
    if (openblas_get_parallel() == pthreads_build && openblas_get_num_threads() != count)
      openblas_set_num_threads(count);
  }

  /// More threads must leave the program as much room as they all take.
  int room_needed_for(int threads) const {
    const int buffers = openblas_buffers_for(threads);
    return buffers - openblas_buffers_for(threads_with_room_) + (threads == 1 ? 0 : buffers);
  }

  void make_room(int threads) {
    threads = std::min(threads, most_openblas_threads);
    if (threads <= most_asked_) return;
    if (buffers_that_fit(1) == 0) release_host_pool();
    const int room = buffers_that_fit(room_needed_for(threads));
    int fitting = threads;
    while (fitting > threads_with_room_ && room_needed_for(fitting) > room) --fitting;
    if (fitting == 0) {
      throw MemoryError(
          "OpenBLAS needs 128 MiB of address space for a buffer, and the system refuses it");
    }
    map_openblas_buffers(openblas_buffers_for(fitting));
    threads_with_room_ = fitting;
    most_asked_ = threads;
  }

  int callers_ = 0;
  int threads_with_room_ = 0, most_asked_ = 0;
  int large_calls_count_ = 1;  ///< of the call that has the turn
  int programs_count_ = 1;     ///< what the rest of the program chose, and gets back
};

constinit OpenBlasCallers openblas_callers;

[[gnu::constructor(101)]] void prepare_blas_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { openblas_callers.forget_other_threads(); });
}

bool is_openblas() {
  return openblas_get_parallel != nullptr && openblas_get_num_threads != nullptr &&
         openblas_set_num_threads != nullptr;
}

}  // namespace

void reserve_blas_memory() {
  if (is_openblas()) openblas_callers.make_room_for_one();
}

BlasThreads::BlasThreads(int count)
    : count_(is_openblas() ? openblas_callers.enter(count) : count) {
  openmp::set_max_threads(count_);
}

BlasThreads::~BlasThreads() {
  openmp::set_max_threads(openmp_count_before_);
  if (is_openblas()) openblas_callers.leave(count_);
}

}  // namespace dsl::detail
