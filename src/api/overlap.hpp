// Whether strided tensors share memory, judged by address. Interleaved views, such as two columns
// of one matrix, do not. A case too tangled to settle quickly counts as overlapping.
#pragma once

#include <boost/container/small_vector.hpp>
#include <span>
#include <vector>

#include "dsl/detail/term.hpp"

namespace dsl::detail {

bool overlap(const Term& a, const Term& b);

/// Whether two elements of the tensor have one address.
bool overlaps_itself(const Term& tensor);

/// Some addresses that include a tensor's: those of [`lowest`, `end`) that are less than `width`
/// past a multiple of `period` from `lowest`. Unlike a plain range, it tells columns apart.
struct AddressHull {
  static AddressHull of(const Term& tensor);
  bool empty() const { return end <= lowest; }
  AddressHull joined_with(const AddressHull& higher) const;
  bool meets(const AddressHull& other) const;

  Index lowest = 0, end = 0;
  Index period = 0;  ///< 0 if nothing repeats
  Index width = 0;
};

/// Finds which of many tensors overlap another, without comparing it with each.
class OverlapSearch {
 public:
  using Places = boost::container::small_vector<int, 4>;

  /// Null ones overlap nothing. The list must outlive the search.
  explicit OverlapSearch(std::span<const Term* const> tensors);

  /// The places of those that may overlap it, in order.
  Places candidates(const Term& tensor) const;
  /// Of those that do.
  Places overlapping(const Term& tensor) const;

 private:
  void descend(std::size_t node, const AddressHull& hull, Places& found) const;

  std::span<const Term* const> tensors_;
  /// A binary tree in heap order, whose leaves are the tensors by address. A few need none.
  std::vector<AddressHull> hulls_;
  std::vector<int> leaves_;
};

}  // namespace dsl::detail
