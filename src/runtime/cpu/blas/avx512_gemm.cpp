// A panel of b, four vectors wide, is packed on the stack. Strips of six rows of a are then read in
// place, and their 24 vectors of sums stay in registers.
#include "runtime/cpu/blas/avx512_gemm.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "codegen/prelude/transposes.hpp"
#include "support/environment.hpp"
#include "support/index_arithmetic.hpp"
#include "support/parallel.hpp"

/// It is null with another BLAS.
extern "C" [[gnu::weak]] char* openblas_get_corename();

namespace dsl::detail {
namespace {

template <class T>
struct Zmm;

template <>
struct Zmm<float> {
  using Vector [[gnu::vector_size(64)]] = float;
  [[gnu::target("avx512f")]] static void add_product(Vector& sum, float x, const Vector& y) {
    sum = _mm512_fmadd_ps(_mm512_set1_ps(x), y, sum);
  }
};

template <>
struct Zmm<double> {
  using Vector [[gnu::vector_size(64)]] = double;
  [[gnu::target("avx512f")]] static void add_product(Vector& sum, double x, const Vector& y) {
    sum = _mm512_fmadd_pd(_mm512_set1_pd(x), y, sum);
  }
};

template <class T>
class GemmPanel {
  using Vector = typename Zmm<T>::Vector;
  static constexpr Index lanes = sizeof(Vector) / sizeof(T), vectors = 4;

 public:
  static constexpr Index most_terms = 384, most_cols = vectors * lanes, strip_rows = 6;

  /// Sets c to a b, or adds that to it. `b` must fit the panel.
  [[gnu::target("avx512f"), gnu::flatten]] void multiply(BlasMatrix<T> a, BlasMatrix<T> b,
                                                         BlasMatrix<T> c, bool adds) {
    pack(b);
    for (Index top = 0; top < a.rows; top += strip_rows) {
      const Index rows = std::min(strip_rows, a.rows - top);
      multiply_strip(a.some_rows(top, rows), c.some_rows(top, rows), adds);
    }
  }

 private:
  [[gnu::target("avx512f")]] void pack(BlasMatrix<T> b) {
    Index k = 0;
    if (b.cols == most_cols && b.col_stride == 1) {
      for (; k < b.rows; ++k) std::memcpy(packed_[k], b.data + k * b.row_stride, sizeof *packed_);
    } else if (b.cols == most_cols && b.row_stride == 1) {
      k = b.rows / lanes * lanes;
      pack_transposed(b.some_rows(0, k));
    }
    for (; k < b.rows; ++k) {
      T row[most_cols] = {};
      for (Index j = 0; j < b.cols; ++j) row[j] = b.data[k * b.row_stride + j * b.col_stride];
      std::memcpy(packed_[k], row, sizeof row);
    }
  }

  [[gnu::target("avx512f")]] void pack_transposed(BlasMatrix<T> b) {
    for (Index v = 0; v < vectors; ++v) {
      for (Index k = 0; k < b.rows; k += lanes) {
        Vector square[lanes];
#pragma GCC unroll 16
        for (Index l = 0; l < lanes; ++l)
          std::memcpy(&square[l], b.data + (v * lanes + l) * b.col_stride + k, sizeof(Vector));
        prelude::transpose_vectors(square);
#pragma GCC unroll 16
        for (Index l = 0; l < lanes; ++l) packed_[k + l][v] = square[l];
      }
    }
  }

  [[gnu::target("avx512f")]] void multiply_strip(BlasMatrix<T> a, BlasMatrix<T> c,
                                                 bool adds) const {
    std::array<const T*, strip_rows> left{};  // a short strip repeats its last row
    for (Index r = 0; r < strip_rows; ++r) {
      const Index row = std::min<Index>(r, a.rows - 1);
      left[r] = a.data + row * a.row_stride;
      for (Index v = 0; v * lanes < c.cols; ++v)
        __builtin_prefetch(c.data + row * c.row_stride + v * lanes, 1);
    }

    Vector sums[strip_rows][vectors] = {};
    for (Index k = 0; k < a.cols; ++k) {
#pragma GCC unroll 6
      for (Index r = 0; r < strip_rows; ++r) {
#pragma GCC unroll 4
        for (Index v = 0; v < vectors; ++v)
          Zmm<T>::add_product(sums[r][v], left[r][k], packed_[k][v]);
      }
    }

#pragma GCC unroll 6
    for (Index r = 0; r < strip_rows; ++r) {
#pragma GCC unroll 4
      for (Index v = 0; v < vectors; ++v) {
        if (r < c.rows && v * lanes < c.cols)
          store(sums[r][v], c.data + r * c.row_stride + v * lanes, c.cols - v * lanes, adds);
      }
    }
  }

  [[gnu::target("avx512f")]] static void store(const Vector& sum, T* to, Index room, bool adds) {
    const auto mask = static_cast<__mmask16>((1 << std::min(room, lanes)) - 1);
    if constexpr (lanes == 16) {
      _mm512_mask_storeu_ps(to, mask, adds ? sum + _mm512_maskz_loadu_ps(mask, to) : sum);
    } else {
      _mm512_mask_storeu_pd(to, mask, adds ? sum + _mm512_maskz_loadu_pd(mask, to) : sum);
    }
  }

  alignas(sizeof(Vector)) Vector packed_[most_terms][vectors];
};

/// A task is a panel's columns in a block of rows. Each element's terms are added in one order,
/// however the tasks are cut.
template <class T>
void multiply_by_panels(BlasMatrix<T> a, BlasMatrix<T> b, BlasMatrix<T> c) {
  using Panel = GemmPanel<T>;
  constexpr Index most_block_rows = 384;
  const Index panels = ceil_div(c.cols, Panel::most_cols);
  const Index wanted_blocks =
      std::max(ceil_div(c.rows, most_block_rows), ceil_div(Index{4} * num_threads(), panels));
  const Index block_rows = ceil_div(c.rows, wanted_blocks * Panel::strip_rows) * Panel::strip_rows;
  const double work = static_cast<double>(c.rows) * c.cols * a.cols / 8;

  parallel_for_each(ceil_div(c.rows, block_rows) * panels, work, [&](Index task) {
    const Index top = task / panels * block_rows, rows = std::min(block_rows, c.rows - top);
    const Index left = task % panels * Panel::most_cols,
                cols = std::min(Panel::most_cols, c.cols - left);
    Panel panel;
    for (Index first = 0; first < a.cols; first += Panel::most_terms) {
      const Index terms = std::min(Panel::most_terms, a.cols - first);
      panel.multiply(a.some_rows(top, rows).some_cols(first, terms),
                     b.some_rows(first, terms).some_cols(left, cols),
                     c.some_rows(top, rows).some_cols(left, cols), first > 0);
    }
  });
}

}  // namespace

/// It lists OpenBLAS's narrow kernels, so that any that a later release adds are trusted.
bool blas_overlooks_avx512() {
  if (!__builtin_cpu_supports("avx512f") || openblas_get_corename == nullptr) return false;
  const std::string architecture = environment("SPARSEFUSE_CPU_ARCH");
  if (!architecture.empty() && architecture != "native") return false;
  return std::ranges::any_of(
      std::array{"Prescott", "Barcelona", "Nehalem", "Sandybridge", "Haswell", "Zen"},
      [chosen = openblas_get_corename()](const char* name) {
        return strcasecmp(name, chosen) == 0;
      });
}

void avx512_gemm(BlasMatrix<float> a, BlasMatrix<float> b, BlasMatrix<float> c) {
  multiply_by_panels(a, b, c);
}

void avx512_gemm(BlasMatrix<double> a, BlasMatrix<double> b, BlasMatrix<double> c) {
  multiply_by_panels(a, b, c);
}

}  // namespace dsl::detail
#endif
