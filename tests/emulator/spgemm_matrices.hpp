// The emulated SpGEMM's matrices: how they are read, multiplied and written.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "emulator/device_memory.hpp"
#include "emulator/sparse_product.hpp"

namespace sparsefuse_test::emulator {

struct HostCsr {
  std::int64_t rows() const { return std::ssize(offsets) - 1; }

  std::int64_t cols = 0;
  std::vector<std::int64_t> offsets{0}, columns;
  std::vector<double> values;
};

inline bool same_pattern(const HostCsr& a, const HostCsr& b) {
  return a.offsets == b.offsets && a.columns == b.columns;
}

/// The offsets, columns and values. Throws a `Violation` unless they are aligned device memory.
std::array<Bytes, 3> csr_arrays(const CsrMatrix& matrix);
/// Throws a `Violation` unless the rows are in range, sorted and free of duplicates.
HostCsr read_sorted(const CsrMatrix& matrix);
/// Writes no more entries than `to` says it has.
void write_csr(const HostCsr& from, const CsrMatrix& to);

std::int64_t intermediate_products(const HostCsr& a, const HostCsr& b);
/// Entries that cancel stay stored.
HostCsr scaled_product(double alpha, const HostCsr& a, const HostCsr& b);

}  // namespace sparsefuse_test::emulator
