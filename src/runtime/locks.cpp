#include "runtime/locks.hpp"

#include <omp.h>
#include <pthread.h>

#include <array>

namespace dsl::detail {
namespace {

// Constant-initialized and never destroyed, so they serve static constructors and destructors too.
constinit std::array<std::mutex, static_cast<std::size_t>(Lock::count)> mutexes;

void before_fork() {
  for (std::mutex& mutex : mutexes) mutex.lock();
  // OpenMP would wait in the child for threads that the fork did not copy.
  omp_pause_resource_all(omp_pause_soft);
}

void after_fork() {
  for (std::mutex& mutex : mutexes) mutex.unlock();
}

}  // namespace

void prepare_for_forks() {
  [[maybe_unused]] static const int once = pthread_atfork(before_fork, after_fork, after_fork);
}

std::unique_lock<std::mutex> hold(Lock lock) {
  prepare_for_forks();
  return std::unique_lock(mutexes[static_cast<std::size_t>(lock)]);
}

}  // namespace dsl::detail
