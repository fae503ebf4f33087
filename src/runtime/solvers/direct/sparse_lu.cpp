#include "runtime/solvers/direct/sparse_lu.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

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
      transposed_ ? correct_transposed(b) : correct(b);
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

  /// Calls `visit(column, value)`.
  template <class Visit>
  void for_each_entry(Index row, const Visit& visit) const {
    const Pattern& pattern = plan_.pattern;
    pattern.columns().visit([&](const auto* columns) {
      for (Index entry = pattern.begin(row), end = pattern.end(row); entry < end; ++entry)
        visit(columns[entry], lu_.values_[entry]);
    });
  }

  void load(StridedMatrix<T> b) {
    for_each_row([&](Index row) {
      for (Index col = 0; col < Width; ++col)
        residual_[row * Width + col] = col < b.cols ? b(row, col) : 0;
    });
  }

  /// These two start from the solution's residual, and leave the new one.
  void correct(StridedMatrix<T> b) {
    const Singletons& singletons = plan_.tree.singletons;
    for (const Singletons::Pivot& pivot : singletons.first) solve_row(pivot, b);
    if (!singletons.first.empty()) find_residual(b);
    correct_core();
    for (const Singletons::Pivot& pivot : singletons.last) solve_row(pivot, b);
    find_residual(b);
  }

  void correct_transposed(StridedMatrix<T> b) {
    const Singletons& singletons = plan_.tree.singletons;
    const auto solve_columns = [&](const std::vector<Singletons::Pivot>& pivots) {
      for (Index at = std::ssize(pivots) - 1; at >= 0; --at) solve_column(pivots[at]);
    };
    solve_columns(singletons.last);
    correct_core();
    find_residual(b);
    if (singletons.first.empty()) return;
    solve_columns(singletons.first);
    find_residual(b);
  }

  Columns residual_of(Index row, StridedMatrix<T> b) const {
    Columns rest = {};
    for (Index col = 0; col < b.cols; ++col) rest[col] = b(row, col);
    for_each_entry(row, [&](Index unknown, double value) {
#pragma omp simd
      for (Index col = 0; col < Width; ++col) rest[col] -= value * solution_[unknown * Width + col];
    });
    return rest;
  }

  /// Takes multiples of a row of the matrix from a transposed system's residual.
  void subtract_row(Index row, const T* weights) {
    for_each_entry(row, [&](Index equation, double value) {
#pragma omp simd
      for (Index col = 0; col < Width; ++col)
        residual_[equation * Width + col] -= value * weights[col];
    });
  }

  void solve_row(const Singletons::Pivot& pivot, StridedMatrix<T> b) {
    const Columns rest = residual_of(pivot.row, b);
    for (Index col = 0; col < Width; ++col) {
      solution_[pivot.col * Width + col] +=
          active_[col] ? static_cast<T>(rest[col] / lu_.values_[pivot.entry]) : 0;
    }
  }

  void solve_column(const Singletons::Pivot& pivot) {
    std::array<T, Width> change;
    for (Index col = 0; col < Width; ++col) {
      const double rest = active_[col] ? residual_[pivot.col * Width + col] : 0;
      change[col] = static_cast<T>(rest / lu_.values_[pivot.entry]);
      solution_[pivot.row * Width + col] += change[col];
    }
    subtract_row(pivot.row, change.data());
  }

  void correct_core() {
    const Singletons& singletons = plan_.tree.singletons;
    const auto scale_of = [&](Index row) {
      return singletons.has_row(row) ? 0 : lu_.row_scales_[row];
    };
    const PivotedTriangle<T>& first = transposed_ ? lu_.factors_.upper : lu_.factors_.lower;
    const PivotedTriangle<T>& second = transposed_ ? lu_.factors_.lower : lu_.factors_.upper;
    for_each_row([&](Index pivot) {
      const Index row = first.order[pivot];
      const double scale = transposed_ ? 1 : scale_of(row);
      for (Index col = 0; col < Width; ++col)
        block_[pivot * Width + col] = static_cast<T>(residual_[row * Width + col] * scale);
    });
    substitute(first.view(), second.view(), plan_.tree.solve_parts, block_, Width);
    for_each_row([&](Index pivot) {
      const Index row = second.order[pivot];
      const T scale = transposed_ ? scale_of(row) : 1;
      for (Index col = 0; col < Width; ++col)
        solution_[row * Width + col] += active_[col] ? block_[pivot * Width + col] * scale : 0;
    });
  }

  void find_residual(StridedMatrix<T> b) {
    if (!transposed_) {
      return for_each_row(
          [&](Index row) { std::ranges::copy(residual_of(row, b), residual_ + row * Width); });
    }
    load(b);
    for (Index row = 0; row < n_; ++row) subtract_row(row, solution_ + row * Width);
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
  std::copy_n(values, values_.size(), values_.begin());
  find_norms(plan.pattern, values, row_norms_, column_norms_);
  if (const auto zeros = std::ranges::find(row_norms_, 0.0); zeros != row_norms_.end())
    return static_cast<int>(zeros - row_norms_.begin()) + 1;
  equilibrate_rows<T>(row_norms_, row_scales_);
  for (LuStrategy strategy;;) {
    scale_rows<T>(plan.pattern, values, row_scales_, workspace.scaled.data());
    const int code = workspace.fronts.factor(workspace.scaled.data(), strategy, factors_);
    if (code == LuFronts<T>::too_many_delays) {
      balance_rows<T>(plan.pattern, values, row_scales_);
      strategy.bears_delays = true;
    } else if (code == LuFronts<T>::too_much_growth) {
      strategy.pivoting = Pivoting::rook;
    } else {
      return code;
    }
  }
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
