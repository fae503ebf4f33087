// The training workload, for the benchmark and the GPU bundle: the model of examples/gcn.hpp.
#pragma once

#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

#include "gcn.hpp"
#include "workloads/cora.hpp"
#include "workloads/serialized.hpp"

namespace bench {

class GcnEpoch {
 public:
  explicit GcnEpoch(dsl::Device device = dsl::cpu()) : graph_(cora().to(device)) {}

  /// What is timed: forward with dropout, backward and Adam's update.
  dsl::Plan plan() const { return Gcn(graph_, seed).epoch(new_loss()); }

  /// What is compared: the logits after some epochs without dropout, since no two libraries draw
  /// the same masks.
  dsl::Matrix<float> result() const {
    const Gcn model(graph_, seed);
    const dsl::Plan epoch = model.epoch(new_loss(), 0);
    for (int n = 0; n < compared_epochs; ++n) epoch.run();
    return model.logits(0);
  }

  /// For pytorch_training.py.
  std::vector<double> serialized() const {
    Serialized out;
    const Gcn model(graph_.to(dsl::cpu()), seed);
    out.append(std::vector<double>{Gcn::hidden, Gcn::dropout_rate, Gcn::learning_rate,
                                   Gcn::weight_decay, compared_epochs});
    out.append(graph_.labels);
    out.append(graph_.train);
    for (const dsl::Matrix<float>& W : {model.W1, model.W2}) out.append(W);
    for (const dsl::Sparse<float>& S : {model.A, model.graph.features}) out.append(S);
    return out.numbers;
  }

 private:
  using Gcn = classification::Gcn;
  static constexpr std::uint64_t seed = 1;
  static constexpr int compared_epochs = 10;

  dsl::Scalar<float> new_loss() const { return dsl::Scalar<float>(0, graph_.links.device()); }

  citations::Graph graph_;
};

}  // namespace bench
