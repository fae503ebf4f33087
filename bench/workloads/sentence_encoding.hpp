// The transformer workload: the model of examples/encoder.hpp.
#pragma once

#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "encoder.hpp"
#include "encoder_files.hpp"
#include "workloads/serialized.hpp"

namespace bench {

struct SentenceEncoding {
  /// With no folder, the weights are generated in the sizes of all-MiniLM-L6-v2.
  SentenceEncoding(const std::string& folder, int count)
      : model(folder.empty() ? encoder::Sizes() : encoder::read_sizes(folder),
              folder.empty() ? encoder::generated_weights(dsl::cpu())
                             : encoder::stored_weights(folder, dsl::cpu())),
        sentences(encoder::random_sentences(count, 8, 128, model.sizes)) {}

  /// For pytorch_encoder.py.
  std::vector<double> serialized() const {
    const encoder::Sizes& sizes = model.sizes;
    Serialized out;
    out.append(std::vector{sizes.layers, sizes.width, sizes.heads});
    out.append(std::vector{sizes.epsilon});
    for (const auto& table : {model.words, model.places, model.token_types}) out.append(table);
    const auto append = [&out](const auto&... each) {
      ((out.append(each.weight), out.append(each.bias)), ...);
    };
    append(model.first_norm);
    for (const auto& [query, key, value, mix, attention_norm, up, down, last_norm] : model.layers)
      append(query, key, value, mix, attention_norm, up, down, last_norm);
    for (const encoder::Sentence& sentence : sentences) out.append(sentence);
    return out.numbers;
  }

  encoder::Weights model;
  std::vector<encoder::Sentence> sentences;
};

}  // namespace bench
