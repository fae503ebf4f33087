// cuSOLVER's and cuBLAS's ways to factor a batch, with all their set-up done beforehand.
#pragma once

#include <cusolverDn.h>

#include <functional>
#include <string>
#include <vector>

#include "vendor.hpp"

namespace bundle {

cusolverDnHandle_t solver_handle();

/// Row-major matrices of order n, one after another.
struct DeviceBatch {
  int count;
  int n;
  DeviceArray<double> elements;
};

struct VendorRoute {
  std::string name;
  std::function<void()> run;
};

// Every route leaves A as it is, and writes `result`.

/// Only the lower triangles of the result are defined.
std::vector<VendorRoute> cholesky_routes(const DeviceBatch& A, const DeviceBatch& result);
std::vector<VendorRoute> inverse_routes(const DeviceBatch& A, const DeviceBatch& result);

}  // namespace bundle
