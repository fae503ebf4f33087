#include "api/overlap.hpp"

#include <algorithm>
#include <bit>
#include <boost/container/static_vector.hpp>
#include <numeric>

#include "api/tensors/tensors.hpp"

namespace dsl::detail {
namespace {

/// Addresses count the smallest elements, to which every tensor is aligned.
constexpr Index unit = size_of(DType::f16);

constexpr int search_budget = 100'000;

/// Takes 0 to `most` steps of `stride`.
struct Progression {
  Index stride, most;
};

using Progressions = boost::container::static_vector<Progression, 8>;

Index reach_of(std::span<const Progression> axes) {
  Index reach = 0;
  for (const Progression& axis : axes) reach += axis.stride * axis.most;
  return reach;
}

std::span<const Progression> all_of(const Progressions& axes) { return {axes.data(), axes.size()}; }

/// The addresses `lowest` plus any steps along the axes.
struct Region {
  explicit Region(const Term& tensor) {
    const Shape shape = stored_shape(operand_of(tensor));
    const Layout& layout = tensor.array.layout;
    empty = shape.empty();
    if (empty) return;
    scale = size_of(tensor.type.dtype) / unit;
    lowest = static_cast<Index>(reinterpret_cast<std::uintptr_t>(tensor.array.data) / unit);
    for (const Progression axis :
         {Progression{layout.batch, shape.batch - 1}, Progression{layout.row, shape.rows - 1},
          Progression{layout.col, shape.cols - 1}}) {
      if (axis.most == 0) continue;
      lowest += std::min<Index>(axis.stride, 0) * axis.most * scale;
      axes.push_back({std::abs(axis.stride) * scale, axis.most});
    }
  }

  Index highest() const { return lowest + reach_of(all_of(axes)); }

  bool empty;
  Index scale = 1;
  Index lowest = 0;
  Progressions axes;
};

/// Whether steps along the axes, widest first, can add up to `distance`.
bool search(std::span<const Progression> axes, Index distance, int& budget) {
  if (axes.empty()) return distance == 0;
  Index divisor = 0;
  for (const Progression& axis : axes) divisor = std::gcd(divisor, axis.stride);
  if (distance < 0 || distance % divisor != 0) return false;
  const auto [stride, most] = axes.front();
  const Index rest = reach_of(axes.subspan(1));
  for (Index steps = std::min(most, distance / stride);
       steps >= 0 && distance - steps * stride <= rest; --steps) {
    --budget;
    if (budget < 0 || search(axes.subspan(1), distance - steps * stride, budget)) return true;
  }
  return false;
}

bool can_cover(Progressions axes, Index distance) {
  // An axis that fills the gaps of a wider one merges with it.
  std::ranges::sort(axes, {}, &Progression::stride);
  Progressions merged;
  for (const Progression& axis : axes) {
    if (axis.stride == 0 || axis.most == 0) continue;
    if (!merged.empty() && axis.stride % merged.back().stride == 0 &&
        axis.stride / merged.back().stride <= merged.back().most + 1) {
      merged.back().most += axis.most * (axis.stride / merged.back().stride);
    } else {
      merged.push_back(axis);
    }
  }
  std::ranges::reverse(merged);
  int budget = search_budget;
  return search(all_of(merged), distance, budget);
}

/// How far `address` is past the last multiple of `period` from `origin`.
Index past_period(Index address, Index origin, Index period) {
  return period == 0 ? address - origin : ((address - origin) % period + period) % period;
}

}  // namespace

bool overlap(const Term& a, const Term& b) {
  const Region first(a), second(b);
  if (first.empty || second.empty) return false;
  if (first.highest() + first.scale <= second.lowest ||
      second.highest() + second.scale <= first.lowest) {
    return false;
  }
  // Walking up from the bottom of one and down from the top of the other, can they meet?
  Progressions axes = first.axes;
  axes.insert(axes.end(), second.axes.begin(), second.axes.end());
  if (first.scale == second.scale) return can_cover(axes, second.highest() - first.lowest);
  // Elements are aligned to their size, so a smaller one lies wholly inside a larger one or
  // outside.
  const auto [smaller, larger] = std::minmax(first.scale, second.scale);
  axes.push_back({smaller, larger / smaller - 1});
  return can_cover(axes, second.highest() + second.scale - smaller - first.lowest);
}

bool overlaps_itself(const Term& tensor) {
  const Region region(tensor);
  // Two elements differ first along some axis, by a step or more, and either way along the rest.
  for (std::size_t first = 0; first < region.axes.size(); ++first) {
    Progressions axes = {{region.axes[first].stride, region.axes[first].most - 1}};
    const std::span<const Progression> rest = all_of(region.axes).subspan(first + 1);
    for (const Progression& axis : rest) axes.push_back({axis.stride, 2 * axis.most});
    if (can_cover(axes, reach_of(rest) - region.axes[first].stride)) return true;
  }
  return false;
}

AddressHull AddressHull::of(const Term& tensor) {
  Region region(tensor);
  if (region.empty) return {};
  AddressHull hull{region.lowest, region.highest() + region.scale, 0, region.scale};
  std::ranges::sort(region.axes, {}, &Progression::stride);
  for (const Progression& axis : region.axes) {
    if (axis.stride <= hull.width) {
      hull.width += axis.stride * axis.most;
    } else {
      hull.period = std::gcd(hull.period, axis.stride);
    }
  }
  return hull;
}

AddressHull AddressHull::joined_with(const AddressHull& higher) const {
  if (empty() || higher.empty()) return empty() ? higher : *this;
  const Index common = std::gcd(period, higher.period);
  return {lowest, std::max(end, higher.end), common,
          std::max(width, past_period(higher.lowest, lowest, common) + higher.width)};
}

bool AddressHull::meets(const AddressHull& other) const {
  if (std::max(lowest, other.lowest) >= std::min(end, other.end)) return false;
  const Index common = std::gcd(period, other.period);
  const Index start = past_period(other.lowest, lowest, common);
  return start < width || start + other.width > common;
}

OverlapSearch::OverlapSearch(std::span<const Term* const> tensors) : tensors_(tensors) {
  constexpr std::size_t few = 8;
  if (tensors.size() <= few) return;
  std::vector<AddressHull> own(tensors.size());
  for (int place = 0; place < std::ssize(tensors); ++place) {
    if (tensors[place] == nullptr) continue;
    own[place] = AddressHull::of(*tensors[place]);
    leaves_.push_back(place);
  }
  std::ranges::sort(leaves_, {}, [&](int place) { return own[place].lowest; });
  const std::size_t first_leaf = std::bit_ceil(leaves_.size());
  hulls_.resize(2 * first_leaf);
  for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf)
    hulls_[first_leaf + leaf] = own[leaves_[leaf]];
  for (std::size_t node = first_leaf - 1; node > 0; --node)
    hulls_[node] = hulls_[2 * node].joined_with(hulls_[2 * node + 1]);
}

void OverlapSearch::descend(std::size_t node, const AddressHull& hull, Places& found) const {
  if (!hulls_[node].meets(hull)) return;
  const std::size_t first_leaf = hulls_.size() / 2;
  if (node >= first_leaf) return found.push_back(leaves_[node - first_leaf]);
  descend(2 * node, hull, found);
  descend(2 * node + 1, hull, found);
}

OverlapSearch::Places OverlapSearch::candidates(const Term& tensor) const {
  Places found;
  if (hulls_.empty()) {
    for (int place = 0; place < std::ssize(tensors_); ++place) {
      if (tensors_[place] != nullptr) found.push_back(place);
    }
  } else {
    descend(1, AddressHull::of(tensor), found);
    std::ranges::sort(found);
  }
  return found;
}

OverlapSearch::Places OverlapSearch::overlapping(const Term& tensor) const {
  Places found;
  for (const int place : candidates(tensor)) {
    if (overlap(*tensors_[place], tensor)) found.push_back(place);
  }
  return found;
}

}  // namespace dsl::detail
