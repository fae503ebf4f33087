// A BLAS that uses OpenMP takes its thread count from the calling thread. OpenBLAS needs more care:
// its pthreads build has one count for the whole process, and every build asks for a large buffer
// for each thread, over and over until it gets one.
#include "runtime/cpu/blas_threads.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "dsl/errors.hpp"
#include "runtime/host_memory.hpp"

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

/// Its table of buffers has at least this many places that its own threads do not take.
constexpr int most_buffers_mapped_ahead = 24;

/// A thread may be a worker inside one call, and a caller of its own in the next. The first
/// worker's buffer is mapped as OpenBLAS loads.
int openblas_buffers_for(int threads) { return std::max(2 * threads - 1, 0); }

/// How many buffers, up to `most`, the system would map now. Trying covers every kind of limit.
int buffers_that_fit(int most) {
  std::vector<void*> trials;
  trials.reserve(static_cast<std::size_t>(most));
  while (std::ssize(trials) < most) {
    void* const start = mmap(nullptr, openblas_buffer_bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) break;
    trials.push_back(start);
  }
  for (void* const start : trials) munmap(start, openblas_buffer_bytes);
  return static_cast<int>(trials.size());
}

/// OpenBLAS keeps what it maps, so tensors that are made later cannot take the room.
void map_openblas_buffers(int count) {
  if (blas_memory_alloc == nullptr || count == 0 || buffers_that_fit(1) == 0) return;
  void* const buffer = blas_memory_alloc(0);
  map_openblas_buffers(count - 1);
  blas_memory_free(buffer);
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
    if (threads <= most_asked_) return;
    if (buffers_that_fit(1) == 0) release_host_pool();
    const int room = buffers_that_fit(room_needed_for(threads));
    int fitting = threads;
    while (fitting > threads_with_room_ && room_needed_for(fitting) > room) --fitting;
    if (fitting == 0) {
      throw MemoryError(
          "OpenBLAS needs 128 MiB of address space for a buffer, and the system refuses it");
    }
    map_openblas_buffers(std::min(openblas_buffers_for(fitting), most_buffers_mapped_ahead));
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

BlasThreads::BlasThreads(int count)
    : count_(is_openblas() ? openblas_callers.enter(count) : count) {
  openmp::set_max_threads(count_);
}

BlasThreads::~BlasThreads() {
  openmp::set_max_threads(openmp_count_before_);
  if (is_openblas()) openblas_callers.leave(count_);
}

}  // namespace dsl::detail
