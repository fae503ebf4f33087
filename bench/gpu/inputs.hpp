// The operands of every workload, which the library and its rivals read from the same memory.
#pragma once

#include <cstdint>
#include <dsl/dsl.hpp>

#include "graphs.hpp"
#include "vendor.hpp"
#include "workloads/operands.hpp"

namespace bundle {

struct Inputs : bench::AttentionOperands {
  static constexpr dsl::Index k = 64;

  explicit Inputs(const graphs::Csr<float>& graph)
      : AttentionOperands(graph.n, k, dsl::cuda()),
        n(graph.n),
        offsets(graph.offsets),
        cols(graph.cols),
        values(graph.values),
        S(dsl::Sparse<float>::view_csr(n, n, offsets.data(), cols.data(), values.data(),
                                       dsl::cuda())) {}

  dsl::Index n;
  DeviceArray<std::int32_t> offsets, cols;
  DeviceArray<float> values;
  dsl::Sparse<float> S;
};

}  // namespace bundle
