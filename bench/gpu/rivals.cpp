#include "rivals.hpp"

#include <fmt/core.h>

#include <cstddef>
#include <stdexcept>
#include <utility>

namespace bundle {
namespace {

DenseDescriptor features(const Inputs& inputs, float* values) {
  return describe_dense(inputs.n, Inputs::k, Inputs::k, values);
}

SparseDescriptor graph_with(const Inputs& inputs, float* values) {
  return describe_csr(inputs.n, inputs.n, inputs.offsets, inputs.cols, values);
}

Sddmm scores_into(const Inputs& inputs, float scale, float* scores) {
  return {scale, features(inputs, inputs.Q.data()), features(inputs, inputs.K.data()),
          graph_with(inputs, scores)};
}

std::vector<Rival> products_with(const Inputs& inputs, float* values, float* result) {
  std::vector<Rival> rivals;
  for (const auto& [name, algorithm] : {std::pair("SpMM CSR_ALG1", CUSPARSE_SPMM_CSR_ALG1),
                                        std::pair("SpMM CSR_ALG2", CUSPARSE_SPMM_CSR_ALG2),
                                        std::pair("SpMM CSR_ALG3", CUSPARSE_SPMM_CSR_ALG3)}) {
    try {
      rivals.push_back(
          {name, Spmm(graph_with(inputs, values), CUSPARSE_OPERATION_NON_TRANSPOSE,
                      features(inputs, inputs.V.data()), features(inputs, result), algorithm)});
    } catch (const std::runtime_error& refusal) {
      fmt::print("  {} is left out: {}\n", name, refusal.what());
    }
  }
  return rivals;
}

/// The rows that have more than `above` entries and at most `up_to`.
DeviceArray<std::int32_t> rows_between(const std::vector<std::int32_t>& offsets, int above,
                                       int up_to) {
  std::vector<std::int32_t> rows;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    const int length = offsets[row + 1] - offsets[row];
    if (length > above && length <= up_to) rows.push_back(static_cast<std::int32_t>(row));
  }
  return DeviceArray(rows);
}

std::function<void()> softmax_in_place(const Inputs& inputs, const DeviceArray<float>& scores) {
  const std::vector<std::int32_t> on_the_host = inputs.offsets.read();
  return [scores, offsets = inputs.offsets, kernels = Kernels("kernels/softmax.cu"),
          short_rows = rows_between(on_the_host, 0, 64),
          middle_rows = rows_between(on_the_host, 64, 2048),
          long_rows = rows_between(on_the_host, 2048, on_the_host.back())] {
    const auto launch = [&](const char* name, const DeviceArray<std::int32_t>& rows, unsigned lanes,
                            unsigned threads) {
      const auto count = static_cast<unsigned>(rows.size());
      kernels.launch(name, (count * lanes + threads - 1) / threads, threads, rows.data(),
                     static_cast<int>(count), offsets.data(), scores.data());
    };
    launch("softmax_1024", long_rows, 1024, 1024);
    launch("softmax_32", middle_rows, 32, 256);
    launch("softmax_8", short_rows, 8, 256);
  };
}

}  // namespace

std::vector<Rival> cusparse_sddmm(const Inputs& inputs, float* result) {
  return {{"SDDMM", scores_into(inputs, 1, result)}};
}

std::vector<Rival> cusparse_spmm(const Inputs& inputs, float* result) {
  return products_with(inputs, inputs.values.data(), result);
}

std::vector<Rival> cusparse_attention(const Inputs& inputs, float* result) {
  const DeviceArray scores(std::vector<float>(inputs.cols.size()));
  const Sddmm sample = scores_into(inputs, 1.0F / 8, scores.data());
  const std::function<void()> softmax = softmax_in_place(inputs, scores);
  std::vector<Rival> rivals = products_with(inputs, scores.data(), result);
  for (Rival& rival : rivals) {
    rival.name = "SDDMM, softmax, " + rival.name;
    rival.run = [sample, softmax, multiply = rival.run] {
      sample();
      softmax();
      multiply();
    };
  }
  return rivals;
}

}  // namespace bundle
