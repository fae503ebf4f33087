// The weights of a BERT encoder, under the names that Hugging Face's BertModel gives them.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "encoder_sizes.hpp"

namespace encoder {

using dsl::Index;
using Matrix = dsl::Matrix<float>;

/// Each has a row for each output. A norm's weight is a column, as every bias is.
struct Affine {
  Matrix weight, bias;
};

struct Layer {
  Affine query, key, value, mix, attention_norm, up, down, last_norm;
};

/// Gives the tensor of that name, which must have those rows and columns.
using Source = std::function<Matrix(const std::string& name, Index rows, Index cols)>;

struct Weights {
  Weights(const Sizes& given, const Source& source) : sizes(given) {
    const Index width = sizes.width, inner = sizes.inner_width;
    const auto affine = [&](const std::string& name, Index outputs, Index inputs) -> Affine {
      return {source(name + ".weight", outputs, inputs), source(name + ".bias", outputs, 1)};
    };
    words = source("embeddings.word_embeddings.weight", sizes.vocabulary, width);
    places = source("embeddings.position_embeddings.weight", sizes.places, width);
    token_types = source("embeddings.token_type_embeddings.weight", sizes.token_types, width);
    first_norm = affine("embeddings.LayerNorm", width, 1);
    for (Index number = 0; number < sizes.layers; ++number) {
      const std::string layer = fmt::format("encoder.layer.{}.", number);
      layers.push_back({.query = affine(layer + "attention.self.query", width, width),
                        .key = affine(layer + "attention.self.key", width, width),
                        .value = affine(layer + "attention.self.value", width, width),
                        .mix = affine(layer + "attention.output.dense", width, width),
                        .attention_norm = affine(layer + "attention.output.LayerNorm", width, 1),
                        .up = affine(layer + "intermediate.dense", inner, width),
                        .down = affine(layer + "output.dense", width, inner),
                        .last_norm = affine(layer + "output.LayerNorm", width, 1)});
    }
  }

  Sizes sizes;
  Matrix words, places, token_types;
  Affine first_norm;
  std::vector<Layer> layers;
};

/// From the folder's model.safetensors.
inline Source stored_weights(const std::filesystem::path& folder, dsl::Device device) {
  return [path = folder / "model.safetensors", device](const std::string& name, Index rows,
                                                       Index cols) {
    Matrix tensor = dsl::read_dense<float>(path, name, device);
    if (tensor.rows() == rows && tensor.cols() == cols) return tensor;
    throw std::runtime_error(fmt::format("{}: {} is {} x {}, but the model's sizes need {} x {}",
                                         path.string(), name, tensor.rows(), tensor.cols(), rows,
                                         cols));
  };
}

/// Normal numbers, scaled so that every layer keeps the size of its input.
inline Source generated_weights(dsl::Device device) {
  return [device, seed = std::uint64_t{0}](const std::string& name, Index rows,
                                           Index cols) mutable -> Matrix {
    const auto normal = Matrix::randn(rows, cols, ++seed, device);
    const double scale = cols == 1 ? 0.1 : 1 / std::sqrt(cols);
    const double centre = name.ends_with("LayerNorm.weight") ? 1 : 0;
    return eval({.lowering = dsl::Lowering::library}, centre + scale * normal);  // compiles nothing
  };
}

}  // namespace encoder
