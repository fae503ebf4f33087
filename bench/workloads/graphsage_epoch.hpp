// The mini-batch workload: the model of examples/graphsage.hpp.
#pragma once

#include <cstdint>
#include <dsl/dsl.hpp>
#include <vector>

#include "graphsage.hpp"
#include "workloads/cora.hpp"
#include "workloads/serialized.hpp"

namespace bench {

struct GraphSageEpoch {
  using GraphSage = classification::GraphSage;
  static constexpr std::uint64_t seed = 1;

  /// What is compared: each batch's loss in the first epoch.
  std::vector<double> result() const {
    const GraphSage fresh(graph, seed);
    std::vector<double> losses;
    for (const sampling::MiniBatch& batch : sampling::NeighbourSampler(graph, seed).epoch()) {
      dsl::run(fresh.step(batch));
      losses.push_back(fresh.loss.value());
    }
    return losses;
  }

  /// The first weights and the first epoch, for pyg.py.
  std::vector<double> serialized() const {
    Serialized out;
    out.append(std::vector<double>{GraphSage::hidden, GraphSage::learning_rate});
    for (const auto& layer : {model.first, model.second})
      out.append(layer.own), out.append(layer.others);
    for (const sampling::MiniBatch& batch : sampling::NeighbourSampler(graph, seed).epoch()) {
      out.append(std::vector{batch.inner.rows(), batch.outer.rows(), batch.features.rows()});
      for (const auto& S : {batch.features, batch.outer, batch.inner}) out.append(S);
      out.append(batch.labels.to_vector());
    }
    return out.numbers;
  }

  citations::Graph graph = cora();
  GraphSage model{graph, seed};
  sampling::NeighbourSampler sampler{graph, seed};
};

}  // namespace bench
