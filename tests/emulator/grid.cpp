// Each thread has a turn in its block's order, and the ready thread with the earliest turn runs
// until it ends or waits. A fiber whose thread ends starts the next one itself, so threads that
// never wait cost no switch.
#include "emulator/grid.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <deque>
#include <numeric>
#include <vector>

#include "codegen/prelude/math.hpp"
#include "emulator/emulator.hpp"
#include "emulator/fiber.hpp"
#include "emulator/inline_ptx.hpp"

namespace sparsefuse_test::emulator {
namespace {

constexpr unsigned warp_size = 32;

struct Thread {
  Dim3 index;
  unsigned turn;
  /// Null until it starts.
  Fiber* fiber;
  Meeting meeting;
  unsigned mask, source;
  unsigned long long sent, received;
};

/// A bit for each lane. Those past the end of the block are gone from the start.
struct Warp {
  unsigned waiting, gone;
};

Dim3 position_in(Dim3 size, std::uint64_t n) {
  return {static_cast<unsigned>(n % size.x), static_cast<unsigned>(n / size.x % size.y),
          static_cast<unsigned>(n / size.x / size.y)};
}

unsigned source_lane(Meeting meeting, unsigned lane, unsigned operand, unsigned width) {
  const unsigned first = lane & ~(width - 1), end = first + width;
  switch (meeting) {
    case Meeting::from_lane: return first + (operand & (width - 1));
    case Meeting::from_xor: return (lane ^ operand) < end ? lane ^ operand : lane;
    case Meeting::from_above: return operand < end - lane ? lane + operand : lane;
    case Meeting::from_below: return operand <= lane - first ? lane - operand : lane;
    default: return lane;
  }
}

const PtxCall* ptx_call_at(unsigned long long address) {
  return std::bit_cast<const PtxCall*>(address);
}

class Scheduler {
 public:
  static Scheduler& instance() {
    static auto* const scheduler = new Scheduler;
    return *scheduler;
  }

  GridOutcome run(const Launch& launch) {
    prepare(launch);
    const std::uint64_t blocks = std::uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z;
    // Any step that is coprime to the count visits every block once.
    std::uint64_t block = 0, step = 1;
    if (launch.order == ThreadOrder::reversed) block = step = blocks - 1;
    if (launch.order == ThreadOrder::shuffled) {
      block = random() % blocks;
      step = random() % blocks;
      while (std::gcd(step, blocks) != 1) ++step;
    }
    for (std::uint64_t n = 0; n < blocks && fault_.empty(); ++n, block = (block + step) % blocks) {
      run_block(position_in(launch.grid, block));
    }
    if (!fault_.empty()) {
      idle_.clear();
      fibers_.clear();
    }
    return {fault_, barrier_seen_};
  }

 private:
  std::uint64_t random() { return dsl::detail::prelude::math::random_bits(launch_.seed, draws_++); }

  void prepare(const Launch& launch) {
    launch_ = launch;
    draws_ = 0;
    fault_.clear();
    barrier_seen_ = false;
    size_ = launch.block.x * launch.block.y * launch.block.z;
    for (unsigned id = 0; id < size_; ++id) {
      threads_[id].index = position_in(launch.block, id);
      by_turn_[id] = launch.order == ThreadOrder::reversed ? size_ - 1 - id : id;
    }
    while (fibers_.size() < size_)
      idle_.push_back(&fibers_.emplace_back([] { instance().work(); }));
    view_ = launch.kernel->view;
    view_->block_size = launch.block;
    view_->grid_size = launch.grid;
    view_->meet = [](auto... arguments) { return instance().meet(arguments...); };
  }

  void run_block(Dim3 block) {
    view_->block = block;
    for (unsigned n = size_; launch_.order == ThreadOrder::shuffled && n > 1; --n) {
      std::swap(by_turn_[n - 1], by_turn_[(random() >> 32) * n >> 32]);
    }
    for (unsigned turn = 0; turn < size_; ++turn) {
      threads_[by_turn_[turn]].turn = turn;
      threads_[turn].fiber = nullptr;
    }
    warps_.fill({});
    if (size_ % warp_size != 0) warps_[size_ / warp_size].gone = ~0U << size_ % warp_size;
    ended_ = 0;
    make_all_ready();
    pick_next();
    host_.switch_to(fiber_of_current());
  }

  void make_all_ready() {
    at_barrier_ = 0;
    ready_.fill(0);
    std::fill_n(ready_.begin(), size_ / 64, ~std::uint64_t{0});
    if (size_ % 64 != 0) ready_[size_ / 64] = (std::uint64_t{1} << size_ % 64) - 1;
  }

  /// Makes the earliest ready thread the current one, if there is any.
  bool pick_next() {
    for (unsigned word = 0; word * 64 < size_; ++word) {
      if (ready_[word] == 0) continue;
      current_ = by_turn_[word * 64 + std::countr_zero(ready_[word])];
      ready_[word] &= ready_[word] - 1;
      view_->thread = threads_[current_].index;
      return true;
    }
    return false;
  }

  Fiber& fiber_of_current() {
    Fiber*& fiber = threads_[current_].fiber;
    if (fiber == nullptr) {
      fiber = idle_.back();
      idle_.pop_back();
    }
    return *fiber;
  }

  /// The life of every fiber.
  [[noreturn]] void work() {
    for (;;) {
      running_ = threads_[current_].fiber;
      launch_.kernel->run(launch_.arguments);
      end_current();
      Fiber& self = *running_;
      idle_.push_back(&self);
      if (ended_ == size_) {
        self.switch_to(host_);
      } else {
        run_next();
      }
    }
  }

  void end_current() {
    ++ended_;
    Warp& warp = warps_[current_ / warp_size];
    warp.gone |= 1U << current_ % warp_size;
    for (unsigned rest = warp.waiting; rest != 0; rest &= (rest - 1) & warp.waiting) {
      release_if_complete(current_ / warp_size * warp_size + std::countr_zero(rest));
    }
  }

  void run_next() {
    if (!pick_next()) return report_deadlock();
    Fiber& self = *running_;
    running_ = &fiber_of_current();
    if (running_ != &self) self.switch_to(*running_);
  }

  unsigned long long meet(Meeting meeting, unsigned mask, unsigned long long value, int operand,
                          int width) {
    if (meeting == Meeting::ptx && !is_warp_wide(*ptx_call_at(value))) {
      fail_if(current_, run_in_lane(*ptx_call_at(value)));
      return 0;
    }
    Thread& self = threads_[current_];
    self.meeting = meeting;
    barrier_seen_ |= meeting == Meeting::block_barrier || meeting == Meeting::warp_barrier;
    if (meeting == Meeting::block_barrier) {
      join_barrier(operand, value);
    } else {
      const unsigned lane = current_ % warp_size, lanes = width;
      if ((mask >> lane & 1) == 0) fail(current_, fmt::format("is not in its mask {:#x}", mask));
      if (lanes - 1 >= warp_size || (lanes & (lanes - 1)) != 0) {
        fail(current_, fmt::format("shuffles with a width of {}", width));
      }
      self.mask = mask;
      self.sent = value;
      self.source = source_lane(meeting, lane, operand, lanes);
      warps_[current_ / warp_size].waiting |= 1U << lane;
      release_if_complete(current_);
    }
    run_next();
    // No barrier completes again before every thread has read this.
    return meeting == Meeting::block_barrier ? barrier_votes_ : self.received;
  }

  void join_barrier(int line, unsigned vote) {
    if (at_barrier_ > 0 && line != barrier_line_) {
      fail(current_, "is at another __syncthreads than the rest: a divergent barrier");
    }
    barrier_line_ = line;
    votes_so_far_ = (at_barrier_ == 0 ? 0 : votes_so_far_) + vote;
    if (++at_barrier_ < size_) return;
    barrier_votes_ = votes_so_far_;
    make_all_ready();
  }

  /// Lets thread `id` and those in its mask go on, if all of them wait for the same thing.
  void release_if_complete(unsigned id) {
    const Thread& caller = threads_[id];
    Warp& warp = warps_[id / warp_size];
    const unsigned members = caller.mask & ~warp.gone, first = id / warp_size * warp_size;
    if ((members & ~warp.waiting) != 0) return;
    unsigned votes = 0;
    for (unsigned rest = members; rest != 0; rest &= rest - 1) {
      const Thread& member = threads_[first + std::countr_zero(rest)];
      if (member.mask != caller.mask || member.meeting != caller.meeting) return;
      votes |= static_cast<unsigned>(member.sent & 1) << std::countr_zero(rest);
    }
    if (caller.meeting == Meeting::ptx) run_ptx(id, members);
    for (unsigned rest = members; rest != 0; rest &= rest - 1) {
      Thread& member = threads_[first + std::countr_zero(rest)];
      if ((members >> member.source & 1) == 0) {
        fail(first + std::countr_zero(rest),
             fmt::format("reads lane {}, which is absent or outside the mask {:#x}", member.source,
                         member.mask));
      }
      member.received = caller.meeting == Meeting::ballot ? votes
                        : caller.meeting == Meeting::match
                            ? lanes_sending(member.sent, first, members)
                            : threads_[first + member.source].sent;
      ready_[member.turn / 64] |= std::uint64_t{1} << member.turn % 64;
    }
    warp.waiting &= ~members;
  }

  unsigned lanes_sending(unsigned long long value, unsigned first, unsigned members) const {
    unsigned lanes = 0;
    for (unsigned lane = 0; lane < warp_size; ++lane)
      lanes |= unsigned{threads_[first + lane].sent == value} << lane;
    return lanes & members;
  }

  void run_ptx(unsigned id, unsigned members) {
    if (members != ~0U) fail(id, "runs an instruction for a whole warp, of which lanes are absent");
    WarpCalls lanes{};
    for (unsigned lane = 0; lane < warp_size; ++lane)
      lanes[lane] = ptx_call_at(threads_[id / warp_size * warp_size + lane].sent);
    fail_if(id, run_in_warp(lanes));
  }

  void fail_if(unsigned id, std::string what) {
    if (!what.empty()) fail(id, std::move(what));
  }

  void report_deadlock() {
    for (unsigned id = 0; id < size_; ++id) {
      if ((warps_[id / warp_size].waiting >> id % warp_size & 1) == 0) continue;
      fail(id, fmt::format("is in a deadlock: lanes of its mask {:#x} are waiting elsewhere",
                           threads_[id].mask));
    }
    fail(current_, fmt::format("leaves a divergent barrier: {} of {} threads reach __syncthreads",
                               at_barrier_, size_));
  }

  /// Abandons the launch, and so never returns.
  [[gnu::cold]] void fail(unsigned id, std::string what) {
    const Dim3 block = view_->block;
    fault_ = fmt::format("thread {} of block ({}, {}, {}) {}", id, block.x, block.y, block.z, what);
    std::string().swap(what);  // nothing on this stack will be destroyed
    running_->switch_to(host_);
  }

  Launch launch_{};
  ThreadView* view_ = nullptr;
  std::uint64_t draws_ = 0;
  std::string fault_;
  bool barrier_seen_ = false;

  unsigned size_ = 0, current_ = 0, ended_ = 0, at_barrier_ = 0;
  int barrier_line_ = 0;
  unsigned votes_so_far_ = 0, barrier_votes_ = 0;
  std::array<Thread, most_threads_in_block> threads_{};
  std::array<unsigned, most_threads_in_block> by_turn_{};
  std::array<Warp, most_threads_in_block / warp_size> warps_{};
  /// A bit for each turn.
  std::array<std::uint64_t, most_threads_in_block / 64> ready_{};

  Fiber host_;
  Fiber* running_ = nullptr;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
};

}  // namespace

GridOutcome run_grid(const Launch& launch) { return Scheduler::instance().run(launch); }

}  // namespace sparsefuse_test::emulator
