// Seeded draws that are the same with every standard library, as <random>'s distributions are not.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <vector>

#include "support/oracle/reference.hpp"

namespace sparsefuse_test {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  /// Uniform in [0, bound).
  Index below(Index bound) {
    return static_cast<Index>(next() % static_cast<std::uint64_t>(bound));
  }
  /// Uniform in [low, high].
  Index between(Index low, Index high) { return low + below(high - low + 1); }
  /// Uniform in [-1, 1), and exact in `float`.
  double real() { return static_cast<double>(below(1 << 24)) / (1 << 23) - 1; }
  bool chance(double probability) { return (real() + 1) / 2 < probability; }

  template <class Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[below(std::ssize(items))];
  }
  template <class Item>
  const Item& pick(const std::vector<Item>& items) {
    return items.begin()[below(std::ssize(items))];
  }

 private:
  /// The SplitMix64 generator.
  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  std::uint64_t state_;
};

/// A sparse matrix of `cols` columns with these numbers of entries in its rows.
inline oracle::Reference rows_of_length(const std::vector<Index>& lengths, Index cols, Dice& dice) {
  oracle::Reference result(oracle::Form::sparse, {1, std::ssize(lengths), cols}, 0);
  Index i = 0;
  for (Index missing : lengths) {
    for (Index j = 0; j < cols; ++j) {
      if (dice.below(cols - j) >= missing) continue;
      result.at(0, i, j) = oracle::exactly(dice.real());
      --missing;
    }
    ++i;
  }
  return result;
}

}  // namespace sparsefuse_test
