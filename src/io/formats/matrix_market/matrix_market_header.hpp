// The banner and the size line of a Matrix Market file.
#pragma once

#include <cstdint>

#include "io/text/text_file.hpp"

namespace dsl::detail::io {

enum class MarketFormat : std::uint8_t { coordinate, array };
enum class MarketField : std::uint8_t { real, integer, pattern };
enum class MarketSymmetry : std::uint8_t { general, symmetric, skew };

struct MarketHeader {
  MarketFormat format = MarketFormat::coordinate;
  MarketField field = MarketField::real;
  MarketSymmetry symmetry = MarketSymmetry::general;
  Index rows = 0;
  Index cols = 0;
  /// The lines of data that follow. The file may be long enough to hold them.
  Index entries = 0;
};

/// Reads from the start of the file to the end of the size line.
MarketHeader read_market_header(TextFile& file);

}  // namespace dsl::detail::io
