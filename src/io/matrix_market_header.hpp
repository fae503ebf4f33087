// The banner and the size line of a Matrix Market file.
#pragma once

#include <cstdint>

#include "scanner.hpp"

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
  /// The lines of data that follow. The file is long enough to hold them, so this is safe to
  /// allocate by.
  Index entries = 0;
};

/// Reads from the start of the file to the end of the size line.
MarketHeader read_market_header(Scanner& scanner);

}  // namespace dsl::detail::io
