// cuSOLVER's and cuBLAS's ways to decompose a batch, with all their set-up done beforehand.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "vendor.hpp"
#include "workloads/decompositions.hpp"

namespace bundle {

struct DecomposingRoute {
  std::string name;
  std::function<void()> run;
  /// Of the latest run, n for each matrix: the eigenvalues, ascending, the singular values,
  /// descending, or the magnitudes on R's diagonal.
  std::function<std::vector<double>()> values;
};

/// `A` holds column-major matrices of order n <= 32, and is left as it is.
template <class T>
std::vector<DecomposingRoute> decomposing_routes(bench::Decomposition decomposition,
                                                 const DeviceArray<T>& A, int n);

}  // namespace bundle
