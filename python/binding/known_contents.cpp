#include "known_contents.hpp"

#include <xxhash.h>

#include <bit>
#include <boost/container_hash/hash.hpp>

#include "support/locks.hpp"
#include "support/lru_cache.hpp"
#include "support/never_destroyed.hpp"
#include "support/parallel.hpp"

namespace dsl::detail::python {
namespace {

/// A pattern weighs its bytes, and this much at least, so no more than 64 are kept.
constexpr std::size_t least_known_bytes = std::size_t{8} << 20,
                      most_known_bytes = 64 * least_known_bytes;

auto& known_patterns() {
  return never_destroyed(
      [] { return LruCache<ContentsKey, PatternPtr, boost::hash<ContentsKey>>(); });
}

Fingerprint hash_of(const void* data, Index bytes) {
  return std::bit_cast<Fingerprint>(XXH3_128bits(data, static_cast<std::size_t>(bytes)));
}

}  // namespace

Fingerprint fingerprint_of(const void* data, Index bytes) {
  constexpr Index piece = 128 << 10;
  if (bytes <= piece) return hash_of(data, bytes);
  std::vector<Fingerprint> of_pieces(static_cast<std::size_t>((bytes + piece - 1) / piece));
  parallel_for_each(std::ssize(of_pieces), static_cast<double>(bytes) / 8, [&](Index at) {
    of_pieces[at] = hash_of(static_cast<const std::byte*>(data) + at * piece,
                            std::min(piece, bytes - at * piece));
  });
  return hash_of(of_pieces.data(), std::ssize(of_pieces) * Index{sizeof(Fingerprint)});
}

PatternPtr known_pattern(const ContentsKey& key) {
  const auto lock = hold(Lock::plans);
  return known_patterns().find(key);
}

void remember_pattern(const ContentsKey& key, const PatternPtr& pattern) {
  // However large they are, a graph's few lists must fit together.
  constexpr std::size_t most_weight = most_known_bytes / 8;
  const auto bytes = static_cast<std::size_t>(pattern->bytes());
  const auto lock = hold(Lock::plans);
  known_patterns().insert(key, pattern, std::clamp(bytes, least_known_bytes, most_weight));
  known_patterns().trim_to(most_known_bytes);
}

void forget_known_patterns() {
  const auto lock = hold(Lock::plans);
  known_patterns().take_out([](const auto& /*entry*/) { return true; });
}

}  // namespace dsl::detail::python
