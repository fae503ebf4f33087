// Pictures of fields, in the PPM format.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <fstream>
#include <stdexcept>
#include <string>

/// Colours run from black at `low`, through red and yellow, to white at `high`. Row 0 is at the
/// bottom, as in a plot.
inline void write_picture(const std::string& path, const dsl::Matrix<double>& field, double low,
                          double high) {
  const dsl::Matrix<double> values = field.to(dsl::cpu());
  const dsl::Index zoom = std::max<dsl::Index>(512 / values.rows(), 1);
  const dsl::Index height = zoom * values.rows(), width = zoom * values.cols();
  std::string bytes = fmt::format("P6\n{} {}\n255\n", width, height);
  for (dsl::Index y = height - 1; y >= 0; --y) {
    for (dsl::Index x = 0; x < width; ++x) {
      const double heat = 3 * (values(y / zoom, x / zoom) - low) / (high - low);
      for (const double channel : {heat, heat - 1, heat - 2})
        bytes +=
            static_cast<char>(channel > 0 ? static_cast<int>(255 * std::min(channel, 1.0)) : 0);
    }
  }
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush))
    throw std::runtime_error("cannot write " + path);
  fmt::print("wrote {}\n", path);
}
