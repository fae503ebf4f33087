#include "runtime/solvers/direct/scaling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "runtime/patterns/csr.hpp"

namespace dsl::detail::direct {
namespace {

/// Calls `visit(row, col, entry)`.
template <class Visit>
void for_each_position(const Pattern& pattern, const Visit& visit) {
  visit_csr(pattern, [&](const auto& csr) {
    for (Index row = 0; row < csr.rows; ++row) {
      for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1]; ++entry)
        visit(row, Index{csr.columns[entry]}, entry);
    }
  });
}

/// The largest power of two up to `1 / size`, among the normal numbers.
template <class T>
T scale_for(double size) {
  constexpr std::uint64_t exponent = std::uint64_t{0x7ff} << 52;
  constexpr double least = std::numeric_limits<T>::min();
  const double inverse = 1 / std::clamp(size, least, 1 / least);
  return static_cast<T>(std::bit_cast<double>(std::bit_cast<std::uint64_t>(inverse) & exponent));
}

}  // namespace

template <class T>
Node first_row_not_finite(const Pattern& pattern, const T* values) {
  const Index entry =
      std::find_if(values, values + pattern.entries(), [](T x) { return !std::isfinite(x); }) -
      values;
  if (entry == pattern.entries()) return no_node;
  Node row = 0;
  while (pattern.end(row) <= entry) ++row;
  return row;
}

template <class T>
void find_norms(const Pattern& pattern, const T* values, std::span<double> of_rows,
                std::span<double> of_columns) {
  std::ranges::fill(of_rows, 0);
  std::ranges::fill(of_columns, 0);
  for_each_position(pattern, [&](Index row, Index col, Index entry) {
    of_rows[row] += std::abs(values[entry]);
    of_columns[col] += std::abs(values[entry]);
  });
  for (const std::span<double> norms : {of_rows, of_columns}) {
    for (double& norm : norms) norm = std::min(norm, std::numeric_limits<double>::max());
  }
}

template <class T>
void equilibrate_rows(std::span<const double> norms, std::span<T> scales) {
  std::ranges::transform(norms, scales.begin(), scale_for<T>);
}

template <class T>
void balance_rows(const Pattern& pattern, const T* values, std::span<T> scales) {
  constexpr int rounds = 60;
  constexpr double least = std::numeric_limits<T>::min();
  std::vector<double> rows(scales.size()), columns(scales.size());
  std::ranges::transform(scales, rows.begin(), [](double scale) { return 1 / scale; });
  for (int round = 0; round < rounds; ++round) {
    std::ranges::fill(columns, least);
    for_each_position(pattern, [&](Index row, Index col, Index entry) {
      columns[col] += std::abs(values[entry]) / rows[row];
    });
    std::ranges::fill(rows, 0);
    for_each_position(pattern, [&](Index row, Index col, Index entry) {
      rows[row] += std::abs(values[entry]) / columns[col];
    });
    for (double& norm : rows) norm = std::clamp(norm, least, 1 / least);
  }
  // The scaled matrix keeps its norms under 1.
  std::vector<double> norms(scales.size());
  find_norms(pattern, values, norms, columns);
  double largest = 0;
  for (std::size_t row = 0; row < rows.size(); ++row)
    largest = std::max(largest, norms[row] / rows[row]);
  for (double& norm : rows) norm *= largest;
  equilibrate_rows<T>(rows, scales);
}

template <class T>
void scale_rows(const Pattern& pattern, const T* values, std::span<const T> scales, T* scaled) {
  for_each_position(pattern, [&](Index row, Index /*col*/, Index entry) {
    scaled[entry] = values[entry] * scales[row];
  });
}

template Node first_row_not_finite(const Pattern&, const float*);
template Node first_row_not_finite(const Pattern&, const double*);
template void find_norms(const Pattern&, const float*, std::span<double>, std::span<double>);
template void find_norms(const Pattern&, const double*, std::span<double>, std::span<double>);
template void equilibrate_rows(std::span<const double>, std::span<float>);
template void equilibrate_rows(std::span<const double>, std::span<double>);
template void balance_rows(const Pattern&, const float*, std::span<float>);
template void balance_rows(const Pattern&, const double*, std::span<double>);
template void scale_rows(const Pattern&, const float*, std::span<const float>, float*);
template void scale_rows(const Pattern&, const double*, std::span<const double>, double*);

}  // namespace dsl::detail::direct
