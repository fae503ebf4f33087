// The system of the distributed CG workload, as plain arrays of any run of its rows.
#pragma once

#include <cstdint>
#include <vector>

#include "graphs.hpp"

namespace bench {

struct PoissonRows {
  PoissonRows(std::int32_t side, std::int32_t begin, std::int32_t end)
      : A(graphs::stencil_rows<double>(side, begin, end)) {
    for (std::uint64_t row = begin; std::ssize(b) < A.n; ++row)
      b.push_back(static_cast<double>(row * row * 6364136223846793005U >> 40) * 0x1p-23 - 1);
  }

  graphs::Csr<double> A;
  std::vector<double> b;  ///< scattered over [-1, 1)
};

}  // namespace bench
