// Lists of row or column numbers.
#pragma once

#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

#include "dsl/detail/index_list.hpp"
#include "dsl/detail/term.hpp"

namespace dsl {

/// An immutable list of indices, which copies share. What is worked out from it, such as its sorted
/// order, is remembered, so make a list once and use it many times.
class Indices {
 public:
  /// An empty list.
  Indices();
  /// Copies the indices. A negative one is an `IndexError`.
  Indices(std::initializer_list<Index> ids, Device device = cpu());
  /// The same, from any range of 32- or 64-bit integers.
  template <class Range>
    requires detail::IndexType<
        std::remove_cvref_t<decltype(*std::begin(std::declval<const Range&>()))>>
  explicit Indices(const Range& ids, Device device = cpu()) : device_(device) {
    if constexpr (std::is_constructible_v<detail::IndexList, const Range&>) {
      copy_from(ids);
    } else {
      std::vector<Index> listed;
      for (const Index id : ids) listed.push_back(id);
      copy_from(listed);
    }
  }
  Indices(const Indices&) = default;  // no move: a handle is never empty
  Indices& operator=(const Indices&) = default;

  /// How many there are.
  Index size() const;
  /// The one at a checked position.
  Index operator[](Index position) const;
  /// A copy of them all.
  std::vector<Index> to_vector() const;

  /// A list on the CPU serves every device, and one on a GPU only that GPU.
  Device device() const { return device_; }
  /// The same list, on `device`.
  Indices to(Device device) const;

 private:
  friend struct detail::Internals;

  Indices(std::shared_ptr<const detail::Pattern> list, Device device)
      : list_(std::move(list)), device_(device) {}
  void copy_from(detail::IndexList ids);

  std::shared_ptr<const detail::Pattern> list_;  ///< row e has one entry, in the column of index e
  Device device_;
};

namespace detail {

enum class CsrArray : std::uint8_t { row_indices, col_indices, row_offsets };
/// For an expression this builds its pattern.
Indices csr_array(const TermPtr& sparse, CsrArray array);

}  // namespace detail
}  // namespace dsl
