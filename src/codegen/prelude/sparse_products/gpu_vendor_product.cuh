// The kernels around cusparseSpGEMM, which multiplies in double.
#pragma once

#include "codegen/prelude/sparse_products/gpu_product.cuh"

namespace dsl::detail::prelude {

template <class T>
inline void widen_values(const VendorProductArguments& args) {
  for (long n = team_number<Single>(); n < args.ours.entries; n += team_count<Single>())
    args.values[n] = ((const T*)args.ours.at.data)[n];
}

// Objects unless the vendor's pattern is ours. Its `double` values are in their place already.
template <class T, class I>
inline void adopt_values(const VendorProductArguments& args) {
  const Csr<T, I> ours(args.ours, 0);
  bool differs = false;
  for (long n = team_number<Single>(); n <= args.ours.rows; n += team_count<Single>())
    differs |= ours.offsets[n] != ((const I*)args.offsets)[n];
  for (long n = team_number<Single>(); n < args.ours.entries; n += team_count<Single>()) {
    differs |= ours.columns[n] != ((const I*)args.columns)[n];
    if constexpr (sizeof(T) != sizeof(double)) ours.stored(n) = T(args.values[n]);
  }
  if (differs) *args.objection = 1;
}

}  // namespace dsl::detail::prelude
