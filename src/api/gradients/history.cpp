#include "api/gradients/history.hpp"

#include <algorithm>
#include <tuple>

#include "graph/sizes/shapes.hpp"
#include "support/locks.hpp"

namespace dsl::detail {
namespace {

/// How many shared lists a set keeps apart after gathering.
constexpr std::size_t most_shared_lists = Sources::usual_most / 2;

bool same_history(const std::weak_ptr<History>& a, const std::weak_ptr<History>& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

/// Equal but for their times.
bool same_source(const Source& a, const Source& b) {
  return same_history(a.tensor, b.tensor) && a.shared == b.shared && a.box == b.box &&
         same_history(a.gradient_operand, b.gradient_operand);
}

/// Puts equal sources together, with the latest first.
bool source_precedes(const Source& a, const Source& b) {
  if (!same_history(a.tensor, b.tensor)) return a.tensor.owner_before(b.tensor);
  if (!same_history(a.gradient_operand, b.gradient_operand))
    return a.gradient_operand.owner_before(b.gradient_operand);
  if (a.box != b.box) return a.box < b.box;
  return std::tie(b.read_at, b.gradient_at) < std::tie(a.read_at, a.gradient_at);
}

}  // namespace

Box box_in_whole(const Term& tensor) {
  const Shape &first = tensor.array.origin.first, &shape = tensor.type.shape;
  // The parts of a sparse tensor's values count entries in the place of rows.
  if (tensor.array.pattern) return {{first.batch, 0, 0}, {shape.batch, max_index, 1}};
  if (tensor.array.origin.whole) return {first, shape};
  // An empty tensor has a history too, so that a rank with no rows refuses what the others do.
  const auto some = [](Index extent) { return std::max<Index>(extent, 1); };
  return {first, Shape{some(shape.batch), some(shape.rows), some(shape.cols)}};
}

bool Source::is_current() const {
  if (gradient_at != 0) {
    const std::shared_ptr<History> operand = gradient_operand.lock();
    if (!operand || operand->written_since(gradient_at)) return false;
  }
  if (shared) return true;
  const std::shared_ptr<History> history = tensor.lock();
  return history && !history->overwritten_since(read_at, box);
}

void Sources::add(const Source& source, std::size_t most) {
  const auto known =
      std::ranges::find_if(list_, [&](const Source& each) { return same_source(each, source); });
  if (known != list_.end()) {
    known->read_at = std::max(known->read_at, source.read_at);
    known->gradient_at = std::max(known->gradient_at, source.gradient_at);
    return;
  }
  if (list_.size() >= most) gather();
  list_.push_back(source);
}

void Sources::add(const Sources& others, std::size_t most) {
  for (const Source& source : others.list_) {
    if (source.is_current()) add(source, most);
  }
}

void Sources::pass_through_gradient(const std::shared_ptr<History>& operand, Time now) {
  for (Source& source : list_) {
    source.gradient_operand = operand;
    source.gradient_at = now;
  }
}

/// As in a log-structured merge, a shared list is copied only into one of about its size or more.
void Sources::gather() {
  const auto length = [](const Source& source) {
    return source.shared ? source.shared->size() : 0;
  };
  std::ranges::sort(list_, std::greater(), length);
  SourceList gathered;
  while (!list_.empty() &&
         (list_.size() > most_shared_lists || length(list_.back()) <= 2 * gathered.size())) {
    const Source last = std::move(list_.back());
    list_.pop_back();
    if (!last.is_current()) continue;
    if (!last.shared) {
      gathered.push_back(last);
      continue;
    }
    for (Source source : *last.shared) {
      if (!source.is_current()) continue;
      if (last.gradient_at != 0) {
        source.gradient_operand = last.gradient_operand;
        source.gradient_at = last.gradient_at;
      }
      gathered.push_back(std::move(source));
    }
  }
  std::ranges::sort(gathered, source_precedes);
  gathered.erase(std::unique(gathered.begin(), gathered.end(), same_source), gathered.end());
  if (gathered.empty()) return;
  list_.emplace_back().shared = std::make_shared<const SourceList>(std::move(gathered));
}

Sources& History::write(const Box& box, Time now, bool covers) {
  written_at_ = now;
  for (Write& each : writes_) {
    if (!covers || !box.contains(each.box)) continue;
    each.at = 0;
    each.sources.clear();
  }
  const auto own = record_for(box);
  std::rotate(own, own + 1, writes_.end());
  Write& last = writes_.back();
  last.exact = covers && last.at == 0;
  last.box = last.at == 0 ? box : last.box.around(box);
  last.at = now;
  return last.sources;
}

void History::reserve(const Box& box, std::size_t sources) {
  record_for(box)->sources.reserve(sources);
}

History::Writes::iterator History::record_for(const Box& box) {
  const auto own = std::ranges::find(writes_, box, &Write::box);
  if (own != writes_.end()) return own;
  if (writes_.size() < most_writes) return writes_.insert(writes_.end(), {box, 0, {}});
  const auto vacant = std::ranges::find(writes_, Time{0}, &Write::at);
  return vacant != writes_.end() ? vacant : writes_.end() - 1;
}

bool History::written_since(Time time, const Box& box) const {
  return overwritten_at_ >= time || std::ranges::any_of(writes_, [&](const Write& each) {
           return each.at >= time && each.box.overlaps(box);
         });
}

bool History::overwritten_since(Time time, const Box& box) const {
  if (!written_since(time)) return false;
  return overwritten_at_ >= time || std::ranges::any_of(writes_, [&](const Write& each) {
           return each.at >= time && each.box.contains(box);
         });
}

Time next_time() {
  static constinit Time now = 0;
  return ++now;
}

void record_constant(const Term& tensor) {
  const auto lock = hold(Lock::histories);
  tensor.array.origin.history->write(box_in_whole(tensor), next_time());
}

namespace {

/// Gives a new tensor the sources of `original`, and returns its own. Hold `Lock::histories`.
Sources& inherit_sources(const Term& result, const Term& original, Time now) {
  Sources& sources = result.array.origin.history->write(box_in_whole(result), now);
  original.array.origin.history->for_sources_of(
      box_in_whole(original), [&](const Sources& each) { sources.add(each, Sources::usual_most); });
  return sources;
}

}  // namespace

void record_copy(const Term& copy, const Term& original) {
  const auto lock = hold(Lock::histories);
  inherit_sources(copy, original, next_time());
}

void record_selection(const Term& selection, const Term& whole) {
  const auto lock = hold(Lock::histories);
  const Source read{whole.array.origin.history, box_in_whole(whole), next_time()};
  inherit_sources(selection, whole, read.read_at).add(read, Sources::usual_most);
}

}  // namespace dsl::detail
