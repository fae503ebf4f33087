#include "solvers/preconditioners/smooth_shape.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/patterns/csr.hpp"

namespace dsl::detail {
namespace {

/// A row, over its diagonal element: the couplings that pull its unknown towards others, weighted
/// by their values, and those that push it away.
struct Pulls {
  double towards = 0, away = 0;
};

template <class I, class Value>
Pulls pulls_on(const Csr<I>& pattern, std::span<const double> values, Index i, const Value& value) {
  double diagonal = 0, below = 0, above = 0;
  for (Index at = pattern.offsets[i]; at < pattern.offsets[i + 1]; ++at) {
    if (pattern.columns[at] == i) {
      diagonal = values[at];
    } else {
      const double term = values[at] * value(pattern.columns[at]);
      below += std::min(term, 0.0);
      above += std::max(term, 0.0);
    }
  }
  if (diagonal == 0 || !std::isfinite(diagonal + below + above)) return {};
  return diagonal > 0 ? Pulls{-below / diagonal, above / diagonal}
                      : Pulls{-above / diagonal, below / diagonal};
}

/// In plain diffusion, no row's couplings outweigh its diagonal.
template <class I>
bool is_scaled_diffusion(const Csr<I>& pattern, std::span<const double> values) {
  Index outweighed = 0, pushed = 0;
  for (Index i = 0; i < pattern.rows; ++i) {
    const Pulls pulls = pulls_on(pattern, values, i, [](Index) { return 1.0; });
    outweighed += pulls.towards - pulls.away > 1.001 ? 1 : 0;
    pushed += pulls.away > pulls.towards / 4 ? 1 : 0;
  }
  return outweighed > pattern.rows / 20 && pushed < pattern.rows / 4;
}

/// By sweeps of Gauss and Seidel, there and back.
template <class I>
std::vector<double> relaxed_ones(const Csr<I>& pattern, std::span<const double> values) {
  constexpr int sweeps = 16;
  std::vector<double> shape(pattern.rows, 1);
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (Index step = 0; step < pattern.rows; ++step) {
      const Index i = sweep % 2 == 0 ? step : pattern.rows - 1 - step;
      const Pulls pulls = pulls_on(pattern, values, i, [&](Index j) { return shape[j]; });
      shape[i] = std::clamp(pulls.towards - pulls.away, shape[i] / 4, shape[i] * 4);
    }
  }
  return shape;
}

}  // namespace

std::vector<double> smooth_shape(const HostMatrix& a) {
  return visit_csr(a.pattern(), [&](const auto& pattern) {
    return is_scaled_diffusion(pattern, a.values()) ? relaxed_ones(pattern, a.values())
                                                    : std::vector<double>();
  });
}

}  // namespace dsl::detail
