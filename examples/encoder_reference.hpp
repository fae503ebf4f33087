// The encoder again, as plain loops in double over one sentence, to check the other against.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <numeric>
#include <vector>

#include "encoder_weights.hpp"

namespace encoder::reference {

using Row = std::vector<double>;

inline Row linear(const Affine& f, const Row& x) {
  Row y(f.bias.data(), f.bias.data() + f.bias.rows());
  for (Index i = 0; i < f.weight.rows(); ++i)
    y[i] = std::inner_product(x.begin(), x.end(), &f.weight(i, 0), y[i]);
  return y;
}

inline Row normalized_sum(const Affine& f, Row x, const Row& other, double epsilon) {
  const auto n = static_cast<double>(x.size());
  std::ranges::transform(x, other, x.begin(), std::plus());
  const double mean = std::reduce(x.begin(), x.end()) / n;
  for (double& each : x) each -= mean;
  const double variance = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / n;
  for (Index j = 0; j < std::ssize(x); ++j)
    x[j] = x[j] / std::sqrt(variance + epsilon) * f.weight(j, 0) + f.bias(j, 0);
  return x;
}

inline Row attend(const Row& query, const std::vector<Row>& keys, const std::vector<Row>& values,
                  Index heads) {
  const Index width = std::ssize(query) / heads;
  Row mixed(query.size());
  for (Index first = 0; first < std::ssize(query); first += width) {
    double total = 0;
    for (Index token = 0; token < std::ssize(keys); ++token) {
      double score = 0;
      for (Index j = first; j < first + width; ++j) score += query[j] * keys[token][j];
      const double weight = std::exp(score / std::sqrt(width));
      for (Index j = first; j < first + width; ++j) mixed[j] += weight * values[token][j];
      total += weight;
    }
    for (Index j = first; j < first + width; ++j) mixed[j] /= total;
  }
  return mixed;
}

inline void apply(const Layer& layer, const Sizes& sizes, std::vector<Row>& tokens) {
  std::vector<Row> keys, values;
  for (const Row& x : tokens) {
    keys.push_back(linear(layer.key, x));
    values.push_back(linear(layer.value, x));
  }
  for (Row& x : tokens) {
    const Row attended = attend(linear(layer.query, x), keys, values, sizes.heads);
    x = normalized_sum(layer.attention_norm, x, linear(layer.mix, attended), sizes.epsilon);
    Row inner = linear(layer.up, x);
    for (double& each : inner) each *= std::erfc(-each / std::sqrt(2.0)) / 2;
    x = normalized_sum(layer.last_norm, x, linear(layer.down, inner), sizes.epsilon);
  }
}

/// The weights must be on the CPU.
inline Row embedding(const Weights& model, const Sentence& sentence) {
  const Index width = model.sizes.width;
  std::vector<Row> tokens;
  for (Index place = 0; place < std::ssize(sentence); ++place) {
    Row word(width), rest(width);
    for (Index j = 0; j < width; ++j) {
      word[j] = model.words(sentence[place], j);
      rest[j] = double{model.places(place, j)} + model.token_types(0, j);
    }
    tokens.push_back(normalized_sum(model.first_norm, word, rest, model.sizes.epsilon));
  }
  for (const Layer& layer : model.layers) apply(layer, model.sizes, tokens);

  Row sum(width);  // it has the direction of the mean
  for (const Row& x : tokens) std::ranges::transform(sum, x, sum.begin(), std::plus());
  const double length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0));
  for (double& each : sum) each /= length;
  return sum;
}

}  // namespace encoder::reference
