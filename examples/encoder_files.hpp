// Reads an encoder's config.json, and files of token ids.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "encoder_sizes.hpp"

namespace encoder {

inline Sizes sizes_in(const nlohmann::json& config) {
  const auto require = [&](const char* key, const std::string& supported) {
    if (const std::string found = config.value(key, supported); found != supported)
      throw std::runtime_error(fmt::format("{} is '{}'; only '{}' runs", key, found, supported));
  };
  require("model_type", "bert");
  require("hidden_act", "gelu");
  require("position_embedding_type", "absolute");

  Sizes sizes;
  const auto read = [&](const char* key, auto& size) {
    size = config.value(key, size);
    if (size <= 0) throw std::runtime_error(fmt::format("{} must be positive", key));
  };
  read("vocab_size", sizes.vocabulary);
  read("max_position_embeddings", sizes.places);
  read("type_vocab_size", sizes.token_types);
  read("num_hidden_layers", sizes.layers);
  read("hidden_size", sizes.width);
  read("num_attention_heads", sizes.heads);
  read("intermediate_size", sizes.inner_width);
  read("layer_norm_eps", sizes.epsilon);
  return sizes;
}

/// What the folder's config.json does not say, if it has one, is as in all-MiniLM-L6-v2.
inline Sizes read_sizes(const std::filesystem::path& folder) {
  if (!is_directory(folder)) throw std::runtime_error(folder.string() + ": it is not a folder");
  const std::filesystem::path path = folder / "config.json";
  if (!exists(path)) return {};
  try {
    return sizes_in(nlohmann::json::parse(std::ifstream(path)));
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

/// Blanks or commas separate the ids, so a list that Python has printed will do.
inline Sentence parse_sentence(std::string line, const Sizes& sizes) {
  if (line.find('\r') != std::string::npos)
    throw std::runtime_error("a line must end in LF or CRLF");
  if (line.starts_with('[') && line.ends_with(']')) line = line.substr(1, line.size() - 2);
  std::ranges::replace(line, ',', ' ');
  std::istringstream words(line);
  Sentence sentence;
  for (std::string word; words >> word;) {
    std::int64_t id = -1;
    const char* const end = word.data() + word.size();
    if (std::from_chars(word.data(), end, id).ptr != end || id < 0 || id >= sizes.vocabulary) {
      throw std::runtime_error(
          fmt::format("'{:.40}' is not a token id from 0 to {}", word, sizes.vocabulary - 1));
    }
    sentence.push_back(id);
  }
  // A sentence ends in [SEP], so zeros at its end are the tokenizer's padding.
  while (!sentence.empty() && sentence.back() == 0) sentence.pop_back();
  if (sentence.empty()) throw std::runtime_error("the line has no tokens");
  if (std::ssize(sentence) > sizes.places) {
    throw std::runtime_error(
        fmt::format("{} tokens, but the model takes at most {}", sentence.size(), sizes.places));
  }
  return sentence;
}

/// A sentence a line. Only the last lines may be blank, so that row i of a result is line i.
inline std::vector<Sentence> read_sentences(const std::string& path, const Sizes& sizes) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);)
    lines.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  if (!file.eof()) throw std::runtime_error(path + ": it cannot be read");
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  if (lines.empty()) throw std::runtime_error(path + ": it has no sentences");

  std::vector<Sentence> sentences;
  try {
    for (const std::string& line : lines) sentences.push_back(parse_sentence(line, sizes));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}:{}: {}", path, sentences.size() + 1, error.what()));
  }
  return sentences;
}

}  // namespace encoder
