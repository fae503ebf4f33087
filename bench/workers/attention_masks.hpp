// The masks of attention on a sequence, as a worker's parameters name them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "graphs.hpp"
#include "inputs.hpp"

namespace bench {

/// How far a mask other than "blocks" reaches on each side of the diagonal.
struct Reach {
  explicit Reach(const Parameters& parameters)
      : below(parameters.number(parameters.text("mask") == "window" ? "reach" : "n")),
        above(parameters.text("mask") == "causal" ? 0 : below) {}

  std::int32_t below, above;
};

/// For each row of blocks in turn, its columns of blocks in order: its own, and others at random.
inline std::vector<std::int32_t> chosen_blocks(const Parameters& parameters) {
  const std::int32_t blocks = parameters.number("n") / parameters.number("block");
  const std::int32_t count = std::min(parameters.number("chosen"), blocks);
  std::mt19937 random;
  std::vector<std::int32_t> all;
  for (std::int32_t row = 0; row < blocks; ++row) {
    std::set<std::int32_t> chosen = {row};
    while (std::ssize(chosen) < count) chosen.insert(static_cast<std::int32_t>(random() % blocks));
    all.insert(all.end(), chosen.begin(), chosen.end());
  }
  return all;
}

/// Ones where a query sees a key.
inline graphs::Csr<float> attention_mask(const Parameters& parameters) {
  graphs::Csr<float> mask{parameters.number("n"), {0}, {}, {}};
  const auto add_cols = [&mask](std::int32_t first, std::int32_t end) {
    for (std::int32_t col = std::max(first, 0); col < std::min(end, mask.n); ++col)
      mask.cols.push_back(col);
  };
  const auto end_row = [&mask] {
    mask.offsets.push_back(static_cast<std::int32_t>(mask.cols.size()));
  };
  if (parameters.text("mask") == "blocks") {
    const std::vector<std::int32_t> chosen = chosen_blocks(parameters);
    const std::int32_t side = parameters.number("block"), count = parameters.number("chosen");
    for (std::int32_t row = 0; row < mask.n; ++row) {
      for (std::int32_t at = row / side * count; at < (row / side + 1) * count; ++at)
        add_cols(chosen.at(at) * side, (chosen.at(at) + 1) * side);
      end_row();
    }
  } else {
    const Reach reach(parameters);
    for (std::int32_t row = 0; row < mask.n; ++row) {
      add_cols(row - reach.below, row + reach.above + 1);
      end_row();
    }
  }
  mask.values.assign(mask.cols.size(), 1);
  return mask;
}

}  // namespace bench
