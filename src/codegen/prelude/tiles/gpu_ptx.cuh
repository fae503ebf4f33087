// The instructions for tensor cores, which need sm_80. All 32 threads of a warp run them together.
// Below, g is the lane over 4 and t the remainder, and a register holds two neighbouring 16-bit
// numbers, the first in its low half. It includes nothing, so that the GPU bundle can probe it.
#pragma once

namespace dsl::detail::prelude {

struct Fragments {
  unsigned at[4];
};

// Lanes 8i to 8i + 7 name the 16-byte rows of the ith of four 8 x 8 matrices in shared memory.
// Register i gets the pair at (g, 2t) of that matrix, or of its transpose.
template <bool Transposed>
inline Fragments load_fragments(const void* row) {
  const unsigned address = unsigned(__cvta_generic_to_shared(row));
  Fragments x;
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x.at[0]), "=r"(x.at[1]), "=r"(x.at[2]), "=r"(x.at[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x.at[0]), "=r"(x.at[1]), "=r"(x.at[2]), "=r"(x.at[3])
                 : "r"(address)
                 : "memory");
  }
  return x;
}

// Adds a 16 x 16 matrix times a 16 x 8 one to `c`, which holds (g, 2t), (g, 2t + 1) and the same of
// row g + 8. `a` has the pairs at (g, 2t), (g + 8, 2t), (g, 2t + 8) and (g + 8, 2t + 8). `b` has
// those that go down from (2t, g) and (2t + 8, g).
template <bool IsHalf>
inline void multiply_fragments(float* c, const Fragments& a, const unsigned* b) {
  if constexpr (IsHalf) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b[0]), "r"(b[1]));
  } else {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b[0]), "r"(b[1]));
  }
}

template <bool IsHalf>
inline unsigned rounded_pair(float first, float second) {
  unsigned pair;
  if constexpr (IsHalf) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

// Two instructions in place of twenty, for a weight that will be rounded to 16 bits anyway.
inline float rough_exp(float x) {
  const float exponent = x * 1.44269504F;
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

}  // namespace dsl::detail::prelude
