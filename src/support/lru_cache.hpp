// A map that knows what was used longest ago, and forgets that first. The caller does the locking.
#pragma once

#include <list>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>

namespace dsl::detail {

template <class Key, class Value, class Hash = std::hash<std::string_view>>
class LruCache {
 public:
  using KeyView = std::conditional_t<std::is_same_v<Key, std::string>, std::string_view, Key>;

  struct Entry {
    Key key;
    Value value;
    std::size_t weight;
  };
  /// Most recently used first.
  using Entries = std::list<Entry>;

  /// An empty `Value` if it is not there.
  Value find(const KeyView& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return {};
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  /// A key that is already there keeps its value.
  void insert(const KeyView& key, const Value& value, std::size_t weight = 1) {
    if (places_.contains(key)) return;
    entries_.push_front({Key(key), value, weight});
    places_.emplace(entries_.front().key, entries_.begin());
    weight_ += weight;
  }

  void replace(const KeyView& key, const Value& value, std::size_t weight = 1) {
    Entries dropped;
    if (const auto found = places_.find(key); found != places_.end())
      move_out(found->second, dropped);
    insert(key, value, weight);
  }

  /// Forgets the oldest until their weights add up to `capacity` at most. The newest always stays.
  void trim_to(std::size_t capacity) {
    Entries dropped;
    while (weight_ > capacity && entries_.size() > 1) move_out(std::prev(entries_.end()), dropped);
  }

  /// Asks about each entry in turn. The caller may drop those that it gets after it has unlocked.
  template <class Unwanted>
  Entries take_out(Unwanted unwanted) {
    Entries taken;
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const auto current = entry++;
      if (unwanted(*current)) move_out(current, taken);
    }
    return taken;
  }

  const Entries& entries() const { return entries_; }

 private:
  void move_out(typename Entries::iterator entry, Entries& to) {
    weight_ -= entry->weight;
    places_.erase(entry->key);
    to.splice(to.end(), entries_, entry);
  }

  std::size_t weight_ = 0;
  Entries entries_;
  std::unordered_map<KeyView, typename Entries::iterator, Hash> places_;
};

}  // namespace dsl::detail
