// The training workload, for the benchmark and the GPU bundle: the model of examples/gcn.hpp.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <dsl/dsl.hpp>
#include <filesystem>
#include <string>
#include <vector>

#include "gcn.hpp"

namespace bench {

class GcnEpoch {
 public:
  /// On Cora, if $SPARSEFUSE_TEST_DATA has a folder "cora".
  explicit GcnEpoch(dsl::Device device = dsl::cpu())
      : folder_(cora_folder()),
        graph_((folder_.empty() ? citations::generate(citations::cora_sizes)
                                : citations::read(folder_))
                   .to(device)) {}

  std::string input_name() const {
    return folder_.empty() ? "a generated graph of Cora's sizes" : "Cora";
  }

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

  /// The settings and operands for pytorch_training.py: arrays, each after its length.
  std::vector<double> serialized() const {
    std::vector<double> numbers;
    const auto append = [&numbers](const auto& array) {
      numbers.push_back(static_cast<double>(array.size()));
      for (const auto number : array) numbers.push_back(static_cast<double>(number));
    };
    const Gcn model(graph_.to(dsl::cpu()), seed);
    append(std::vector<double>{Gcn::hidden, Gcn::dropout_rate, Gcn::learning_rate,
                               Gcn::weight_decay, compared_epochs});
    append(graph_.labels);
    append(graph_.train);
    for (const dsl::Matrix<float>& W : {model.W1, model.W2})
      append(std::vector(W.data(), W.data() + W.rows() * W.cols()));
    for (const dsl::Coo<float>& entries : {model.A.to_coo(), model.graph.features.to_coo()}) {
      append(entries.rows);
      append(entries.cols);
      append(entries.values);
    }
    return numbers;
  }

 private:
  using Gcn = classification::Gcn;
  static constexpr std::uint64_t seed = 1;
  static constexpr int compared_epochs = 10;

  /// Empty if there is none.
  static std::string cora_folder() {
    const char* const data = std::getenv("SPARSEFUSE_TEST_DATA");
    if (data == nullptr || *data == '\0') return "";
    const std::string folder = std::string(data) + "/cora";
    return std::filesystem::is_directory(folder) ? folder : "";
  }

  dsl::Scalar<float> new_loss() const { return dsl::Scalar<float>(0, graph_.links.device()); }

  std::string folder_;
  citations::Graph graph_;
};

}  // namespace bench
