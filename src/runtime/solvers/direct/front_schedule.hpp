// Which thread factors which fronts, and the memory that they work in.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "runtime/solvers/direct/dense_front.hpp"
#include "runtime/solvers/direct/factor_memory.hpp"
#include "runtime/solvers/direct/front_tree.hpp"
#include "support/interruption.hpp"
#include "support/parallel.hpp"

namespace dsl::detail::direct {

/// No result depends on it, since a front adds up its children in one order wherever they were
/// made.
struct FrontSchedule {
  /// Fronts that one thread takes in turn, and how many numbers they need if no pivot is delayed.
  struct Lane {
    NodeRanges fronts;
    Index largest_order = 0, stack = 0, panels = 0;
  };

  FrontSchedule(const FrontTree& tree, FactorKind kind, int threads);

  std::vector<Lane> lanes;  ///< the last is the top, which waits for the others
  std::vector<std::uint16_t> lane_of;
};

/// What all the members of a batch share.
struct FactorPlan {
  const Pattern& pattern;
  const FrontTree& tree;
  const FrontSchedule& schedule;
  MemoryAccount& account;
};

/// Room to factor one matrix. Each lane has a front, and a stack of the updates that wait for their
/// parents.
template <class T>
class FrontWorkspace {
 public:
  static Index bytes_for(const FactorPlan& plan) {
    Index numbers = 0;
    for (const FrontSchedule::Lane& lane : plan.schedule.lanes) {
      numbers = saturating_sum(
          numbers, saturating_sum(DenseFront<T>::numbers_for(lane.largest_order), lane.stack));
    }
    return saturating_sum(saturating_product(numbers, sizeof(T)),
                          plan.tree.fronts() * Index{sizeof(Index)});
  }

  explicit FrontWorkspace(const FactorPlan& plan)
      : plan_(plan), lanes_(plan.schedule.lanes.size()) {
    update_offsets_.reserve(plan.tree.fronts(), plan.account);
    for (std::size_t at = 0; at < lanes_.size(); ++at) {
      const FrontSchedule::Lane& lane = plan.schedule.lanes[at];
      lanes_[at].front.reserve(DenseFront<T>::numbers_for(lane.largest_order), plan.account);
      lanes_[at].stack.reserve(lane.stack, plan.account);
    }
  }

  /// Calls `factor(front)` on children before their parents, until it returns a code. Returns that
  /// of the first such front in postorder, or 0.
  template <class Factor>
  int for_each_front(const Factor& factor) {
    const auto run_lane = [&](Index at, Node end) {
      Lane& lane = lanes_[at];
      lane.used = lane.code = 0;
      lane.stop = plan_.tree.fronts();
      for (const auto [first, last] : plan_.schedule.lanes[at].fronts) {
        for (Node front = first; front < std::min(last, end); ++front) {
          allow_interruption();
          lane.code = factor(front);
          if (lane.code == 0) continue;
          lane.stop = front;
          return;
        }
      }
    };
    const int below = static_cast<int>(lanes_.size()) - 1;
    parallel_for_workers(below, below, Dealing::even, [&](int /*worker*/, Index at, Index end) {
      for (; at < end; ++at) run_lane(at, plan_.tree.fronts());
    });
    lanes_.back().stop = plan_.tree.fronts();
    run_lane(below, std::ranges::min_element(lanes_, {}, &Lane::stop)->stop);
    return std::ranges::min_element(lanes_, {}, &Lane::stop)->code;
  }

  DenseFront<T> room_for(Node front, Index order) {
    Numbers<T>& room = lanes_[plan_.schedule.lane_of[front]].front;
    room.reserve(DenseFront<T>::numbers_for(order), plan_.account);
    return {room.data(), order};
  }

  const T* update_of(Node front) const {
    return lanes_[plan_.schedule.lane_of[front]].stack.data() + update_offsets_.data()[front];
  }

  /// Room for a front's update, in the place of its children's.
  T* push_update(Node front, Index numbers) {
    const std::vector<std::uint16_t>& lane_of = plan_.schedule.lane_of;
    Lane& lane = lanes_[lane_of[front]];
    Node child = plan_.tree.first_child[front];
    while (child != no_node && lane_of[child] != lane_of[front])
      child = plan_.tree.next_sibling[child];
    const Index offset = child == no_node ? lane.used : update_offsets_.data()[child];
    lane.stack.reserve(offset + numbers, plan_.account, offset);
    lane.used = offset + numbers;
    update_offsets_.data()[front] = offset;
    return lane.stack.data() + offset;
  }

 private:
  struct alignas(cache_line) Lane {
    Numbers<T> front, stack;
    Index used = 0;
    Node stop = 0;
    int code = 0;
  };

  FactorPlan plan_;
  std::vector<Lane> lanes_;
  Numbers<Index> update_offsets_;
};

/// Calls `body(col)` for each column of a matrix in or near a front, on threads if it is large.
template <class Body>
void for_each_column(Index rows, Index cols, const Body& body) {
  parallel_for_each(cols, static_cast<double>(rows * cols) / 4, body);
}

}  // namespace dsl::detail::direct
