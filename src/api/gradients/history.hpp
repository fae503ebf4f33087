// What evaluated tensors were computed from. No gradient flows through one, so `grad` refuses a
// loss that reads a result of its operand. A history owns no tensor, and forgets a source once
// that has been written or freed.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>
#include <vector>

#include "dsl/detail/term.hpp"
#include "graph/box.hpp"

namespace dsl::detail {

/// Orders all reads and writes of tensors. A write at the time of a read comes after it.
using Time = std::uint64_t;

/// Where a tensor lies in the one that it is a part of.
Box box_in_whole(const Term& tensor);

struct Source;
using SourceList = std::vector<Source>;

/// A part of a tensor as it was read, or else a list of those that many results share.
struct Source {
  std::weak_ptr<History> tensor;
  Box box;
  Time read_at = 0;
  std::shared_ptr<const SourceList> shared = nullptr;

  // What comes through a gradient lasts only until its operand changes. Weights that are updated
  // in turn are thus not results of each other.
  std::weak_ptr<History> gradient_operand = {};
  Time gradient_at = 0;

  /// Whether a gradient for this tensor could still be missing something.
  bool is_current() const;
};

/// A set of sources. Past `most` they are gathered into shared lists, so that the n states of a
/// recurrence, which each come from all earlier ones, take O(n log n) memory.
class Sources {
 public:
  static constexpr std::size_t usual_most = 16;

  void add(const Source& source, std::size_t most);
  /// Those of `others` that are current.
  void add(const Sources& others, std::size_t most);
  /// Says that all came through a gradient for `operand`.
  void pass_through_gradient(const std::shared_ptr<History>& operand, Time now);

  void clear() { list_.clear(); }
  void reserve(std::size_t count) { list_.reserve(count); }
  const SourceList& list() const { return list_; }

 private:
  void gather();

  SourceList list_;
};

/// The writes to a tensor and all its parts. Use it under `Lock::histories`.
class History {
 public:
  struct Write {
    Box box;
    Time at = 0;  ///< or 0 while it is only room for one
    Sources sources;
    bool exact = true;  ///< or else the box is around several
  };

  /// The sources of what a write leaves in `box`, for the caller to fill in.
  /// Unless it `covers` the box, what was there may still show.
  Sources& write(const Box& box, Time now, bool covers = true);
  /// Sets aside room, so that a later `write` allocates nothing.
  void reserve(const Box& box, std::size_t sources);
  /// Outdates all that was read of the tensor, ahead of a `write` to the whole.
  void start_overwriting(Time now) { overwritten_at_ = written_at_ = now; }

  bool written_since(Time time) const { return written_at_ >= time; }
  bool written_since(Time time, const Box& box) const;
  bool overwritten_since(Time time, const Box& box) const;

  /// Calls `visit` with the sources of each write that may still show in `box`.
  template <class Visit>
  void for_sources_of(const Box& box, const Visit& visit) const {
    for (auto each = writes_.rbegin(); each != writes_.rend(); ++each) {
      if (each->at == 0 || !each->box.overlaps(box)) continue;
      visit(each->sources);
      if (each->exact && each->box.contains(box)) return;
    }
  }

 private:
  using Writes = boost::container::small_vector<Write, 1>;

  /// Writes to more parts than this share a record, as if each had the sources of all.
  static constexpr std::size_t most_writes = 32;

  Writes::iterator record_for(const Box& box);

  Writes writes_;  ///< from the oldest
  Time written_at_ = 0;
  Time overwritten_at_ = 0;
};

/// A time later than all before. Call it under `Lock::histories`.
Time next_time();

/// Records that the tensor now holds constants.
void record_constant(const Term& tensor);

/// Gives a new copy the sources of its original.
void record_copy(const Term& copy, const Term& original);

/// Records that a new tensor holds some of the elements of another, and so is a result of it.
void record_selection(const Term& selection, const Term& whole);

}  // namespace dsl::detail
