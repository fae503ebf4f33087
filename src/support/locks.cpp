#include "support/locks.hpp"

#include <pthread.h>

#include <array>

#include "support/openmp.hpp"

namespace dsl::detail {
namespace {

// Constant-initialized and never destroyed, so they serve static constructors and destructors too.
constinit std::array<std::mutex, static_cast<std::size_t>(Lock::count)> mutexes;

void before_fork() {
  for (std::mutex& mutex : mutexes) mutex.lock();
  // OpenMP would wait in the child for threads that the fork did not copy.
  openmp::pause(openmp::Pause::soft);
}

void after_fork() {
  for (std::mutex& mutex : mutexes) mutex.unlock();
}

/// On loading, ahead of the program's static constructors: a child may be the first to evaluate,
/// after a parent that started OpenMP's threads by itself.
[[gnu::constructor(101)]] void prepare_for_forks() {
  pthread_atfork(before_fork, after_fork, after_fork);
}

}  // namespace

std::unique_lock<std::mutex> hold(Lock lock) {
  return std::unique_lock(mutexes[static_cast<std::size_t>(lock)]);
}

}  // namespace dsl::detail
