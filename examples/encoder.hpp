// A BERT encoder (Devlin et al., 2019) that embeds sentences as Sentence-BERT does (Reimers and
// Gurevych, 2019). Sentences are packed one below another, so nothing is spent on padding, and the
// mask keeps them apart.
#pragma once

#include <cmath>
#include <dsl/dsl.hpp>
#include <iterator>
#include <vector>

#include "encoder_weights.hpp"

namespace encoder {

using Lazy = dsl::Lazy<Matrix>;

/// `ids`, `place` and `sentence` have an index for each token, and `lengths` for each sentence.
struct Packed {
  dsl::Indices ids, place, sentence, lengths;
};

/// A row of unit length for each sentence.
inline Lazy embeddings(const Weights& model, const Packed& tokens) {
  const Sizes& sizes = model.sizes;
  const auto linear = [](const Affine& f, const Lazy& X) { return X * f.weight.t() + f.bias.t(); };
  const auto normalize = [&](const Affine& f, const Lazy& X) {
    return hadamard(layer_norm(X, sizes.epsilon), f.weight.t()) + f.bias.t();
  };
  const auto same_sentence = dsl::block_diagonal<float>(tokens.lengths);

  Lazy H = take_rows(model.words, tokens.ids) + take_rows(model.places, tokens.place);
  H = normalize(model.first_norm, H + model.token_types.row(0));
  for (const Layer& layer : model.layers) {
    const auto Q = split_cols(linear(layer.query, H), sizes.heads);
    const auto K = split_cols(linear(layer.key, H), sizes.heads);
    const auto V = split_cols(linear(layer.value, H), sizes.heads);
    const auto attended = softmax((Q * K.t() / std::sqrt(Q.cols())).mask(same_sentence)) * V;
    H = normalize(layer.attention_norm, H + linear(layer.mix, concat_cols(attended)));
    H = normalize(layer.last_norm, H + linear(layer.down, gelu(linear(layer.up, H))));
  }
  const auto mean = scatter_rows(H, tokens.sentence, tokens.lengths.size(), dsl::Reduce::mean);
  return mean / row_norm(mean);
}

/// Takes sentences from `first` on, as many as fit in `most_tokens` and at least one.
inline Packed pack(const std::vector<Sentence>& sentences, Index first, Index most_tokens) {
  std::vector<Index> ids, place, sentence, lengths;
  for (Index next = first; next < std::ssize(sentences); ++next) {
    const Index length = std::ssize(sentences[next]);
    if (next > first && std::ssize(ids) + length > most_tokens) break;
    for (Index at = 0; at < length; ++at) {
      ids.push_back(sentences[next][at]);
      place.push_back(at);
      sentence.push_back(next - first);
    }
    lengths.push_back(length);
  }
  return {dsl::Indices(ids), dsl::Indices(place), dsl::Indices(sentence), dsl::Indices(lengths)};
}

/// Any number of sentences, in their own order. Batches of about the same size share a plan.
inline Matrix embed(const Weights& model, const std::vector<Sentence>& sentences,
                    Index batch_tokens = 1024) {
  const auto all = Matrix::zeros(std::ssize(sentences), model.sizes.width, model.words.device());
  for (Index done = 0; done < all.rows();) {
    const Lazy batch = embeddings(model, pack(sentences, done, batch_tokens));
    dsl::run(assign(all.block(done, 0, batch.rows(), batch.cols()), batch));
    done += batch.rows();
  }
  return all;
}

}  // namespace encoder
