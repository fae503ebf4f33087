#include "runtime/solvers/direct/sparse_lu.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "runtime/patterns/csr.hpp"
#include "runtime/solvers/direct/scaling.hpp"

namespace dsl::detail::direct {

/// Solves for a block of columns, each of which is refined until its own backward error is small,
/// or stops falling. That error is the largest of |residual| / (the equation's norm * max |x|).
template <class T>
template <Index Width>
class SparseLu<T>::Refinement {
 public:
  Refinement(const SparseLu& lu, const FactorPlan& plan, bool transposed, std::byte* workspace)
      : lu_(lu),
        plan_(plan),
        transposed_(transposed),
        n_(plan.tree.size()),
        residual_(reinterpret_cast<double*>(workspace)),
        solution_(reinterpret_cast<T*>(residual_ + n_ * Width)),
        block_(solution_ + n_ * Width) {}

  void solve(StridedMatrix<T> b, StridedMatrix<T> x) {
    constexpr int most_steps = 8;
    constexpr double small_enough = 2 * std::numeric_limits<T>::epsilon();
    Columns errors;
    errors.fill(std::numeric_limits<double>::infinity());
    active_.fill(true);
    std::fill_n(solution_, n_ * Width, T{0});
    load(b);
    for (int step = 0; step < most_steps && std::ranges::count(active_, true) > 0; ++step) {
      correct();
      load(b);
      subtract_product();
      const Columns now = backward_errors();
      for (Index col = 0; col < Width; ++col)
        active_[col] = active_[col] && now[col] > small_enough && now[col] < errors[col] / 2;
      errors = now;
    }
    for_each_row([&](Index row) {
      for (Index col = 0; col < x.cols; ++col) x(row, col) = solution_[row * Width + col];
    });
  }

 private:
  using Columns = std::array<double, Width>;

  template <class Body>
  void for_each_row(const Body& body) const {
    parallel_for_each(n_, static_cast<double>(n_ * Width), body);
  }

  void load(StridedMatrix<T> b) {
    for_each_row([&](Index row) {
      for (Index col = 0; col < Width; ++col)
        residual_[row * Width + col] = col < b.cols ? b(row, col) : 0;
    });
  }

  void correct() {
    const PivotedTriangle<T>& first = transposed_ ? lu_.factors_.upper : lu_.factors_.lower;
    const PivotedTriangle<T>& second = transposed_ ? lu_.factors_.lower : lu_.factors_.upper;
    for_each_row([&](Index pivot) {
      const Index row = first.order[pivot];
      const double scale = transposed_ ? 1 : lu_.row_scales_[row];
      for (Index col = 0; col < Width; ++col)
        block_[pivot * Width + col] = static_cast<T>(residual_[row * Width + col] * scale);
    });
    substitute(first.view(), second.view(), plan_.tree.solve_parts, block_, Width);
    for_each_row([&](Index pivot) {
      const Index row = second.order[pivot];
      const T scale = transposed_ ? lu_.row_scales_[row] : 1;
      for (Index col = 0; col < Width; ++col)
        solution_[row * Width + col] += active_[col] ? block_[pivot * Width + col] * scale : 0;
    });
  }

  void subtract_product() {
    visit_csr(plan_.pattern, [&](const auto& csr) {
      const auto subtract_row = [&](Index row) {
        for (Index entry = csr.offsets[row]; entry < csr.offsets[row + 1]; ++entry) {
          const Index other = csr.columns[entry];
          double* const to = residual_ + (transposed_ ? other : row) * Width;
          const T* const from = solution_ + (transposed_ ? row : other) * Width;
          const double value = lu_.values_[entry];
#pragma omp simd
          for (Index col = 0; col < Width; ++col) to[col] -= value * from[col];
        }
      };
      if (!transposed_) return for_each_row(subtract_row);
      for (Index row = 0; row < n_; ++row) subtract_row(row);
    });
  }

  Columns backward_errors() const {
    const std::vector<double>& norms = transposed_ ? lu_.column_norms_ : lu_.row_norms_;
    Columns errors = {}, sizes = {};
    for (Index row = 0; row < n_; ++row) {
      for (Index col = 0; col < Width; ++col) {
        errors[col] = std::max(errors[col], std::abs(residual_[row * Width + col]) / norms[row]);
        sizes[col] = std::max<double>(sizes[col], std::abs(solution_[row * Width + col]));
      }
    }
    for (Index col = 0; col < Width; ++col)
      errors[col] = sizes[col] > 0 ? errors[col] / sizes[col] : 0;
    return errors;
  }

  const SparseLu& lu_;
  const FactorPlan& plan_;
  bool transposed_;
  Index n_;
  double* residual_;
  T *solution_, *block_;
  std::array<bool, Width> active_ = {};
};

template <class T>
Index SparseLu<T>::Workspace::bytes_for(const FactorPlan& plan) {
  return saturating_sum(LuFronts<T>::bytes_for(plan), plan.pattern.entries() * Index{sizeof(T)});
}

template <class T>
SparseLu<T>::Workspace::Workspace(const FactorPlan& plan) : fronts(plan) {
  scaled.reserve(plan.pattern.entries(), plan.account);
}

template <class T>
Index SparseLu<T>::extra_bytes(const FactorPlan& plan) {
  return 2 * PivotedTriangle<T>::bytes_for(plan.tree) + plan.pattern.entries() * Index{sizeof(T)} +
         plan.tree.size() * Index{sizeof(T) + 2 * sizeof(double)};
}

template <class T>
Index SparseLu<T>::solve_bytes(const FrontTree& tree, Index width) {
  return width * (tree.size() * Index{sizeof(double) + 2 * sizeof(T)} +
                  std::ssize(tree.structure.ghosts) * Index{sizeof(T)});
}

template <class T>
SparseLu<T>::SparseLu(const FactorPlan& plan)
    : factors_(plan),
      values_(plan.pattern.entries()),
      row_scales_(plan.tree.size()),
      row_norms_(plan.tree.size()),
      column_norms_(plan.tree.size()) {
  plan.account.add(extra_bytes(plan));
}

template <class T>
int SparseLu<T>::factor(const FactorPlan& plan, const T* values, Workspace& workspace) {
  const auto factor_scaled = [&](bool patient) {
    scale_rows<T>(plan.pattern, values, row_scales_, workspace.scaled.data());
    return workspace.fronts.factor(workspace.scaled.data(), patient, factors_);
  };
  std::copy_n(values, values_.size(), values_.begin());
  find_norms(plan.pattern, values, row_norms_, column_norms_);
  if (const auto zeros = std::ranges::find(row_norms_, 0.0); zeros != row_norms_.end())
    return static_cast<int>(zeros - row_norms_.begin()) + 1;
  equilibrate_rows<T>(row_norms_, row_scales_);
  if (const int code = factor_scaled(false); code != LuFronts<T>::too_many_delays) return code;
  balance_rows<T>(plan.pattern, values, row_scales_);
  return factor_scaled(true);
}

template <class T>
void SparseLu<T>::solve(const FactorPlan& plan, StridedMatrix<T> b, StridedMatrix<T> x,
                        bool transposed, std::byte* workspace) const {
  with_block_width<T>(block_width<T>(x.cols), [&](auto width) {
    Refinement<decltype(width)::value>(*this, plan, transposed, workspace).solve(b, x);
  });
}

template <class T>
double SparseLu<T>::logdet(const FactorPlan& /*plan*/) const {
  Index exponents = 0;
  for (const T scale : row_scales_) exponents += std::ilogb(scale);
  return log_of_diagonal(factors_.upper.view()) -
         static_cast<double>(exponents) * std::numbers::ln2;
}

template class SparseLu<float>;
template class SparseLu<double>;

}  // namespace dsl::detail::direct
