// Operands on the GPU for tests that call its sparse solvers directly.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "fixtures/residuals.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/cuda/solvers/gpu_solvers.hpp"

namespace sparsefuse_test {

using WideMatrices = std::vector<WideMatrix>;

inline const dsl::detail::GpuQueue& gpu_queue() {
  return static_cast<const dsl::detail::GpuQueue&>(dsl::detail::cuda_backend(0).default_queue());
}

/// A batch with gaps between its elements, or for a sparse one between its matrices.
template <class T>
class GpuMatrices {
 public:
  static GpuMatrices dense(const WideMatrices& matrices) {
    const Index rows = matrices[0].rows, cols = matrices[0].cols;
    GpuMatrices made(matrices, {0, rows * (2 * cols + 1), 2 * cols + 1, 2});
    std::vector<T> values;
    for (const WideMatrix& matrix : matrices) {
      for (Index i = 0; i < rows; ++i, values.push_back(gap)) {
        for (Index j = 0; j < cols; ++j) values.insert(values.end(), {T(matrix(i, j)), gap});
      }
    }
    made.upload(values);
    return made;
  }

  /// It stores the positions at which any of the matrices is not 0.
  static GpuMatrices sparse(const WideMatrices& matrices) {
    const Index n = matrices[0].rows;
    std::vector<Index> places;
    for (Index at = 0; at < n * n; ++at) {
      if (std::ranges::any_of(matrices, [&](const auto& a) { return a(at / n, at % n) != 0; }))
        places.push_back(at);
    }
    const Index entries = std::ssize(places);
    const bool wide = dsl::detail::needs_wide_indices(n, entries);
    const dsl::detail::IndexArray offsets(n + 1, wide), columns(entries, wide);
    for (Index i = 0; i <= n; ++i)
      offsets.set(i, std::ranges::lower_bound(places, i * n) - places.begin());
    for (Index entry = 0; entry < entries; ++entry) columns.set(entry, places.begin()[entry] % n);

    GpuMatrices made(matrices, {0, entries + 1, 1, 0});
    made.pattern = std::make_shared<dsl::detail::Pattern>(n, n, offsets, columns);
    made.operand.pattern = made.pattern.get();
    std::vector<T> values;
    for (const WideMatrix& matrix : matrices) {
      for (const Index at : places) values.push_back(T(matrix(at / n, at % n)));
      values.push_back(gap);
    }
    made.upload(values);
    return made;
  }

  /// Of a dense batch, whose gaps must be as they were.
  WideMatrices read() const {
    const auto& [batch, rows, cols] = operand.shape;
    std::vector<T> values(static_cast<std::size_t>(batch * operand.layout.batch));
    gpu_queue().copy_to_host(values.data(), operand.data, std::ssize(values) * Index{sizeof(T)});
    WideMatrices matrices(static_cast<std::size_t>(batch), WideMatrix(rows, cols));
    const T* next = values.data();
    bool intact = true;
    for (WideMatrix& matrix : matrices) {
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < cols; ++j, next += 2) {
          matrix(i, j) = next[0];
          intact = intact && next[1] == gap;
        }
        intact = *next++ == gap && intact;
      }
    }
    EXPECT_TRUE(intact) << "something wrote between the elements";
    return matrices;
  }

  dsl::detail::BoundOperand operand;
  dsl::detail::PatternPtr pattern;

 private:
  static constexpr T gap = 12345;

  GpuMatrices(const WideMatrices& matrices, const dsl::detail::Layout& layout)
      : operand{nullptr,
                dsl::detail::dtype_of<T>,
                {std::ssize(matrices), matrices[0].rows, matrices[0].cols},
                layout} {}

  void upload(const std::vector<T>& values) {
    memory_ = gpu_queue().memory.upload(values.data(), std::ssize(values) * Index{sizeof(T)});
    operand.data = static_cast<std::byte*>(memory_.get());
  }

  std::shared_ptr<void> memory_;
};

/// Unsymmetric, with a diagonal that dominates both its rows and its columns. Its pattern is fixed.
inline WideMatrix dominant_matrix(Index n, Dice& dice) {
  WideMatrix a(n, n);
  for (Index i = 0; i < n; ++i) {
    for (const Index step : {1, 5, 6}) a(i, (i + step) % n) = dice.real();
    a(i, (i + 2 * n - 2) % n) = dice.real();
    a(i, i) = static_cast<float>(10 + dice.real());
  }
  return a;
}

inline WideMatrices random_sides(Index batch, Index rows, Index cols, Dice& dice) {
  WideMatrices sides;
  for (Index k = 0; k < batch; ++k) sides.push_back(WideMatrix::random(rows, cols, dice));
  return sides;
}

/// A batch of 1 serves all.
template <class T>
testing::AssertionResult solves_each(const WideMatrices& a, const WideMatrices& x,
                                     const WideMatrices& b, bool transposed = false) {
  return has_small_residuals(std::ssize(x), [&](Index member) {
    const auto k = static_cast<std::size_t>(member);
    const WideMatrix& matrix = a[k % a.size()];
    return scaled_residual<T>(transposed ? matrix.t() : matrix, x[k], b[k % b.size()]);
  });
}

}  // namespace sparsefuse_test
