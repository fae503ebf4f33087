// Exchanges and all-reduces with known results, on any device.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "mpi/ranks/transfers.hpp"
#include "mpi/world.hpp"

namespace sparsefuse_test {

/// An array in a queue's memory.
template <class T>
class QueuedArray {
 public:
  QueuedArray(const dsl::detail::Queue& queue, const std::vector<T>& values)
      : queue_(queue),
        size_(values.size()),
        memory_(queue.allocate(bytes(), dsl::detail::Contents::any)) {
    write(values);
  }

  std::byte* at(dsl::Index index) const {
    return reinterpret_cast<std::byte*>(static_cast<T*>(memory_.get()) + index);
  }
  void write(const std::vector<T>& values) const {
    if (size_ > 0) queue_.copy_from_host(at(0), values.data(), bytes());
  }
  std::vector<T> read() const {
    std::vector<T> values(size_);
    if (size_ > 0) queue_.copy_to_host(values.data(), at(0), bytes());
    return values;
  }

 private:
  dsl::Index bytes() const { return static_cast<dsl::Index>(size_ * sizeof(T)); }

  const dsl::detail::Queue& queue_;
  std::size_t size_;
  std::shared_ptr<void> memory_;
};

/// Each rank sends every other a short message and one that is too long for MPI to buffer.
class AllPairsExchange {
 public:
  static constexpr dsl::Index short_length = 3, length = 40'003;

  AllPairsExchange(const dsl::detail::Communicator& ranks, const dsl::detail::Queue& queue,
                   bool is_read_meanwhile = false)
      : sent(queue, numbers(0, true)), received(queue, untouched()) {
    dsl::detail::Messages messages;
    messages.is_read_meanwhile = is_read_meanwhile;
    const auto add = [](auto& list, const QueuedArray<int>& array, int rank, dsl::Index start) {
      list.push_back({rank, array.at(start), 4 * short_length});
      list.push_back({rank, array.at(start + short_length), 4 * (length - short_length)});
    };
    dsl::Index start = 0;
    for (int other = 0; other < world_size(); ++other) {
      if (other == world_rank()) continue;
      add(messages.sent, sent, other, start);
      add(messages.received, received, other, start);
      start += length;
    }
    transfer = new_exchange(ranks, queue, std::move(messages));
  }

  static dsl::Index bytes() { return 4 * length * (world_size() - 1); }
  static std::vector<int> untouched() { return std::vector<int>(bytes() / 4, -1); }

  void start(int round) const {
    sent.write(numbers(round, true));
    transfer->start();
  }
  bool has_delivered(int round) const { return received.read() == numbers(round, false); }
  bool works(int round) const {
    start(round);
    transfer->finish();
    return has_delivered(round);
  }

  QueuedArray<int> sent, received;
  std::unique_ptr<dsl::detail::Transfer> transfer;

 private:
  static std::vector<int> numbers(int round, bool are_sent) {
    std::vector<int> all;
    for (int other = 0; other < world_size(); ++other) {
      const int from = are_sent ? world_rank() : other, to = are_sent ? other : world_rank();
      for (int at = 0; from != to && at < length; ++at)
        all.push_back(1000 * at + 100 * round + 10 * from + to);
    }
    return all;
  }
};

/// Rank r gives r + 1, or its negative, in every type and combination.
class MixedAllReduce {
 public:
  MixedAllReduce(const dsl::detail::Communicator& ranks, const dsl::detail::Queue& queue)
      : floats_(queue, terms<float>()), doubles_(queue, terms<double>()) {
    using dsl::detail::Combination;
    using dsl::detail::DType;
    transfer = new_all_reduce(ranks, queue,
                              {{floats_.at(0), 1, DType::f32, Combination::sum},
                               {doubles_.at(0), 1, DType::f64, Combination::sum},
                               {nullptr, 0, DType::f32, Combination::max},
                               {doubles_.at(1), 2, DType::f64, Combination::max},
                               {doubles_.at(3), 1, DType::f64, Combination::norm},
                               {floats_.at(1), 2, DType::f32, Combination::min},
                               {floats_.at(3), 1, DType::f32, Combination::norm}});
  }

  void start() const {
    floats_.write(terms<float>());
    doubles_.write(terms<double>());
    transfer->start();
  }

  void expect_results() const {
    const double n = world_size(), sum = n * (n + 1) / 2, norm = std::sqrt(sum * (2 * n + 1) / 3);
    const std::vector<float> floats = floats_.read();
    const std::vector<double> doubles = doubles_.read();
    EXPECT_EQ(std::vector<double>(floats.begin(), floats.end() - 1), (std::vector{sum, 1.0, -n}));
    EXPECT_EQ(std::vector(doubles.begin(), doubles.end() - 1), (std::vector{sum, n, -1.0}));
    EXPECT_FLOAT_EQ(floats[3], static_cast<float>(norm));
    EXPECT_DOUBLE_EQ(doubles[3], norm);
  }

  std::unique_ptr<dsl::detail::Transfer> transfer;

 private:
  template <class T>
  static std::vector<T> terms() {
    const auto term = static_cast<T>(world_rank() + 1);
    return {term, term, -term, term};
  }

  QueuedArray<float> floats_;
  QueuedArray<double> doubles_;
};

}  // namespace sparsefuse_test
