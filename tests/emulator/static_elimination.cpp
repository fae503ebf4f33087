#include "emulator/static_elimination.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <utility>

namespace sparsefuse_test::emulator {

EliminationOrder::EliminationOrder(RowLists pattern)
    : rows(std::move(pattern)), earlier(rows.size()), later(rows) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const std::size_t j : rows[i]) later[j].push_back(i);
  }
  std::set<std::pair<std::size_t, std::size_t>> by_degree;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::ranges::sort(later[i]);
    later[i].erase(std::unique(later[i].begin(), later[i].end()), later[i].end());
    std::erase(later[i], i);
    by_degree.emplace(later[i].size(), i);
  }
  std::vector<std::size_t> joined;
  while (!by_degree.empty()) {
    const std::size_t pivot = by_degree.extract(by_degree.begin()).value().second;
    order.push_back(pivot);
    entries += later[pivot].size() + 1;
    for (const std::size_t i : later[pivot]) {
      earlier[i].push_back(pivot);
      by_degree.erase({later[i].size(), i});
      joined.clear();
      std::ranges::set_union(later[i], later[pivot], std::back_inserter(joined));
      std::erase_if(joined, [&](std::size_t j) { return j == i || j == pivot; });
      later[i] = joined;
      by_degree.emplace(later[i].size(), i);
    }
  }
}

StaticFactor::StaticFactor(const EliminationOrder& order, const double* values, bool single,
                           double pivot_epsilon)
    : pivots(order.rows.size()), single_(single), lower_(pivots.size()), upper_(pivots.size()) {
  std::vector<const double*> row_values;
  row_values.reserve(pivots.size());
  for (const auto& row : order.rows)
    row_values.push_back(std::exchange(values, values + row.size()));
  std::vector<double> row(pivots.size());
  std::size_t step = 0;
  for (const std::size_t i : order.order) {
    ++step;
    for (const std::size_t j : order.rows[i]) row[j] = *row_values[i]++;
    for (const std::size_t k : order.earlier[i]) {
      const double multiple = lower_[i].emplace_back(rounded(std::exchange(row[k], 0) / pivots[k]));
      const double* above = upper_[k].data();
      for (const std::size_t j : order.later[k]) row[j] = rounded(row[j] - multiple * *above++);
    }
    const double pivot = std::exchange(row[i], 0);
    pivots[i] = std::abs(pivot) < pivot_epsilon ? std::copysign(pivot_epsilon, pivot) : pivot;
    if (pivots[i] <= 0 && !first_not_positive) first_not_positive = step;
    for (const std::size_t j : order.later[i]) upper_[i].push_back(std::exchange(row[j], 0));
  }
}

void StaticFactor::solve(const EliminationOrder& order, std::vector<double>& x,
                         bool transposed) const {
  const auto eliminate = [&](std::size_t i, const auto& others, const std::vector<double>& values) {
    const double* value = values.data();
    for (const std::size_t j : others) {
      double& target = x[transposed ? j : i];
      target = rounded(target - *value++ * x[transposed ? i : j]);
    }
  };
  for (const std::size_t i : order.order) {
    if (transposed) x[i] = rounded(x[i] / pivots[i]);
    transposed ? eliminate(i, order.later[i], upper_[i])
               : eliminate(i, order.earlier[i], lower_[i]);
  }
  for (auto at = order.order.rbegin(); at != order.order.rend(); ++at) {
    const std::size_t i = *at;
    transposed ? eliminate(i, order.earlier[i], lower_[i])
               : eliminate(i, order.later[i], upper_[i]);
    if (!transposed) x[i] = rounded(x[i] / pivots[i]);
  }
}

}  // namespace sparsefuse_test::emulator
