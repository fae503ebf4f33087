#include <fmt/core.h>

#include <cstdint>
#include <dsl/dsl.hpp>
#include <random>
#include <vector>

#include "graphs.hpp"
#include "graphsage.hpp"
#include "measure.hpp"
#include "training.hpp"
#include "workloads/serialized.hpp"

namespace bundle {
namespace {

using classification::Matrix;
using classification::SageLayer;
using classification::Sparse;

constexpr int sage_scale = 15, sage_patterns = 8;
constexpr dsl::Index sage_nodes = 1 << sage_scale, sage_features = 128, sage_hidden = 64,
                     sage_classes = 16;
constexpr double sage_rate = 0.01;

/// Two layers of GraphSAGE, trained on every node of whichever graph it is given.
struct SageTrainer {
  explicit SageTrainer(dsl::Device device)
      : features(Matrix::random(sage_nodes, sage_features, 9, device)),
        labels(row_argmax(features.block(0, 0, sage_nodes, sage_classes)), device),
        first(sage_features, sage_hidden, 1, device),
        second(sage_hidden, sage_classes, 2, device),
        optimizer({.rate = sage_rate}, first.own, first.others, first.bias, second.own,
                  second.others, second.bias),
        loss(0, device) {}

  void step(const Sparse& links) const {
    const Sparse means = links / maximum(row_sum(links), 1);
    const dsl::Lazy hidden = relu(first(means, features));
    const dsl::Lazy objective = cross_entropy(second(means, hidden), labels);
    std::vector<dsl::Assignment> assignments = optimizer.step(objective);
    assignments.push_back(assign(loss, objective));
    dsl::run(assignments);
  }

  Matrix features;
  dsl::Indices labels;
  SageLayer first, second;
  dsl::Adam optimizer;
  dsl::Scalar<float> loss;
};

/// Each keeps about three in four of an R-MAT graph's links, as a sampler might.
std::vector<graphs::Csr<float>> sampled_graphs() {
  const graphs::Csr<float> whole = graphs::rmat<float>(sage_scale);
  std::mt19937 random;  // NOLINT(cert-msc32-c, cert-msc51-cpp): runs must repeat
  std::vector<graphs::Csr<float>> samples(sage_patterns, {whole.n, {0}, {}, {}});
  for (graphs::Csr<float>& sample : samples) {
    for (std::int32_t row = 0; row < whole.n; ++row) {
      for (std::int32_t entry = whole.offsets[row]; entry < whole.offsets[row + 1]; ++entry) {
        if (random() % 4 != 0) sample.cols.push_back(whole.cols[entry]);
      }
      sample.offsets.push_back(static_cast<std::int32_t>(sample.cols.size()));
    }
    sample.values.assign(sample.cols.size(), 1);
  }
  return samples;
}

/// Arrays on the GPU, of which the library learns anew at each step.
struct SampleOnGpu {
  explicit SampleOnGpu(const graphs::Csr<float>& sample)
      : offsets(sample.offsets), cols(sample.cols), ones(sample.values) {}

  Sparse view() const {
    return Sparse::view_csr(sage_nodes, sage_nodes, offsets.data(), cols.data(), ones.data(),
                            dsl::cuda());
  }

  DeviceArray<std::int32_t> offsets, cols;
  DeviceArray<float> ones;
};

/// For race_graphsage.py.
std::vector<double> serialized(const SageTrainer& on_cpu,
                               const std::vector<graphs::Csr<float>>& samples) {
  bench::Serialized out;
  out.append(std::vector<double>{sage_hidden, sage_rate});
  out.append(on_cpu.features);
  out.append(on_cpu.labels.to_vector());
  for (const SageLayer& layer : {on_cpu.first, on_cpu.second})
    out.append(layer.own), out.append(layer.others);
  for (const graphs::Csr<float>& sample : samples)
    out.append(sample.offsets), out.append(sample.cols);
  return out.numbers;
}

}  // namespace

bool time_graphsage_step(const std::filesystem::path& folder) {
  const std::vector<graphs::Csr<float>> samples = sampled_graphs();
  fmt::print("\ngraphsage_step, on new patterns of {} nodes and about {} links\n", sage_nodes,
             samples.front().cols.size());
  const std::vector<SampleOnGpu> arrays(samples.begin(), samples.end());
  const SageTrainer on_gpu(dsl::cuda()), on_cpu(dsl::cpu());
  save(folder / "graphsage_step.input", serialized(on_cpu, samples));

  std::vector<float> ours, expected;
  for (std::size_t step = 0; step < samples.size(); ++step) {
    on_gpu.step(arrays[step].view());
    ours.push_back(on_gpu.loss.value());
    on_cpu.step(graphs::to<dsl::Sparse>(samples[step]));
    expected.push_back(on_cpu.loss.value());
  }
  const auto step_on_each = [&] {
    for (const SampleOnGpu& sample : arrays) on_gpu.step(sample.view());
  };
  const double time = milliseconds_by_the_host(step_on_each) / sage_patterns;
  fmt::print("  {:8.3f} ms  SparseFuse\n", time);
  record(folder / "graphsage_step", ours, time);
  return report_agreement("the losses on the CPU", ours, expected);
}

}  // namespace bundle
