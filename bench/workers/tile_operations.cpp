#include "tile_operations.hpp"

#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <memory>
#include <string>
#include <vector>

#include "attention_masks.hpp"
#include "plan_forms.hpp"
#include "workloads/operands.hpp"
#include "workloads/sentence_encoding.hpp"

namespace bench {
namespace {

using Heads = dsl::Batch<float>;

Heads random_heads(const Parameters& parameters, std::uint64_t seed) {
  const dsl::Index heads = parameters.number("heads"), n = parameters.number("n"),
                   k = parameters.number("k");
  return reshape(random_matrix(heads * n, k, seed), heads, n, k);
}

struct HeadsAttention {
  explicit HeadsAttention(const Parameters& parameters)
      : Q(random_heads(parameters, 1)),
        K(random_heads(parameters, 2)),
        V(random_heads(parameters, 3)) {
    const auto scores = Q * K.t() / std::sqrt(Q.cols());
    if (parameters.text("mask") == "none") {
      Y = softmax(scores) * V;
    } else if (parameters.text("given") == "band") {
      const auto [below, above] = Reach(parameters);
      Y = softmax(scores.mask(dsl::band<float>(Q.rows(), K.rows(), below, above))) * V;
    } else {
      Y = softmax(scores.mask(graphs::to<dsl::Sparse>(attention_mask(parameters)))) * V;
    }
  }

  Heads Q, K, V;
  dsl::Lazy<Heads> Y;
};

Forms heads_attention(const Parameters& parameters) {
  return {computing_all<Heads>(parameters.text("mask"), {HeadsAttention(parameters).Y})};
}

/// The output and, for a given cotangent, its three gradients.
Forms heads_attention_backward(const Parameters& parameters) {
  const auto [Q, K, V, Y] = HeadsAttention(parameters);
  const auto [dQ, dK, dV] = vjp(Y, random_heads(parameters, 4), Q, K, V);
  return {computing_all<Heads>(parameters.text("mask"), {Y, dQ, dK, dV})};
}

Forms gaussian_sum(const Parameters& parameters) {
  const auto X = random_matrix(parameters.number("n"), parameters.number("k"), 1);
  const auto weights = random_matrix(X.rows(), 1, 2);
  const auto squares = row_sum(square(X));
  return computing(exp(-(squares + squares.t() - 2 * X * X.t()) / 2) * weights);
}

/// Each run packs its batches and writes their expressions anew, as the example does.
Forms sentence_embeddings(const Parameters& parameters) {
  const std::string& folder = parameters.text("model");
  const SentenceEncoding workload(folder, parameters.number("sentences"));
  const auto found = std::make_shared<dsl::Matrix<float>>();
  return {{"packed, with " + (folder.empty() ? "generated weights" : "the weights in " + folder),
           [=] { *found = encoder::embed(workload.model, workload.sentences); },
           [=] { return elements_of(*found); }}};
}

}  // namespace

Operations tile_operations() {
  return {{"heads_attention", heads_attention},
          {"heads_attention_backward", heads_attention_backward},
          {"gaussian_sum", gaussian_sum},
          {"sentence_embeddings", sentence_embeddings}};
}

}  // namespace bench
