// The one product that tile kernels have: lines of any matrix, times a panel of a strip's width.
#pragma once

#include "codegen/prelude/tiles/strip_lanes.hpp"

namespace dsl::detail::prelude {

template <class T>
struct MultiplyAdd {
  using Factor = T;
  using Total = T;
  static Vec<T> step(T a, Vec<T> b, Vec<T> sum) { return math::fma(a - Vec<T>{}, b, sum); }
};

#if defined(__AVX512BF16__)
inline constexpr bool has_paired_dots = true;
#else
inline constexpr bool has_paired_dots = false;
#endif

// Each factor is two bfloat16s, whose products are exact in a float.
struct PairedMultiplyAdd {
  using Factor = unsigned;
  using Total = float;
  static Vec<float> step(unsigned a, Vec<unsigned> b, Vec<float> sum) {
    const Vec<unsigned> pairs = a - Vec<unsigned>{};
#if defined(__AVX512BF16__) && defined(SPARSEFUSE_MASKS_512)
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(pairs), "v"(b));
    return sum;
#else
    using V = Vec<float>;
    sum = math::fma((V)(pairs >> 16 << 16), (V)(b >> 16 << 16), sum);
    return math::fma((V)(pairs << 16), (V)(b << 16), sum);
#endif
  }
};

// A matrix with a stride of 1 along its rows, or else down its columns.
template <class T, bool ByRows>
struct Lines {
  const T& operator()(long i, long j) const {
    return ByRows ? data[i * pitch + j] : data[j * pitch + i];
  }
  Lines from_row(long i) const { return {&(*this)(i, 0), pitch}; }
  Lines<T, !ByRows> transposed() const { return {data, pitch}; }

  const T* data;
  long pitch;
};

// `Rows` of the product, two vectors wide, which stay in registers.
template <class Step, int Rows, bool ByRows, class T = typename Step::Total>
[[gnu::always_inline]] inline void multiply_block(Lines<typename Step::Factor, ByRows> a,
                                                  long terms, const typename Step::Factor* panel,
                                                  const T* kept, T* out) {
  using Panel = Vec<typename Step::Factor>;
  Vec<T> sums[Rows][2] = {};
  for (long k = 0; k < terms; ++k, panel += strip_rows) {
    const Panel left = ((const Panel*)panel)[0], right = ((const Panel*)panel)[1];
#pragma GCC unroll 16
    for (int i = 0; i < Rows; ++i) {
      sums[i][0] = Step::step(a(i, k), left, sums[i][0]);
      sums[i][1] = Step::step(a(i, k), right, sums[i][1]);
    }
  }
#pragma GCC unroll 32
  for (int n = 0; n < 2 * Rows; ++n) {
    Vec<T>& to = ((Vec<T>*)(out + n / 2 * strip_rows))[n % 2];
    to =
        kept ? math::fma(to, ((const Vec<T>*)kept)[n % 2], sums[n / 2][n % 2]) : sums[n / 2][n % 2];
  }
}

// out = a * panel, plus what it held times `kept`, which is null or has a factor for each lane. The
// terms are summed from 0, so a long sum is one of short sums.
template <class Step, bool ByRows, class T = typename Step::Total>
[[gnu::noinline]] void multiply_panel(Lines<typename Step::Factor, ByRows> a, long rows, long terms,
                                      const typename Step::Factor* panel, const T* kept, T* out) {
  constexpr int most = vector_bytes == 64 ? 8 : 6;  // of 32 registers, or 16
  for (int lane = 0; lane < strip_rows; lane += 2 * width<T>) {
    const T* const scale = kept ? kept + lane : nullptr;
    long i = 0;
    for (; i + most <= rows; i += most)
      multiply_block<Step, most>(a.from_row(i), terms, panel + lane, scale,
                                 out + i * strip_rows + lane);
    for (; i + 4 <= rows; i += 4)
      multiply_block<Step, 4>(a.from_row(i), terms, panel + lane, scale,
                              out + i * strip_rows + lane);
    for (; i < rows; ++i)
      multiply_block<Step, 1>(a.from_row(i), terms, panel + lane, scale,
                              out + i * strip_rows + lane);
  }
}

}  // namespace dsl::detail::prelude
