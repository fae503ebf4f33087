// Times dense, causal, windowed and block attention, in three types.
//
//   race_attention FOLDER    leaves the inputs, results and times there, for race_attention.py
#include <fmt/core.h>

#include <cstdio>
#include <dsl/dsl.hpp>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "measure.hpp"

namespace bundle {
namespace {

constexpr dsl::Index attention_heads = 16, tokens = 4096, head_width = 64;
constexpr dsl::Index window = 128, block_side = 128, blocks_in_row = 6;

std::vector<float> floats_of(const dsl::Batch<float>& batch) {
  return download<float>(batch.data(), attention_heads * tokens * head_width);
}

/// Multiples of 1/32 up to 3 in size, which all three types hold exactly.
dsl::Batch<float> exact_input(int seed) {
  const auto random =
      dsl::Batch<float>::random(attention_heads, tokens, head_width, seed, dsl::cuda());
  return dsl::eval(floor(random * 96) / 32);
}

/// An ordinary sparse matrix, which the library is told nothing about.
template <class T>
dsl::Sparse<T> block_mask() {
  constexpr dsl::Index blocks = tokens / block_side;
  std::vector<dsl::Index> offsets = {0}, columns;
  for (dsl::Index i = 0; i < tokens; ++i) {
    for (dsl::Index j = 0; j < tokens; ++j) {
      if (5 * (j / block_side + blocks - i / block_side) % blocks < blocks_in_row)
        columns.push_back(j);
    }
    offsets.push_back(std::ssize(columns));
  }
  return dsl::Sparse<T>::from_csr(tokens, tokens, offsets, columns,
                                  std::vector<float>(columns.size(), 1), dsl::cuda());
}

struct AttentionRace {
  template <class T>
  void time_all(const std::string& type) const {
    const dsl::Batch<T> q = Q.cast<T>(), k = K.cast<T>(), v = V.cast<T>();
    const auto scores = q * k.t() / 8;
    const auto masked = [&](const auto& mask) { return softmax(scores.mask(mask)) * v; };
    time<T>("dense." + type, softmax(scores) * v);
    time<T>("causal." + type, masked(dsl::band<T>(tokens, tokens, tokens, 0)));
    time<T>("window." + type, masked(dsl::band<T>(tokens, tokens, window, window)));
    time<T>("blocks." + type, masked(block_mask<T>()));
  }

  template <class T>
  void time(const std::string& name, const dsl::Lazy<dsl::Batch<T>>& attention) const {
    fmt::print("\n{}\n", name);
    const auto result = dsl::Batch<T>::zeros(attention_heads, tokens, head_width, dsl::cuda());
    const dsl::Plan plan = dsl::compile(assign(result, attention));
    const double milliseconds = median_milliseconds([&] { plan.run(); });
    print_ours(plan, milliseconds);
    static_cast<void>(std::fflush(stdout));
    save(folder / (name + ".result"), floats_of(result.template cast<float>()));
    save(folder / (name + ".milliseconds"), std::vector{milliseconds});
  }

  std::filesystem::path folder;
  dsl::Batch<float> Q = exact_input(1), K = exact_input(2), V = exact_input(3);
};

void race_attention(const std::filesystem::path& folder) {
  fmt::print("{}: {} heads of {} x {}\n", card().name, attention_heads, tokens, head_width);
  const AttentionRace race{folder};
  save(folder / "Q", floats_of(race.Q));
  save(folder / "K", floats_of(race.K));
  save(folder / "V", floats_of(race.V));
  race.time_all<dsl::half>("float16");
  race.time_all<dsl::bfloat16>("bfloat16");
  race.time_all<float>("float32");
}

}  // namespace
}  // namespace bundle

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: race_attention FOLDER\n";
    return 2;
  }
  bundle::race_attention(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
