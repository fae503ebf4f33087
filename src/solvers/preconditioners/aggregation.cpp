#include "solvers/preconditioners/aggregation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dsl/detail/tensor_calls.hpp"
#include "runtime/patterns/csr.hpp"
#include "solvers/preconditioners/smooth_shape.hpp"
#include "solvers/tensors.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// A coupling is strong from this share of the strongest in its row.
constexpr double strong_share = 0.25;
/// A row whose couplings add up to less than this share of its diagonal has no strong one.
constexpr double dominated_share = 0.25;
/// Longer rows of a prolongation, as a hub's would be, make the coarse matrices dense.
constexpr std::size_t most_weights = 8;
constexpr double smoothing_weight = 4.0 / 3;

/// Groups of unknowns that are strongly coupled, each of which becomes one coarse unknown.
struct Aggregates {
  static constexpr Index in_none = -1;  ///< smoothing alone finds such an unknown

  std::vector<Index> of_unknown;
  Index count = 0;
};

/// A row's couplings: its entries off the diagonal that have the other sign, as positive numbers.
template <class I>
class Couplings {
 public:
  Couplings(const Csr<I>& pattern, std::span<const double> values, Index i)
      : columns_(pattern.row(i)), values_(values.data() + pattern.offsets[i]), row_(i) {
    double least = 0, most = 0, size = 0;
    for (std::size_t at = 0; at < columns_.size(); ++at) {
      const double value = values_[at];
      if (columns_[at] == i) {
        diagonal_ = value;
        continue;
      }
      least = std::min(least, value);
      most = std::max(most, value);
      size += std::abs(value);
      sum_ += value;
    }
    sum_ += diagonal_;
    const double strongest = diagonal_ > 0 ? -least : most;
    if (strongest > 0 && size >= dominated_share * std::abs(diagonal_) && std::isfinite(sum_))
      threshold_ = strong_share * strongest;
  }

  double threshold() const { return threshold_; }
  bool has_strong() const { return threshold_ != std::numeric_limits<double>::infinity(); }
  /// Of the whole row, with the sign of the diagonal taken out.
  double row_sum() const { return diagonal_ > 0 ? sum_ : -sum_; }

  /// Calls `visit(column, strength)`.
  template <class Visit>
  void for_each_strong(const Visit& visit) const {
    for (std::size_t at = 0; at < columns_.size(); ++at) {
      const double strength = diagonal_ > 0 ? -values_[at] : values_[at];
      if (strength >= threshold_ && columns_[at] != row_) visit(columns_[at], strength);
    }
  }

 private:
  std::span<const I> columns_;
  const double* values_;
  Index row_;
  double diagonal_ = 0, sum_ = 0, threshold_ = std::numeric_limits<double>::infinity();
};

/// Each unknown that is left joins the aggregate of its strongest neighbour, once one has any.
template <class I>
void join_neighbours(const Csr<I>& pattern, std::span<const double> values,
                     std::vector<Index> waiting, std::vector<Index>& group) {
  std::vector<std::pair<Index, Index>> joined;
  do {
    joined.clear();
    std::erase_if(waiting, [&](Index i) {
      double strongest = 0;
      Index chosen = Aggregates::in_none;
      Couplings(pattern, values, i).for_each_strong([&](Index j, double strength) {
        if (group[j] == Aggregates::in_none || strength <= strongest) return;
        strongest = strength;
        chosen = group[j];
      });
      if (chosen != Aggregates::in_none) joined.emplace_back(i, chosen);
      return chosen != Aggregates::in_none;
    });
    for (const auto& [i, chosen] : joined) group[i] = chosen;
    // A long chain of one-way couplings would take quadratic time; smoothing sees to what is left.
  } while (!joined.empty() && joined.size() >= waiting.size() / 64);
}

template <class I>
Aggregates aggregates_of(const Csr<I>& pattern, std::span<const double> values) {
  std::vector<double> thresholds(pattern.rows);
  parallel_for_each(pattern.rows, static_cast<double>(values.size()),
                    [&](Index i) { thresholds[i] = Couplings(pattern, values, i).threshold(); });

  // An unknown starts an aggregate with its strong neighbours, if they are all free. It must be
  // strong for them too, or a loose unknown would tie together what is barely coupled.
  Aggregates found{std::vector<Index>(pattern.rows, Aggregates::in_none)};
  std::vector<Index>& group = found.of_unknown;
  std::vector<Index> neighbours, waiting;
  for (Index i = 0; i < pattern.rows; ++i) {
    if (group[i] != Aggregates::in_none) continue;
    neighbours.clear();
    Couplings(pattern, values, i).for_each_strong([&](Index j, double strength) {
      if (strength >= thresholds[j]) neighbours.push_back(j);
    });
    const auto is_free = [&](Index j) { return group[j] == Aggregates::in_none; };
    if (neighbours.empty() || !std::ranges::all_of(neighbours, is_free)) {
      waiting.push_back(i);
      continue;
    }
    group[i] = found.count++;
    for (const Index j : neighbours) group[j] = group[i];
  }
  std::erase_if(waiting, [&](Index i) { return group[i] != Aggregates::in_none; });
  join_neighbours(pattern, values, std::move(waiting), group);
  return found;
}

struct Weight {
  Index aggregate;
  double value;
};

/// Adds up the weights of each aggregate, and keeps the largest few, with the sum of them all.
void merge_weights(std::vector<Weight>& weights) {
  std::ranges::sort(weights, {}, &Weight::aggregate);
  std::size_t count = 0;
  double sum = 0;
  for (const Weight weight : weights) {
    sum += weight.value;
    if (count > 0 && weights[count - 1].aggregate == weight.aggregate) {
      weights[count - 1].value += weight.value;
    } else {
      weights[count++] = weight;
    }
  }
  weights.resize(count);
  if (count <= most_weights) return;
  std::ranges::stable_sort(weights, std::greater(), &Weight::value);
  weights.resize(most_weights);
  double kept = 0;
  for (const Weight& weight : weights) kept += weight.value;
  for (Weight& weight : weights) weight.value *= sum / kept;
  std::ranges::sort(weights, {}, &Weight::aggregate);
}

/// 1 on each aggregate, after a step of Jacobi's method on the strong couplings.
Untyped smoothed_prolongation(const HostMatrix& a, const Aggregates& aggregates) {
  std::vector<Index> offsets = {0}, columns;
  std::vector<double> values;
  offsets.reserve(a.rows() + 1);
  columns.reserve(3 * a.rows());
  values.reserve(3 * a.rows());
  std::vector<Weight> weights;
  const auto add = [&](Index unknown, double value) {
    const Index group = aggregates.of_unknown[unknown];
    if (group == Aggregates::in_none) return;
    if (!weights.empty() && weights.back().aggregate == group) {
      weights.back().value += value;
    } else {
      weights.push_back({group, value});
    }
  };
  visit_csr(a.pattern(), [&](const auto& csr) {
    for (Index i = 0; i < a.rows(); ++i) {
      const Couplings row(csr, a.values(), i);
      // Weak couplings go to the diagonal, so that the row keeps its sum.
      double strong = 0;
      row.for_each_strong([&](Index, double strength) { strong += strength; });
      const double diagonal = strong + std::max(row.row_sum(), 0.0);
      const double step = row.has_strong() ? smoothing_weight / (diagonal + strong) : 0;
      weights.clear();
      add(i, row.has_strong() ? 1 - step * diagonal : 1);
      row.for_each_strong([&](Index j, double strength) { add(j, step * strength); });
      merge_weights(weights);
      for (const Weight& weight : weights) {
        columns.push_back(weight.aggregate);
        values.push_back(weight.value);
      }
      offsets.push_back(std::ssize(columns));
    }
  });
  return {sparse_from_csr({DType::f64, Kind::sparse, {1, a.rows(), aggregates.count}}, offsets,
                          columns, ValueList<double>(values), cpu())};
}

/// For a matrix whose smooth vectors are locally constant.
std::optional<Transfers> transfers_of(const HostMatrix& a, bool is_symmetric) {
  const Aggregates aggregates =
      visit_csr(a.pattern(), [&](const auto& csr) { return aggregates_of(csr, a.values()); });
  if (aggregates.count == 0) return {};
  const Untyped p = smoothed_prolongation(a, aggregates);
  const Untyped of_transpose =
      is_symmetric ? p : smoothed_prolongation(HostMatrix(a.tensor().t()), aggregates);
  return Transfers{p, stored(of_transpose.t(), without_compiling)};
}

}  // namespace

std::optional<Transfers> coarsen(const HostMatrix& a, bool is_symmetric) {
  const std::vector<double> shape = is_symmetric ? smooth_shape(a) : std::vector<double>();
  if (shape.empty()) return transfers_of(a, is_symmetric);
  // In the units of that shape, it is the constant vector.
  const Untyped units = host_vector(shape);
  const std::optional<Transfers> transfers =
      transfers_of(HostMatrix(hadamard(hadamard(a.tensor(), units), units.t())), true);
  if (!transfers) return {};
  return Transfers{stored(hadamard(transfers->prolongation, units), without_compiling),
                   stored(hadamard(transfers->restriction, units.t()), without_compiling)};
}

}  // namespace dsl::detail
