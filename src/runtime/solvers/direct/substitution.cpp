// Up to four columns of a panel are applied in one pass over its rows.
#include "runtime/solvers/direct/substitution.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "support/index_arithmetic.hpp"
#include "support/parallel.hpp"

namespace dsl::detail::direct {
namespace {

/// One number, with the interface of `Wide`.
template <class T>
struct Single {
  using Vector = T;
  static constexpr Index lanes = 1;
  [[gnu::always_inline]] static T& at(T* data) { return *data; }
};

template <class T, Index Width>
class PanelSolver {
  using W = std::conditional_t<Width == 1, Single<T>, Wide<T>>;
  using Vector = typename W::Vector;
  static constexpr int vectors = Width / W::lanes;
  static constexpr Index ahead = 4096;

 public:
  [[gnu::always_inline]] PanelSolver(LowerTriangle<T> triangle, Node front, T* block)
      : panel_(triangle.panels[front]),
        rows_(triangle.structure.border_rows.data() + triangle.structure.border_offsets[front]),
        pivots_(triangle.structure.pivots(front)),
        border_(triangle.structure.border(front)),
        block_(block),
        own_(block + triangle.structure.first_pivot[front] * Width) {}

  [[gnu::always_inline]] void forward() const {
    Index col = 0;
    for (; col + 4 <= pivots_; col += 4) forward_columns<4>(col);
    if (pivots_ - col == 3) forward_columns<3>(col);
    if (pivots_ - col == 2) forward_columns<2>(col);
    if (pivots_ - col == 1) forward_columns<1>(col);
  }

  [[gnu::always_inline]] void backward() const {
    Index col = pivots_ / 4 * 4;
    if (pivots_ - col == 3) backward_columns<3>(col);
    if (pivots_ - col == 2) backward_columns<2>(col);
    if (pivots_ - col == 1) backward_columns<1>(col);
    for (col -= 4; col >= 0; col -= 4) backward_columns<4>(col);
  }

 private:
  /// Indexed by the front's rows, from the diagonal on.
  [[gnu::always_inline]] const T* column(Index col) const {
    return panel_ + panel_numbers(pivots_ + border_, col) - col;
  }

  /// Panels lie one after another, but short columns read side by side look like no stream to the
  /// processor. So each group asks for as many bytes as it has, further on.
  template <int Cols>
  [[gnu::always_inline]] void prefetch(Index first, Index distance) const {
    const auto start = reinterpret_cast<std::uintptr_t>(column(first) + first) + distance;
    const Index bytes = std::min<Index>(Cols * (pivots_ + border_ - first) * sizeof(T), ahead);
    for (Index at = 0; at < bytes; at += cache_line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be outside the panels
      __builtin_prefetch(reinterpret_cast<const void*>(start + at));
    }
  }

  template <int Cols>
  struct Group {
    [[gnu::always_inline]] void subtract_from(T* target, Index row) const {
      for (int v = 0; v < vectors; ++v) {
        Vector sum = values[0][v] * columns[0][row];
        for (int j = 1; j < Cols; ++j) sum += values[j][v] * columns[j][row];
        W::at(target + v * W::lanes) -= sum;
      }
    }

    [[gnu::always_inline]] void add(T* source, Index row) {
      for (int j = 0; j < Cols; ++j) {
        for (int v = 0; v < vectors; ++v)
          values[j][v] += W::at(source + v * W::lanes) * columns[j][row];
      }
    }

    const T* columns[Cols];
    Vector values[Cols][vectors];
  };

  template <int Cols>
  [[gnu::always_inline]] void forward_columns(Index first) const {
    prefetch<Cols>(first, ahead);
    Group<Cols> group;
#pragma GCC unroll 4
    for (int j = 0; j < Cols; ++j) {
      const Index col = first + j;
      group.columns[j] = column(col);
      for (int v = 0; v < vectors; ++v) {
        Vector rest = W::at(own_ + col * Width + v * W::lanes);
        for (int k = 0; k < j; ++k) rest -= group.values[k][v] * group.columns[k][col];
        group.values[j][v] = rest / group.columns[j][col];
        W::at(own_ + col * Width + v * W::lanes) = group.values[j][v];
      }
    }
    for (Index row = first + Cols; row < pivots_; ++row)
      group.subtract_from(own_ + row * Width, row);
    for (Index at = 0; at < border_; ++at)
      group.subtract_from(block_ + rows_[at] * Width, pivots_ + at);
  }

  template <int Cols>
  [[gnu::always_inline]] void backward_columns(Index first) const {
    prefetch<Cols>(first, -ahead);
    Group<Cols> group = {};
    for (int j = 0; j < Cols; ++j) group.columns[j] = column(first + j);
    for (Index at = border_ - 1; at >= 0; --at) group.add(block_ + rows_[at] * Width, pivots_ + at);
    for (Index row = pivots_ - 1; row >= first + Cols; --row) group.add(own_ + row * Width, row);
#pragma GCC unroll 4
    for (int j = Cols - 1; j >= 0; --j) {
      const Index col = first + j;
      for (int v = 0; v < vectors; ++v) {
        T* const target = own_ + col * Width + v * W::lanes;
        const Vector solved = (W::at(target) - group.values[j][v]) / group.columns[j][col];
        W::at(target) = solved;
        for (int k = 0; k < j; ++k) group.values[k][v] += solved * group.columns[k][col];
      }
    }
  }

  const T* panel_;
  const Node* rows_;
  Index pivots_, border_;
  T *block_, *own_;
};

template <class T, Index Width>
void solve_forward(LowerTriangle<T> triangle, const NodeRanges& fronts, T* block) {
  with_wide_vectors([&] {
    for (const auto [first, last] : fronts) {
      for (Node front = first; front < last; ++front)
        PanelSolver<T, Width>(triangle, front, block).forward();
    }
  });
}

template <class T, Index Width>
void solve_backward(LowerTriangle<T> triangle, const NodeRanges& fronts, T* block) {
  with_wide_vectors([&] {
    for (auto range = fronts.rbegin(); range != fronts.rend(); ++range) {
      for (Node front = range->last - 1; front >= range->first; --front)
        PanelSolver<T, Width>(triangle, front, block).backward();
    }
  });
}

template <class T, Index Width>
void substitute_block(LowerTriangle<T> first, LowerTriangle<T> second, const TreeParts& parts,
                      T* block) {
  const auto for_each_part = [&](const auto& body) {
    parallel_for_each(std::ssize(parts.below), threads_pay_from_work,
                      [&](Index part) { body(parts.below[part]); });
  };
  T* const ghosts = block + first.structure.first_pivot.back() * Width;
  const Index count = std::ssize(first.structure.ghosts);

  std::fill_n(ghosts, count * Width, T{0});
  for_each_part([&](const NodeRanges& part) { solve_forward<T, Width>(first, part, block); });
  for (Index ghost = 0; ghost < count; ++ghost) {
    T* const row = block + first.structure.ghosts[ghost] * Width;
    for (Index col = 0; col < Width; ++col) row[col] += ghosts[ghost * Width + col];
  }
  solve_forward<T, Width>(first, parts.top, block);

  solve_backward<T, Width>(second, parts.top, block);
  for (Index ghost = 0; ghost < count; ++ghost)
    std::copy_n(block + second.structure.ghosts[ghost] * Width, Width, ghosts + ghost * Width);
  for_each_part([&](const NodeRanges& part) { solve_backward<T, Width>(second, part, block); });
}

}  // namespace

template <class T>
void substitute(LowerTriangle<T> first, LowerTriangle<T> second, const TreeParts& parts, T* block,
                Index width) {
  with_block_width<T>(width, [&](auto constant) {
    substitute_block<T, decltype(constant)::value>(first, second, parts, block);
  });
}

template <class T>
double log_of_diagonal(LowerTriangle<T> triangle) {
  long double sum = 0;
  for_each_on_diagonal(triangle, [&](Node, double pivot) { sum += std::log(pivot); });
  return static_cast<double>(sum);
}

template void substitute(LowerTriangle<float>, LowerTriangle<float>, const TreeParts&, float*,
                         Index);
template void substitute(LowerTriangle<double>, LowerTriangle<double>, const TreeParts&, double*,
                         Index);
template double log_of_diagonal(LowerTriangle<float>);
template double log_of_diagonal(LowerTriangle<double>);

}  // namespace dsl::detail::direct
