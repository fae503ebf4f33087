// The source of randomness for `dropout`.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace dsl {
namespace detail {

struct Internals;

/// A mask is a pure function of the seed, the run, the call and the position.
struct RandomStream {
  explicit RandomStream(std::uint64_t value) : seed(value) {}

  const std::uint64_t seed;
  std::atomic<std::uint64_t> runs = 0;
  std::atomic<std::uint64_t> calls = 0;
};

}  // namespace detail

/// A handle to a stream that advances with each run that uses it. Copies share the stream.
class Rng {
 public:
  /// A new stream. Equal seeds give equal masks, on every device.
  explicit Rng(std::uint64_t seed) : stream_(std::make_shared<detail::RandomStream>(seed)) {}
  Rng(const Rng&) = default;  // no move: a handle is never empty
  Rng& operator=(const Rng&) = default;

 private:
  friend struct detail::Internals;

  std::shared_ptr<detail::RandomStream> stream_;
};

}  // namespace dsl
