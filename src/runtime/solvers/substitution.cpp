#include "runtime/solvers/substitution.hpp"

#include <algorithm>
#include <array>

#include "runtime/cpu/loops.hpp"
#include "runtime/patterns/csr.hpp"

namespace dsl::detail {
namespace {

/// So many right-hand sides share one pass over the matrix.
constexpr Index sides_at_once = 8;

/// One matrix, and `Width` columns of B and X. Every unknown is a sum in the order of the entries.
template <class T, class I, Index Width>
struct TriangularSystem {
  /// The entries of a row that lie strictly within the triangle, and its diagonal element.
  struct Row {
    Index first, last;
    T pivot;
  };

  Row row(Index i) const {
    const Index first = pattern.offsets[i], last = pattern.offsets[i + 1];
    // The search starts from the end that is the diagonal's if only the triangle is stored.
    if (upper) {
      Index at = first;
      while (at < last && pattern.columns[at] <= i) ++at;
      return {at, last, at > first && pattern.columns[at - 1] == i ? values[at - 1] : 0};
    }
    Index at = last;
    while (at > first && pattern.columns[at - 1] >= i) --at;
    return {first, at, at < last && pattern.columns[at] == i ? values[at] : 0};
  }

  T& unknown(Index i, Index side) const { return x[i * x_layout.row + side * x_layout.col]; }
  T given(Index i, Index side) const { return b[i * b_layout.row + side * b_layout.col]; }

  void solve_by_rows() const {
    for (Index step = 0; step < pattern.rows; ++step) {
      const Index i = upper ? pattern.rows - 1 - step : step;
      const auto [first, last, pivot] = row(i);
      std::array<T, Width> rest;
      for (Index side = 0; side < Width; ++side) rest[side] = given(i, side);
      // The nearest unknown was found last, so its term goes last.
      for (Index term = 0; term < last - first; ++term) {
        const Index at = upper ? last - 1 - term : first + term;
        for (Index side = 0; side < Width; ++side)
          rest[side] -= values[at] * unknown(pattern.columns[at], side);
      }
      // The next unknown waits for this one, and a division would double that wait.
      if (pivot != 1) {
        for (T& each : rest) each /= pivot;
      }
      for (Index side = 0; side < Width; ++side) unknown(i, side) = rest[side];
    }
  }

  void solve_transposed() const {
    for (Index i = 0; i < pattern.rows; ++i) {
      for (Index side = 0; side < Width; ++side) unknown(i, side) = given(i, side);
    }
    for (Index step = 0; step < pattern.rows; ++step) {
      const Index i = upper ? step : pattern.rows - 1 - step;
      const auto [first, last, pivot] = row(i);
      std::array<T, Width> found;
      for (Index side = 0; side < Width; ++side) found[side] = unknown(i, side) /= pivot;
      for (Index at = first; at < last; ++at) {
        for (Index side = 0; side < Width; ++side)
          unknown(pattern.columns[at], side) -= values[at] * found[side];
      }
    }
  }

  Csr<I> pattern;
  bool upper;
  const T *values, *b;
  T* x;
  Layout b_layout, x_layout;
};

class HostSubstitution final : public BoundStep {
 public:
  explicit HostSubstitution(const StepContext& context)
      : form_(context.form<SparseSubstitution>()),
        a_(context.operands[0]),
        b_(context.operands[1]),
        x_(context.operands[2]) {}

  void run() override {
    const Index groups = x_.shape.cols / sides_at_once;
    const Index jobs = groups + x_.shape.cols % sides_at_once;
    const double work = static_cast<double>(a_.pattern->entries() + a_.shape.rows) *
                        static_cast<double>(x_.shape.batch * x_.shape.cols);
    with_compute_type(x_.dtype, [&]<class T>(T) {
      visit_csr(*a_.pattern, [&](const auto& pattern) {
        parallel_for_each(x_.shape.batch * jobs, work, [&](Index index) {
          const Index member = index / jobs, job = index % jobs;
          if (job < groups) return solve<T, sides_at_once>(pattern, member, job * sides_at_once);
          solve<T, 1>(pattern, member, groups * sides_at_once + job - groups);
        });
      });
    });
  }

 private:
  template <class T, Index Width, class I>
  void solve(const Csr<I>& pattern, Index member, Index first_side) const {
    const TriangularSystem<T, I, Width> system{pattern,
                                               form_.upper,
                                               a_.as<T>() + a_.layout.at(member, 0, 0),
                                               b_.as<T>() + b_.layout.at(member, 0, first_side),
                                               x_.as<T>() + x_.layout.at(member, 0, first_side),
                                               b_.layout,
                                               x_.layout};
    form_.transposed ? system.solve_transposed() : system.solve_by_rows();
  }

  SparseSubstitution form_;
  const BoundOperand &a_, &b_, &x_;
};

}  // namespace

std::unique_ptr<BoundStep> bind_host_substitution(const StepContext& context) {
  return std::make_unique<HostSubstitution>(context);
}

}  // namespace dsl::detail
