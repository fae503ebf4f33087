// Embeds sentences with a pretrained encoder, sentence-transformers/all-MiniLM-L6-v2. The model is
// in encoder.hpp, and the README says how to get the weights and the token ids.
//
//   sentence_embeddings FOLDER IDS [EMBEDDINGS.npy]
//   sentence_embeddings        checks a small generated model against plain loops
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "encoder.hpp"
#include "encoder_files.hpp"
#include "encoder_reference.hpp"

namespace {

using dsl::Index;
using encoder::Matrix;
using encoder::Sentence;

constexpr const char* usage = R"(usage: sentence_embeddings [FOLDER IDS [EMBEDDINGS.npy]]
FOLDER has the model.safetensors of all-MiniLM-L6-v2. IDS is a text file with a sentence a line, as
the token ids that the model's tokenizer gives. With no arguments, it checks itself.
)";

bool check_generated_model() {
  const encoder::Sizes sizes{
      .vocabulary = 100, .places = 90, .layers = 2, .width = 32, .heads = 2, .inner_width = 64};
  const std::vector<Sentence> sentences = encoder::random_sentences(24, 1, 90, sizes);
  const encoder::Weights model(sizes, encoder::generated_weights(dsl::default_device()));
  const encoder::Weights on_cpu(sizes, encoder::generated_weights(dsl::cpu()));
  const Matrix found = encoder::embed(model, sentences, 400).to(dsl::cpu());

  Index wrong = 0;
  for (Index i = 0; i < found.rows(); ++i) {
    const std::vector<double> expected = encoder::reference::embedding(on_cpu, sentences[i]);
    for (Index j = 0; j < found.cols(); ++j)
      wrong += std::abs(found(i, j) - expected[j]) < 1e-5 ? 0 : 1;
  }
  fmt::print("A generated model on {} sentences: {} of {} numbers differ from plain loops'\n",
             found.rows(), wrong, found.rows() * found.cols());
  return wrong == 0;
}

void print_similarities(const Matrix& embeddings) {
  const Matrix first =
      embeddings.block(0, 0, std::min<Index>(embeddings.rows(), 6), embeddings.cols());
  fmt::print("The cosine similarities of the first {}:\n{}\n", first.rows(),
             eval(first * first.t()));
}

Matrix embed_file(const std::string& folder, const std::string& ids) {
  const encoder::Sizes sizes = encoder::read_sizes(folder);
  const std::vector<Sentence> sentences = encoder::read_sentences(ids, sizes);
  const encoder::Weights model(sizes, encoder::stored_weights(folder, dsl::default_device()));

  const auto start = std::chrono::steady_clock::now();
  Matrix embeddings = encoder::embed(model, sentences).to(dsl::cpu());
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  std::size_t tokens = 0;
  for (const Sentence& sentence : sentences) tokens += sentence.size();
  fmt::print("{} sentences, {} tokens, {:.3f} s{}\n", sentences.size(), tokens, elapsed.count(),
             dsl::stats().kernels_compiled > 0 ? " (with compiling, which is now cached)" : "");
  return embeddings;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 1) return check_generated_model() ? 0 : 1;
  if (argc != 3 && argc != 4) {
    std::cerr << usage;
    return 2;
  }
  const Matrix embeddings = embed_file(argv[1], argv[2]);
  if (argc == 4) dsl::write(argv[3], embeddings);
  print_similarities(embeddings);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
