// Remembers what was derived from patterns, while those patterns live and there is room.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "runtime/patterns/pattern.hpp"

namespace dsl::detail {

class PatternMemo {
 public:
  struct Key {
    enum class Kind : std::uint8_t {
      derived,
      band,
      product,
      shifted_rows,
      regular_runs,
      index_map,
      list,
      list_range,
      list_repeats,
      csr_array,
      assembly,
      kronecker,
      pushed_terms,
      block_diagonal,
      tile_map,
      first_columns,
      ordering,
      front_tree,
      suits_tiles,
      moved,
      vendor_product,
      comparison,
      distributed
    };

    Kind kind = Kind::derived;
    std::array<const Pattern*, 4> patterns = {};
    std::array<Index, 6> details = {};
    Device device = cpu();  ///< that holds the result

    bool operator==(const Key&) const = default;
  };

  /// The remembered result, or else `make()`: a `std::shared_ptr<const T>`, which must not keep
  /// the key's patterns alive.
  template <class T, class Make>
  static std::shared_ptr<const T> get(const Key& key, Make make) {
    if (auto found = find(key)) return std::static_pointer_cast<const T>(std::move(found));
    std::shared_ptr<const T> made = make();
    insert(key, made, bytes_held_by(*made));
    return made;
  }

  /// The remembered result, or null.
  template <class T>
  static std::shared_ptr<const T> known(const Key& key) {
    return std::static_pointer_cast<const T>(find(key));
  }

  static void forget(const Pattern* dying);
  static void forget_all();

 private:
  static std::shared_ptr<const void> find(const Key& key);
  static void insert(const Key& key, const std::shared_ptr<const void>& result, Index bytes);

  template <class T>
  static Index bytes_held_by(const T& made) {
    return made.bytes();
  }
  static Index bytes_held_by(const std::vector<unsigned char>& marks) { return std::ssize(marks); }
  static Index bytes_held_by(bool /*answer*/) { return 0; }
};

}  // namespace dsl::detail
