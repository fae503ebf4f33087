#include "graph/units.hpp"

#include <fmt/format.h>

#include <initializer_list>

namespace dsl::detail {
namespace {

std::string scaled(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  return fmt::format("{:.{}f} {}", value, unit == units.begin() || value >= 100 ? 0 : 1, *unit);
}

}  // namespace

std::string bytes_text(double bytes) {
  return scaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
}

std::string flops_text(double flops) {
  return scaled(flops, 1000, {"flop", "kflop", "Mflop", "Gflop", "Tflop", "Pflop"});
}

std::string seconds_text(double seconds) {
  return scaled(seconds * 1e9, 1000, {"ns", "us", "ms", "s"});
}

}  // namespace dsl::detail
