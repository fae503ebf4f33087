// The sizes of a BERT encoder, and the token ids that it takes.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace encoder {

/// The defaults are those of all-MiniLM-L6-v2.
struct Sizes {
  std::int64_t vocabulary = 30522, places = 512, token_types = 2;
  std::int64_t layers = 6, width = 384, heads = 12, inner_width = 1536;
  double epsilon = 1e-12;
};

/// The ids that the model's tokenizer gives, with its [CLS] and [SEP] and without padding.
using Sentence = std::vector<std::int64_t>;

/// As in real text, short ones are the most common: lengths fall evenly on a logarithmic scale.
inline std::vector<Sentence> random_sentences(int count, double shortest, double longest,
                                              const Sizes& sizes) {
  std::mt19937 random;
  std::vector<Sentence> sentences(count);
  for (Sentence& sentence : sentences) {
    const double draw = static_cast<double>(random()) * 0x1p-32;
    sentence.resize(std::lround(shortest * std::pow(longest / shortest, draw)));
    for (std::int64_t& id : sentence) id = static_cast<std::int64_t>(random() % sizes.vocabulary);
  }
  return sentences;
}

}  // namespace encoder
