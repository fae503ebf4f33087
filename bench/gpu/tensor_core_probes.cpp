// Checks which thread holds which element for `ldmatrix` and `mma`, as tile kernels assume.
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include "probe.hpp"
#include "vendor.hpp"

namespace bundle {
namespace {

using Square = std::array<std::array<float, 16>, 16>;

const Kernels& tensor_core_kernels() {
  static const Kernels compiled("kernels/tensor_cores.cu");
  return compiled;
}

bool loads_pairs(bool transposed) {
  const DeviceArray registers(std::vector<unsigned>(128));
  tensor_core_kernels().launch("load_numbered", 1, 32, registers.data(), int{transposed});
  std::vector<unsigned> expected;
  for (unsigned lane = 0; lane < 32; ++lane) {
    const unsigned g = lane / 4, t = lane % 4;
    for (unsigned matrix = 0; matrix < 4; ++matrix) {
      const unsigned first = 64 * matrix + (transposed ? 16 * t + g : 8 * g + 2 * t);
      expected.push_back(first | (first + (transposed ? 8 : 1)) << 16);
    }
  }
  return registers.read() == expected;
}

bool packs_first_low() {
  const DeviceArray pairs(std::vector<unsigned>(2));
  tensor_core_kernels().launch("pack_one_and_two", 1, 1, pairs.data());
  return pairs.read() == std::vector<unsigned>{0x40003c00, 0x40003f80};
}

template <class Element>
Square square_of(Element element) {
  Square square{};
  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < 16; ++j) square[i][j] = static_cast<float>(element(i, j));
  }
  return square;
}

/// `start` plus the dots of the rows of `left` with the first 8 rows of `right`.
Square dots_on_tensor_cores(const Square& left, const Square& right, float start, bool is_half) {
  std::vector<float> a, b;
  for (int lane = 0; lane < 32; ++lane) {
    const int g = lane / 4, k = lane % 4 * 2;
    for (int i = 0; i < 8; ++i) a.push_back(left[g + i / 2 % 2 * 8][k + i % 2 + i / 4 * 8]);
    for (int i = 0; i < 4; ++i) b.push_back(right[g][k + i % 2 + i / 2 * 8]);
  }
  const DeviceArray A(a), B(b), C(std::vector<float>(128, start));
  tensor_core_kernels().launch("multiply", 1, 32, A.data(), B.data(), C.data(), int{is_half});
  Square dots{};
  for (std::size_t n = 0; const float sum : C.read()) {
    dots[n / 16 + n % 4 / 2 * 8][n / 4 % 4 * 2 + n % 2] = sum;
    ++n;
  }
  return dots;
}

bool multiplies_integers(bool is_half) {
  const Square left = square_of([](int i, int k) { return 16 * i + k - 128; }),
               right = square_of([](int j, int k) { return (37 * j + 11 * k * k) % 101 - 50; });
  const Square expected = square_of([&](int i, int j) {
    float sum = 7;
    for (int k = 0; k < 16; ++k) sum += left[i][k] * right[j][k];
    return j < 8 ? sum : 0;
  });
  return dots_on_tensor_cores(left, right, 7, is_half) == expected;
}

/// The gradient of a maximum finds it again in the tiles of the transposed matrix.
bool dots_commute(bool is_half) {
  const Square x = square_of([](int i, int k) { return std::ldexp(std::sin(i + 3 * k), k - 8); }),
               y = square_of([](int j, int k) { return std::cos(5 * j + k); });
  const Square xy = dots_on_tensor_cores(x, y, 0.1F, is_half),
               yx = dots_on_tensor_cores(y, x, 0.1F, is_half);
  return square_of([&](int i, int j) { return i < 8 ? xy[i][j] : 0; }) ==
         square_of([&](int i, int j) { return j < 8 ? yx[j][i] : 0; });
}

}  // namespace

std::vector<Probe> tensor_core_probes() {
  if (card().major < 8) return {};
  return {{"ldmatrix gives each lane the pair at (g, 2t)", [] { return loads_pairs(false); }},
          {"ldmatrix.trans gives it that of the transpose", [] { return loads_pairs(true); }},
          {"cvt packs its last operand into the low half", packs_first_low},
          {"mma has the assumed layout for half", [] { return multiplies_integers(true); }},
          {"mma has the assumed layout for bfloat16", [] { return multiplies_integers(false); }},
          {"mma gives the same bits with its operands swapped",
           [] { return dots_commute(true) && dots_commute(false); }}};
}

}  // namespace bundle
